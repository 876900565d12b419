#pragma once

#include <tarn/core/shape.hpp>

#include <string>

namespace tarn::data {

/// The records of CSV text, one at a time. Cells are unquoted and trimmed, and blank records are passed over.
class CsvRecords {
 public:
  /// Errors name `source`.
  CsvRecords(std::string_view source, std::string_view text, char delimiter);

  /// The first of a tab, a semicolon, a comma, a bar and spaces that cuts over half of the first records.
  static char find_delimiter(std::string_view text);

  /// Moves to the next record, or returns false at the end.
  bool next();

  /// What is still to be read.
  std::string_view rest() const { return rest_; }

  std::vector<std::string> cells;
  Index line = 0;  ///< Where the record starts.

 private:
  bool read_cell(std::string& cell);

  std::string_view source_, rest_;
  char delimiter_;
  Index next_line_ = 1;
};

}  // namespace tarn::data
