// A table's columns of words and its empty cells, as features.
#pragma once

#include "numbers.hpp"

namespace tarn::data {

/// A coding for each of the `inputs`, with the words of those that have words. Columns that have nothing to learn from,
/// such as names, are taken out of `inputs` and noted as left out.
std::vector<ColumnCoding> find_words(const Table& table, Places& inputs, Reading& reading);

/// Reads each input cell as one value: its number, its word's place or -1 for an unknown word, or NaN if it is empty.
/// Without codings, only numbers will do.
class InputCells {
 public:
  InputCells(const Table& table, const Places& inputs, const std::vector<ColumnCoding>& codings);

  /// The columns that have no words.
  Places of_numbers() const;
  /// Of input `i`.
  float at(const CsvRecords& row, std::size_t i, Numbers& numbers);
  /// Sets what the codings do with empty cells, from all that have been read.
  void settle_gaps(std::vector<ColumnCoding>& codings) const;
  /// Warns of the words and the gaps that the training data did not have.
  void note_surprises(Strings& warnings) const;
  /// Whether `encoded` has anything to do.
  bool need_encoding() const;

  std::string first_gap;  ///< The place of the first empty cell among numbers.

 private:
  struct Column {
    std::unordered_map<std::string, float> places;
    std::set<std::string> unknown_words;
    double sum = 0;
    Index numbers = 0, gaps = 0;
  };

  const Table& table_;
  const Places& inputs_;
  const std::vector<ColumnCoding>& codings_;
  std::vector<Column> columns_;
};

/// Rows of such values as examples. They stay one value a column until they are asked for.
std::shared_ptr<const Dataset> encoded(formats::StoredArray rows, const std::vector<ColumnCoding>& codings);

}  // namespace tarn::data
