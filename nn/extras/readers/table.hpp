#pragma once

#include "csv_records.hpp"
#include "readers.hpp"

namespace tarn::data {

/// Columns, by their positions.
using Places = std::vector<std::size_t>;

/// Whether a cell is empty, or has what programs write in place of a number, such as `NA`.
bool is_missing(const std::string& cell);

/// A text file as a header, if it has one, and rows of equally many cells.
class Table {
 public:
  Table(const std::string& source, const core::SharedBytes& file, const OpenOptions& options);
  Table(const Table&) = delete;  // Its records refer to its name.
  Table& operator=(const Table&) = delete;

  /// Visits the examples, or the first `most`. Returns how many copies of the header it passed over.
  std::size_t each_row(const std::function<void(const CsvRecords&)>& visit, Index most = -1) const;
  const Strings& first_row() const { return start_.cells; }
  /// The header, if there is one, and else the first row.
  const CsvRecords& top_row() const { return top_; }
  /// For a table of nothing but text, whose first row proves to be an example.
  void take_header_for_a_row();

  char delimiter() const { return delimiter_; }
  /// With whichever decimal mark fits. `Numbers` knows which one the inputs have.
  std::optional<double> number(const std::string& cell) const;
  /// The same, or a number with a stray character, such as another minus sign.
  bool is_meant_as_number(const std::string& cell) const;
  /// A cell as a label: `5.0` is `5`.
  std::string label(const CsvRecords& row, std::size_t column) const;
  /// For messages: a column's name in quotes or else its number, and a cell's file, line and column.
  std::string column_name(std::size_t column) const;
  Strings column_names(const Places& columns) const;
  std::string place(const CsvRecords& row, std::size_t column) const;

  std::string name;
  Strings header;
  std::size_t width = 0;
  Index first_line = 0;  ///< Of the header or the first row. Titles and comments are above it.

 private:
  bool has_numbers(const Strings& cells) const;
  bool is_title(std::size_t widest) const;
  bool starts_with_its_words(const OpenOptions& options) const;
  bool is_header(const OpenOptions& options) const;

  core::SharedBytes text_;
  char delimiter_;
  CsvRecords top_, start_;  // At the header, and at the first example.
};

/// What a table's columns are for.
struct Columns {
  Places inputs, labels;
  std::optional<std::size_t> part, group;
};

/// Goes by a trained model's columns if there are any, and else by names and values. Notes what it leaves out.
Columns choose_columns(const Table& table, Reading& reading, bool has_labels);
/// The column that the option `label`, a trained model or its own name marks as the labels, of these.
std::optional<std::size_t> named_label(const Table& table, const Places& among, const OpenOptions& options);
/// The same for any number of columns.
Places named_labels(const Table& table, const Places& among, const OpenOptions& options);
/// The column that puts each row in the training, validation or test part, and the part that it gives a row.
std::optional<std::size_t> part_column(const Table& table);
std::size_t part_of_row(const Table& table, const CsvRecords& row, std::size_t column);
/// The column that the option `group` names, and the group that it gives a row.
std::optional<std::size_t> group_column(const Table& table, const OpenOptions& options);
const std::string& group_of_row(const Table& table, const CsvRecords& row, std::size_t column);
/// Whether `ignore` has the column's name or number.
bool ignores_column(const Table& table, std::size_t column, Reading& reading);

/// Those of these columns that have at most half as many different values as rows.
std::set<std::size_t> repeating_columns(const Table& table, const Places& columns);
/// Those at one end of these columns, if their values and the task leave no doubt that they have the labels. Otherwise
/// it throws.
Places guess_labels(const Table& table, const Places& columns, Reading& reading);
/// Whether each cell of the column names one of a trained model's classes.
bool has_only_classes(const Table& table, std::size_t column, const Reading& reading);

/// Reads a table of examples as that part. Their labels are in it, or in a table of their own.
void read_table(const Table& table, std::size_t part, const Table* labels, Reading& reading);

}  // namespace tarn::data
