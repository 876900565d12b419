// Numbers as tables have them: with a decimal point or comma, and perhaps with their thousands set apart.
#pragma once

#include "table.hpp"

namespace tarn::data {

/// The number in a cell, if `mark`, which is `.` or `,`, stands before the decimals.
std::optional<double> parse_decimal(const std::string& cell, char mark);

/// Reads a table's columns of numbers, which all have the same decimal mark.
class Numbers {
 public:
  Numbers(const Table& table, Places columns, const OpenOptions& options);

  /// Throws, naming the cell, unless it has a number, `true` or `false`.
  float at(const CsvRecords& row, std::size_t column);

  /// 0 for as long as no cell has had one.
  char decimal_mark() const { return mark_; }

 private:
  char find_mark(const CsvRecords& row, std::size_t column) const;
  [[noreturn]] void refuse(const CsvRecords& row, std::size_t column) const;

  const Table& table_;
  Places columns_;
  std::string known_marks_;  // Those of the training data.
  char mark_ = 0;
};

}  // namespace tarn::data
