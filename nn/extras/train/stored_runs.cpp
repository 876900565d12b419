#include "stored_runs.hpp"

#include <tarn/core/json.hpp>

#include <cmath>

#include "../tasks/task.hpp"
#include "fingerprint.hpp"
#include "run_folder.hpp"

namespace tarn::training {
namespace {

double number_in(const json& value) { return value.is_null() ? std::nan("") : value.get<double>(); }

StoredScore score_in(const json& part) {
  StoredScore score{part.at("metric")};
  score.value = number_in(part.at(score.metric));
  if (part.contains("interval")) score.interval = part["interval"].get<std::pair<double, double>>();
  score.identity = part.at("identity");
  score.sums = part.value("sums", std::vector<Row>());
  const auto is_odd = [&](const Row& row) { return row.size() != score.sums[0].size() || row.size() < 2; };
  if (std::ranges::any_of(score.sums, is_odd)) score.sums.clear();
  score.curves = part.value("curves", json::object());
  return score;
}

// A run that has not ended, or that an earlier release made, has only its last epoch's validation.
std::map<std::string, StoredScore> scores_in_history(const json& history) {
  if (history.empty() || !history.back().contains("validation_loss")) return {};
  StoredScore score{"loss"};
  for (const auto& [key, value] : history.back().items()) {
    if (key.starts_with("train_") && key != "train_loss") score.metric = key.substr(6);
  }
  score.value = number_in(history.back().at("validation_" + score.metric));
  return {{"validation", score}};
}

std::string short_hash(const std::string& long_text) { return text(std::hex, mixed(0, hash_of(long_text)) >> 40U); }

// The mean of each example's sums over the runs, if all were scored on the same examples.
std::vector<Row> mean_sums(const Candidate& candidate, const std::string& part, const StoredScore& like) {
  std::vector<Row> means(like.sums.size(), Row(like.sums.empty() ? 0 : like.sums[0].size()));
  for (const StoredRun& run : candidate.runs) {
    const StoredScore& own = run.parts.at(part);
    if (own.identity != like.identity || own.sums.size() != means.size() || means.empty() ||
        own.sums[0].size() != means[0].size())
      return {};
    for (std::size_t i = 0; i < means.size(); ++i) {
      for (std::size_t k = 0; k < means[i].size(); ++k)
        means[i][k] += own.sums[i][k] / static_cast<double>(candidate.runs.size());
    }
  }
  return means;
}

// From the choice of examples. On the same examples, only those on which the two differ count.
std::optional<double> margin_of_examples(const Candidate& a, const Candidate& b, const std::string& part) {
  const StoredScore &first = a.runs[0].parts.at(part), &second = b.runs[0].parts.at(part);
  std::vector<Row> both = mean_sums(a, part, first);
  const std::vector<Row> of_b = mean_sums(b, part, first);
  const auto reach = [](const std::pair<double, double>& interval) { return (interval.second - interval.first) / 2; };
  if (both.empty() || of_b.empty()) {
    if (!first.interval || !second.interval) return std::nullopt;
    return std::hypot(reach(*first.interval), reach(*second.interval));
  }
  for (std::size_t i = 0; i < both.size(); ++i) both[i].insert(both[i].end(), of_b[i].begin(), of_b[i].end());
  const std::unique_ptr<Task> task = Task::of(a.runs[0].about);
  return reach(bootstrap(both, [&](const Row& total) {
    const auto middle = total.begin() + std::ssize(total) / 2;
    return task->metric({total.begin(), middle}) - task->metric({middle, total.end()});
  }));
}

// From the seeds, by Welch's test. A single run is taken to vary as the other side's do.
double margin_of_seeds(const Spread& a, const Spread& b) {
  if (a.count == 1 || b.count == 1)
    return student_t(a.count + b.count - 2) * std::sqrt((a.variance + b.variance) * (1 / a.count + 1 / b.count));
  const double of_a = a.variance / a.count, of_b = b.variance / b.count;
  if (of_a + of_b == 0) return 0;
  const double freedom = std::pow(of_a + of_b, 2) / (of_a * of_a / (a.count - 1) + of_b * of_b / (b.count - 1));
  return student_t(freedom) * std::sqrt(of_a + of_b);
}

}  // namespace

StoredRun::StoredRun(const fs::path& folder) try {
  const fs::path file = folder / "last.safetensors";
  check(exists(file), folder.string(), ": there is no run here");
  about = nn::Checkpoint::load(file);
  record = Record::of(about, file);
  for (const auto& [key, weight] : std::exchange(about.weights, {}))
    bytes += static_cast<double>(weight.numel() * size_of(weight.dtype()));
  about.training.reset();

  const json results = exists(folder / "held-out.json") ? read_json(folder / "held-out.json") : json::object();
  is_finished = results.contains("parameters");
  for (const char* part : {"validation", "test"}) {
    if (results.contains(part)) parts[part] = score_in(results[part]);
  }
  if (record.recipe.contains("fold") && parts.contains("test"))
    parts["cross-validated"] = parts.extract("test").mapped();
  if (!is_finished) parts = scores_in_history(record.history);
  higher_is_better = results.value("higher_is_better", Task::of(about)->higher_is_better());
  if (is_finished) parameters = results["parameters"].get<double>();
  if (results.contains("seconds")) seconds = results["seconds"].get<double>();

  for (const auto& [name, value] : record.recipe.items())
    settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
  for (const auto& [name, value] : record.notes) {
    if (!value.empty()) settings[name] = value;
  }
  settings["model"] = short_hash(about.model.empty() ? results.value("layers", "") : about.model + about.onnx);
  settings["shape"] = text(about.input_shape);
  for (const char* implied : {"fold", "keep_best"}) settings.erase(implied);
} catch (const json::exception&) {
  fail((folder / "held-out.json").string(), ": the file is damaged; resume the run to have it written again");
}

Candidate::Candidate(const fs::path& folder) : name(folder.string()) {
  const fs::path file = folder / trials_file;
  if (!exists(file)) {
    runs.emplace_back(folder);
    return;
  }
  const json plan = read_json(file);
  std::vector<std::string> names;
  core::read_member(file.string(), plan, "runs", names);
  core::read_member(file.string(), plan, "folds", folds);
  check(!names.empty(), file.string(), ": it lists no runs");
  for (const std::string& run : names) {
    check(exists(folder / run / "last.safetensors") && runs.emplace_back(folder / run).is_finished, name, ": its run ",
          run, " has not ended; resume it first");
  }
  if (folds > 0) runs[0].settings["folds"] = text(folds);
}

bool Candidate::has(const std::string& part) const {
  return std::ranges::all_of(runs, [&](const StoredRun& run) { return run.parts.contains(part); });
}

std::vector<double> Candidate::values(const std::string& part) const {
  std::vector<double> all;
  std::ranges::transform(runs, std::back_inserter(all), [&](const StoredRun& run) { return run.parts.at(part).value; });
  return all;
}

std::optional<double> margin_of_chance(const Candidate& a, const Candidate& b, const std::string& part) {
  const auto identity = [&](const StoredRun& run) { return run.parts.at(part).identity; };
  const bool are_paired = std::ranges::equal(a.runs, b.runs, {}, identity, identity);
  const bool examples_vary = std::ranges::count(a.runs, identity(a.runs[0]), identity) < std::ssize(a.runs);
  if (are_paired && examples_vary) {
    // The runs' training examples overlap, so they vary less than separate ones would (Nadeau and Bengio, 2003).
    std::vector<double> differences = a.values(part);
    std::ranges::transform(differences, b.values(part), differences.begin(), std::minus());
    const Spread spread(differences);
    const double overlap = a.folds > 1 ? 1 / static_cast<double>(a.folds - 1) : 1.0 / 9;
    return student_t(spread.count - 1) * std::sqrt(spread.variance * (1 / spread.count + overlap));
  }
  const double of_seeds = margin_of_seeds(Spread(a.values(part)), Spread(b.values(part)));
  if (const std::optional<double> of_examples = margin_of_examples(a, b, part))
    return std::hypot(*of_examples, of_seeds);
  return a.runs.size() + b.runs.size() > 2 ? std::optional(of_seeds) : std::nullopt;
}

}  // namespace tarn::training
