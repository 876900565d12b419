#include "target_columns.hpp"

#include <cmath>

namespace tarn::data {
namespace {

// What the first rows have in some columns.
struct TargetCells {
  TargetCells(const Table& table, const Places& columns) {
    const auto look = [&](const CsvRecords& row) {
      float ones = 0;
      for (const std::size_t c : columns) {
        const std::string& cell = row.cells[c];
        empty += cell.empty() ? 1 : 0;
        lists += cell.find_first_of(";|") != std::string::npos ? 1 : 0;
        if (is_missing(cell)) continue;
        const std::optional<double> value = table.number(cell);
        ++filled;
        flags += parse_flag(cell) ? 1 : 0;
        numbers += value ? 1 : 0;
        fractions += value && *value != std::trunc(*value) ? 1 : 0;
        ones += parse_flag(cell).value_or(0);
        distinct.insert(cell);
      }
      is_one_hot = is_one_hot && ones == 1;
    };
    table.each_row(look, 2000);
  }

  Index empty = 0, lists = 0, filled = 0, flags = 0, numbers = 0, fractions = 0;
  bool is_one_hot = true;
  std::set<std::string> distinct;
};

// Whole numbers and words in one column are classes.
Task task_shown_by(const Table& table, const Places& columns) {
  const TargetCells cells(table, columns);
  const bool are_numbers = 2 * cells.numbers > cells.filled;
  if (columns.size() == 1) {
    check(cells.lists == 0 || cells.empty == 0, table.name, ": column ", table.column_name(columns[0]),
          " has lists and empty cells; say `task` multilabel if those are tags, or else `task` classify");
    return are_numbers && are_measurements(cells.filled, std::ssize(cells.distinct), cells.fractions) ? Task::regress
                                                                                                      : Task::classify;
  }
  const bool are_flags = cells.flags == cells.filled;
  check(are_flags ? !cells.is_one_hot : cells.fractions > 0 || cells.distinct.size() > 20, table.name,
        ": cannot tell what to learn from the columns ", first_few(table.column_names(columns)),
        "; say `task` multilabel or `task` regress, or give one column of classes as the `label`");
  return are_flags ? Task::multilabel : Task::regress;
}

}  // namespace

std::optional<float> parse_flag(const std::string& cell) {
  const std::string word = lower_case(cell);
  if (is_one_of(word, {"0", "0.0", "0,0", "false", "no"})) return 0;
  if (is_one_of(word, {"1", "1.0", "1,0", "true", "yes"})) return 1;
  const double value = parse_number(cell).value_or(-1);
  return value == 0 || value == 1 ? std::optional(static_cast<float>(value)) : std::nullopt;
}

TargetColumns::TargetColumns(const Table& table, Places columns, Reading& reading)
    : table_(table), columns_(std::move(columns)), task_(reading.options.task) {
  if (columns_.empty()) return;
  if (task_ == Task::automatic) task_ = reading.options.task = task_shown_by(table, columns_);
  check(task_ != Task::segment, table.name, ": a table has no masks; give folders `images` and `masks`, or arrays");
  check(task_ != Task::classify || columns_.size() == 1, table.name,
        ": a classifier has one column of labels, but got ", first_few(table.column_names(columns_)));
  if (task_ == Task::classify) return;
  if (task_ == Task::multilabel && columns_.size() == 1) {
    const TargetCells cells(table, columns_);
    if (cells.flags < cells.filled || !reading.options.conventions.tag_separator.empty()) return;
  }
  for (const std::size_t c : columns_)
    names_.push_back(table.header.empty() || table.header[c].empty() ? text("column ", c + 1) : table.header[c]);
}

void TargetColumns::add(const CsvRecords& row, Numbers& numbers, Labels& into, const std::string& example) const {
  if (columns_.empty()) return;
  if (into.names.empty()) into.names = names_;
  for (const std::size_t c : columns_) {
    const std::string& cell = row.cells[c];
    if (names_.empty() ? cell.empty() && task_ == Task::classify : is_missing(cell))
      return into.add_missing(text(table_.place(row, c), ": the label", example.empty() ? "" : " of " + example,
                                   cell.empty() ? " is empty" : " is '" + cell + "'"));
  }
  if (names_.empty())
    return into.add(task_ == Task::classify ? table_.label(row, columns_[0]) : row.cells[columns_[0]], row.line);
  for (const std::size_t c : columns_) {
    const std::optional<float> value = task_ == Task::regress ? numbers.at(row, c) : parse_flag(row.cells[c]);
    if (!value) fail(table_.place(row, c), ": a tag's column needs 0 or 1, but has '", row.cells[c].substr(0, 40), "'");
    into.values.push_back(*value);
  }
}

void TargetColumns::remember(OpenOptions& options) const {
  if (columns_.empty()) return;
  options.label.clear();
  const bool is_named = !table_.header.empty();
  options.conventions.label = is_named && columns_.size() == 1 ? table_.header[columns_[0]] : "";
  options.conventions.label_columns = is_named && columns_.size() > 1 ? names_ : Strings();
}

}  // namespace tarn::data
