#include "results.hpp"

#include <bit>

#include "chance.hpp"
#include "fingerprint.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

// Two runs with the same number were scored on the same examples. Their folders may differ.
std::uint64_t identity_of(const Evaluation& evaluation) {
  std::uint64_t hash = 0;
  for (Index i = 0; i < evaluation.part.size(); ++i)
    hash = mixed(hash, hash_of(std::filesystem::path(evaluation.part.name_of(i)).filename().string()));
  for (const float target : evaluation.scores.targets) hash = mixed(hash, std::bit_cast<std::uint32_t>(target));
  return hash;
}

}  // namespace

json scores_as_json(const Task& task, const std::string& metric, const nn::Scores& scores) {
  json all = scores.more;
  all.update({{"examples", scores.examples}, {"loss", scores.loss}, {"metric", scores.metric ? metric : "loss"}});
  if (scores.metric) all[metric] = *scores.metric;
  if (scores.interval) all["interval"] = *scores.interval;
  const Figures table = task.figures(scores);
  for (const Figures::Line& line : table.rows) {
    json& entry = all["by_output"].emplace_back(json{{"name", line.name}});
    for (std::size_t c = 0; c < line.values.size(); ++c) entry[table.headings[c]] = line.values[c];
  }
  if (json curves = task.curves(scores); !curves.empty()) all["curves"] = std::move(curves);
  return all;
}

json results_of(const Setup& setup, const std::vector<Evaluation>& evaluations) {
  constexpr Index most_kept_sums = 400'000;  // Well within the limit of a JSON file.
  const nn::Metric& own = setup.options.metric;
  json results{{"higher_is_better", own.measure ? own.higher_is_better : setup.task->higher_is_better()}};
  Index parameters = 0;
  for (const Tensor& parameter : setup.model.module().parameters()) parameters += parameter.numel();
  results["parameters"] = parameters;
  results["layers"] = text(setup.model.module());
  for (const Evaluation& each : evaluations) {
    json& part = results[each.kind] = scores_as_json(*setup.task, setup.metric_name(), each.scores);
    part["identity"] = identity_of(each);
    const std::vector<Row> sums = by_group(each.scores.sums, each.part.groups);
    if (!sums.empty() && std::ssize(sums) * (std::ssize(sums[0]) + 1) <= most_kept_sums) part["sums"] = sums;
  }
  return results;
}

std::string predictions_csv(const Task& task, const std::vector<Evaluation>& evaluations) {
  std::string lines;
  for (const Evaluation& each : evaluations) {
    Index i = 0;
    const Strings columns = task.each_prediction(each.scores, [&](const json& cells) {
      lines += text(each.kind, ',', csv_cell(each.part.name_of(i++)));
      for (const json& cell : cells) lines += ',' + csv_cell(cell);
      lines += '\n';
    });
    if (&each == evaluations.data()) lines.insert(0, "part,example" + csv_headings(columns) + '\n');
  }
  return lines;
}

// A spreadsheet would run a cell that starts like a formula.
std::string csv_cell(const json& cell) {
  if (!cell.is_string()) return cell.dump();
  const std::string name = cell;
  const bool formula =
      name.find_first_of("=+-@\t\r") == 0 && name.find_first_not_of("0123456789", 1) != std::string::npos;
  return text(std::quoted(printable(formula ? "'" + name : name, "\t\n"), '"', '"'));
}

std::string csv_headings(const Strings& names) {
  const auto is_plain = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  std::string cells;
  for (const std::string& name : names) cells += ',' + (std::ranges::all_of(name, is_plain) ? name : csv_cell(name));
  return cells;
}

std::string in_columns(const std::vector<Strings>& rows, std::ios_base& (*alignment)(std::ios_base&)) {
  std::vector<std::size_t> widths(rows[0].size() - 1);
  for (const Strings& row : rows) {
    for (std::size_t c = 0; c < widths.size(); ++c) widths[c] = std::max(widths[c], printable(row[c]).size());
  }
  std::string lines;
  for (const Strings& row : rows) {
    for (std::size_t c = 0; c < widths.size(); ++c)
      lines += text(alignment, std::setw(static_cast<int>(widths[c])), printable(row[c]), "  ");
    lines += printable(row.back()) + '\n';
  }
  return lines;
}

std::string interval_in_words(const std::string& metric, const std::pair<double, double>& interval) {
  return value_in_words(metric, interval.first) + " to " + value_in_words(metric, interval.second);
}

}  // namespace tarn::training
