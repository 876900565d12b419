#pragma once

#include "numbers.hpp"

namespace tarn::data {

/// Reads the targets from a table's rows: a class, a list of tags, or a number from each column.
class TargetColumns {
 public:
  /// If the task is still open, the columns' cells settle it. Throws if they leave doubt.
  TargetColumns(const Table& table, Places columns, Reading& reading);

  /// Those of the columns that are read as measurements.
  Places measurements() const { return task_ == Task::regress ? columns_ : Places(); }
  /// A row that lacks its target is added as a fault, in which `example` may name it.
  void add(const CsvRecords& row, Numbers& numbers, Labels& into, const std::string& example = "") const;
  /// Notes the columns in the options, so that the parts that follow are read as this one was.
  void remember(OpenOptions& options) const;

 private:
  const Table& table_;
  Places columns_;
  Task task_;
  Strings names_;  // Of the numbers, if the targets are numbers.
};

/// 0 or 1 for a cell such as `1`, `1.0`, `false` or `Yes`.
std::optional<float> parse_flag(const std::string& cell);

}  // namespace tarn::data
