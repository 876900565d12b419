// Telling the label column by its values, where no name does.
#include <cmath>
#include <iomanip>
#include <map>

#include "target_columns.hpp"

namespace tarn::data {
namespace {

// A table with so many columns is a signal or an image, whose values are no rivals of a label.
constexpr std::size_t wide = 64;

struct Profile {
  static constexpr Index most_classes = 1000;

  void add(const std::string& cell, const std::optional<double>& value) {
    ++rows;
    if (!value) {
      ++texts;
      words.insert(std::hash<std::string>()(cell));
    } else if (*value != std::trunc(*value)) {
      has_fractions = true;
    } else if (std::ssize(counts) <= most_classes) {
      commonest = std::max(commonest, ++counts[*value]);
    }
  }

  bool is_text() const { return 2 * texts > rows; }
  bool repeats() const {
    return is_text() ? 2 * std::ssize(words) <= rows : has_whole_numbers(std::min(rows / 2, most_classes));
  }
  bool has_whole_numbers(Index most) const {
    return !is_text() && !has_fractions && counts.size() > 1 && std::ssize(counts) <= most;
  }
  // A few rows need not repeat a label.
  bool could_be_labels() const { return repeats() || (is_text() ? rows < 10 : has_whole_numbers(2)); }
  bool is_yes_or_no() const { return counts.size() == 2 && counts.contains(0) && counts.contains(1); }
  bool is_nearly_constant() const { return 10 * commonest >= 9 * rows; }

  Index rows = 0, texts = 0, commonest = 0;
  bool has_fractions = false;
  std::map<double, Index> counts;
  std::unordered_set<std::size_t> words;
};

std::vector<Profile> profiles_of(const Table& table, const Places& columns) {
  std::vector<Profile> profiles(columns.size());
  table.each_row([&](const CsvRecords& row) {
    for (std::size_t i = 0; i < columns.size(); ++i)
      profiles[i].add(row.cells[columns[i]], table.number(row.cells[columns[i]]));
  });
  return profiles;
}

[[noreturn]] void ask_for_label(const Table& table, const std::string& why) {
  fail(table.name, ": cannot tell which column has the labels, as ", why, "; say so with `label` ",
       table.header.empty() ? "first, last or the column's number" : "NAME, first or last");
}

std::size_t column_of_classes(const Table& table, const Places& columns, const Reading& reading) {
  const std::size_t first = columns.front();
  const std::size_t last = columns.back();
  if (!reading.known_classes.empty()) {
    const bool first_fits = has_only_classes(table, first, reading);
    if (first_fits != has_only_classes(table, last, reading)) return first_fits ? first : last;
  }
  const bool is_wide = columns.size() > wide;
  const Places looked_at = is_wide ? std::vector{first, last} : columns;
  const std::vector<Profile> profiles = profiles_of(table, looked_at);
  const auto likeness = [&](const Profile& p) {
    return !p.could_be_labels() ? 0 : p.is_text() ? 3 : is_wide && p.is_nearly_constant() ? 1 : 2;
  };
  const std::size_t best = likeness(profiles.front()) > likeness(profiles.back()) ? 0 : profiles.size() - 1;
  if (likeness(profiles[best]) == 0)
    ask_for_label(table, "neither the first nor the last has a few different words or whole numbers");

  for (std::size_t i = 0; i < profiles.size(); ++i) {
    const Profile& other = profiles[i];
    const bool is_last = i + 1 == profiles.size();
    const bool is_end = i == 0 || is_last;
    const bool is_as_likely = likeness(other) >= likeness(profiles[best]) && (is_end || other.is_text());
    const bool has_few_values = i == 0 ? std::ssize(other.counts) <= 10 : is_last || other.is_yes_or_no();
    if (i != best && (is_as_likely || (!is_wide && other.repeats() && !other.is_text() && has_few_values))) {
      ask_for_label(table, text("both column ", table.column_name(looked_at[std::min(i, best)]), " and column ",
                                table.column_name(looked_at[std::max(i, best)]), " could"));
    }
  }
  // A header of numbers, such as wavelengths, would become an example with a class of its own.
  const std::size_t label = looked_at[best];
  if (table.header.empty() && reading.known_classes.empty() && !table.number(table.first_row()[label])) {
    Index alike = 0;
    table.each_row([&](const CsvRecords& row) { alike += row.cells[label] == table.first_row()[label] ? 1 : 0; });
    check(alike > 1 || profiles[best].rows < 10, table.name, ": cannot tell whether line ", table.first_line,
          " is a header or an example; say `label` '", table.first_row()[label], "' for a header, or else `label` ",
          label == first ? "first" : "last");
  }
  return label;
}

// Those of 0 and 1 at the table's end, or else at its start. If some are named alike, as tag1 and tag2, only those.
Places columns_of_flags(const Table& table, const Places& columns) {
  std::vector<bool> has_flags(table.width, true);
  table.each_row([&](const CsvRecords& row) {
    for (const std::size_t c : columns)
      has_flags[c] = has_flags[c] && (parse_flag(row.cells[c]) || is_missing(row.cells[c]));
  });
  const auto first_word = [&](std::size_t c) {
    return table.header.empty() ? "" : words_of(table.header[c] + " x")[0];
  };
  for (const Places& inwards : {Places(columns.rbegin(), columns.rend()), columns}) {
    const bool are_named_alike = inwards.size() > 1 && first_word(inwards[0]) == first_word(inwards[1]);
    Places run(inwards.begin(), std::ranges::find_if_not(inwards, [&](std::size_t c) {
                 return has_flags[c] && (!are_named_alike || first_word(c) == first_word(inwards[0]));
               }));
    std::ranges::sort(run);
    if (run.size() > 1 && run.size() < columns.size()) return run;
  }
  return {};
}

}  // namespace

std::set<std::size_t> repeating_columns(const Table& table, const Places& columns) {
  std::set<std::size_t> repeating;
  const std::vector<Profile> profiles = columns.empty() ? std::vector<Profile>() : profiles_of(table, columns);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (profiles[i].repeats()) repeating.insert(columns[i]);
  }
  return repeating;
}

bool has_only_classes(const Table& table, std::size_t column, const Reading& reading) {
  if (reading.options.task != Task::classify) return true;  // Any number may be a measurement, and any word a tag.
  bool only_classes = true;
  table.each_row([&](const CsvRecords& row) {
    const std::optional<double> value = table.number(row.cells[column]);
    only_classes = only_classes && reading.knows_class(value ? text(std::setprecision(17), *value) : row.cells[column]);
  });
  return only_classes;
}

Places guess_labels(const Table& table, const Places& columns, Reading& reading) {
  const Task task = reading.options.task;
  if (!has_rows(task)) return {column_of_classes(table, columns, reading)};
  Places labels = task == Task::multilabel ? columns_of_flags(table, columns) : Places();
  if (labels.empty()) {
    if (profiles_of(table, {columns.back()})[0].is_text() != (task == Task::multilabel))
      ask_for_label(table, task == Task::regress ? "the last has no numbers" : "the last has no tags");
    labels = {columns.back()};
  }
  reading.warnings.push_back(text(table.name, ": no column was named as the label, so tarn learns ",
                                  labels.size() == 1 ? "column " : "the columns ",
                                  first_few(table.column_names(labels)), " from the others"));
  return labels;
}

}  // namespace tarn::data
