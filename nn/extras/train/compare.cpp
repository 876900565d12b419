// Runs side by side, as a table and as a page.
#include <tarn/nn/trials.hpp>

#include <set>

#include "results.hpp"
#include "stored_runs.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

using Candidates = std::vector<Candidate>;

// With the spread of several runs, or else with the one's interval.
std::string score_cell(const Candidate& candidate, const std::string& part) {
  if (!candidate.has(part)) return "-";
  const StoredScore& first = candidate.runs[0].parts.at(part);
  const Spread spread(candidate.values(part));
  const std::string mean = value_in_words(first.metric, spread.mean);
  if (spread.count > 1) return mean + " +- " + value_in_words(first.metric, std::sqrt(spread.variance));
  return first.interval ? text(mean, " (", interval_in_words(first.metric, *first.interval), ')') : mean;
}

std::string time_cell(const Candidate& candidate) {
  double sum = 0;
  for (const StoredRun& run : candidate.runs) {
    if (!run.seconds) return "-";
    sum += *run.seconds / static_cast<double>(candidate.runs.size());
  }
  return sum < 10 ? fixed(sum, 1) + " s" : duration_in_words(sum);
}

// A row for each subject, and a column for each candidate.
std::vector<Strings> grid_of(const Candidates& all, const std::string& metric) {
  std::vector<Strings> grid;
  const auto add = [&](const std::string& subject, const std::function<std::string(const Candidate&)>& cell) {
    Strings row{subject};
    std::ranges::transform(all, std::back_inserter(row), cell);
    if (std::ranges::count(row, "-") < std::ssize(all)) grid.push_back(row);
  };
  add("", [](const Candidate& one) { return one.name; });
  add("runs", [](const Candidate& one) { return text(one.runs.size()); });
  for (const char* part : {"validation", "test", "cross-validated"})
    add(text(part, ' ', metric), [&](const Candidate& one) { return score_cell(one, part); });
  add("training time", time_cell);
  add("parameters",
      [](const Candidate& one) { return one.runs[0].parameters ? fixed(*one.runs[0].parameters, 0) : "-"; });
  add("weights", [](const Candidate& one) { return fixed(one.runs[0].bytes / 1000, 1) + " kB"; });
  std::set<std::string> names;
  for (const Candidate& one : all) {
    for (const auto& entry : one.runs[0].settings) names.insert(entry.first);
  }
  for (const std::string& name : names) {
    const auto setting = [&](const Candidate& one) {
      return one.runs[0].settings.contains(name) ? one.runs[0].settings.at(name) : "-";
    };
    if (std::ranges::count(all, setting(all[0]), setting) < std::ssize(all)) add(name, setting);
  }
  return grid;
}

// Of each candidate's first run.
std::string charts_of(const Candidates& all, const std::string& metric, const std::string& part) {
  std::vector<Series> metrics, losses, training;
  json curves = json::object();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const StoredRun& run = all[i].runs[0];
    const auto line = [&](const std::string& key) {
      return Series{escaped(all[i].name), colour_number(i), by_step(run.record.history, key)};
    };
    if (metric != "loss") metrics.push_back(line("validation_" + metric));
    losses.push_back(line("validation_loss"));
    training.push_back(line("train_loss"));
    for (const auto& [kind, of_kind] : run.parts.at(part).curves.items()) {
      if (of_kind.size() == 1) curves[kind][all[i].name] = of_kind.front();
    }
  }
  Strings names;
  std::ranges::transform(all, std::back_inserter(names), &Candidate::name);
  return text("<div class=charts>", chart("validation " + escaped(metric), metrics, {metric == "accuracy"}),
              chart("validation loss", losses), chart("training loss", training), "</div>",
              curve_charts(curves, names));
}

// The first kind of score that all have.
std::string part_for(const Candidates& all) {
  for (const char* part : {"cross-validated", "test", "validation"}) {
    if (std::ranges::all_of(all, [&](const Candidate& one) { return one.has(part); })) return part;
  }
  Strings each;
  for (const Candidate& one : all) {
    Strings parts;
    for (const auto& entry : one.runs[0].parts) parts.push_back(entry.first);
    each.push_back(one.name + " has " + (parts.empty() ? "none" : joined(parts, " and ")));
  }
  fail("the runs have no kind of score in common: ", joined(each));
}

std::string finding_on(const nn::Comparison::Entry& entry, const nn::Comparison::Entry& best,
                       const std::string& metric) {
  const double gap = std::abs(best.score - entry.score);
  const std::string behind = text(entry.name, " is ", value_in_words(metric, gap), " behind");
  if (!entry.margin) return behind + "; whether that is chance cannot be told without several seeds.";
  return text(behind, gap <= *entry.margin ? ", which is within chance" : ", which is more than chance", " (",
              value_in_words(metric, *entry.margin), ").");
}

Strings caveats_on(const Candidates& all, const std::string& part) {
  Strings caveats;
  const auto identity = [&](const Candidate& one) { return one.runs[0].parts.at(part).identity; };
  for (const Candidate& one : all) {
    if (!one.runs[0].is_finished)
      caveats.push_back(one.name + " has no final scores, so this is its last epoch's; resume it to get them.");
  }
  if (std::ranges::count(all, identity(all[0]), identity) < std::ssize(all))
    caveats.emplace_back("They were not all scored on the same examples.");
  if (std::ranges::all_of(all, [](const Candidate& one) { return one.runs.size() == 1; }))
    caveats.emplace_back(
        "That counts only the luck of the examples. Another seed moves a score too, so train each from several.");
  return caveats;
}

}  // namespace
}  // namespace tarn::training

tarn::nn::Comparison tarn::nn::compare(const std::vector<std::filesystem::path>& folders) try {
  using namespace training;
  check(!folders.empty(), "compare: needs the folder of a run");
  const Candidates all(folders.begin(), folders.end());
  const std::string part = part_for(all);
  const std::string metric = all[0].runs[0].parts.at(part).metric;
  Comparison result;
  for (const Candidate& one : all) {
    const std::string& own = one.runs[0].parts.at(part).metric;
    check(own == metric, one.name, " is scored by ", own, ", but ", all[0].name, " by ", metric);
    result.entries.push_back({one.name, Spread(one.values(part)).mean});
  }
  const double sign = metric != "loss" && all[0].runs[0].higher_is_better ? 1 : -1;
  const auto best = std::ranges::max_element(result.entries, {}, [&](const Comparison::Entry& entry) {
    return std::isnan(entry.score) ? -HUGE_VAL : sign * entry.score;
  });
  Strings findings{text(best->name, " has the best ", part, ' ', metric, '.')};
  for (std::size_t i = 0; i < all.size(); ++i) {
    Comparison::Entry& entry = result.entries[i];
    if (&entry == &*best) continue;
    entry.margin = margin_of_chance(all.data()[best - result.entries.begin()], all[i], part);
    findings.push_back(finding_on(entry, *best, metric));
  }
  if (all.size() > 1) std::ranges::copy(caveats_on(all, part), std::back_inserter(findings));

  const std::vector<Strings> grid = grid_of(all, metric);
  result.table = in_columns(grid, std::left) + '\n';
  result.html = page_start("tarn compare") + "<h1>" + escaped(findings[0]) + "</h1>";
  for (const std::string& finding : findings) {
    result.table += printable(finding) + '\n';
    if (&finding != findings.data()) result.html += "<p>" + escaped(finding) + "</p>";
  }
  result.html += "<div class=wide><table class=words>";
  for (const Strings& row : grid) {
    result.html += "<tr>";
    for (const std::string& cell : row) result.html += (&cell == row.data() ? "<th>" : "<td>") + escaped(cell);
  }
  result.html += "</table></div><h2>Curves</h2><p>Of several runs, these are the first one's.</p>" +
                 charts_of(all, metric, part) + "</html>\n";
  return result;
} catch (const nlohmann::json::exception&) {
  fail("compare: a run's held-out.json is damaged; resume the run to have it written again");
}
