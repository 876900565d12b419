#include "features.hpp"

#include <tarn/autograd/create.hpp>

#include <cmath>

namespace tarn::data {
namespace {

// Each is a feature. Rarer words than these have too few rows to learn from.
constexpr std::size_t most_words = 200;

// Such as $1,200, 45% or 12 kg.
bool is_amount(const Table& table, const std::string& cell) {
  const std::size_t first = cell.find_first_of("0123456789"), last = cell.find_last_of("0123456789");
  if (first == std::string::npos || !table.number(cell.substr(first, last + 1 - first))) return false;
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  return std::none_of(cell.begin(), cell.begin() + static_cast<std::ptrdiff_t>(first), is_letter);
}

// A number that is mistyped, as 1.2.3 is, or has a dash for its sign, is no word.
bool is_word(const Table& table, const std::string& cell) {
  if (is_missing(cell) || cell.find_first_not_of("0123456789.,' ") == std::string::npos) return false;
  if (table.is_meant_as_number(cell) || (!stray_character(cell).empty() && is_amount(table, cell))) return false;
  return !is_one_of(lower_case(cell), {"true", "false", "inf", "-inf"});
}

struct WordCounts {
  void add(const Table& table, const std::string& cell) {
    auto& [spelling, count] = by_key.try_emplace(word_key(cell), composed(cell), 0).first->second;
    ++count;
    filled += is_missing(cell) ? 0 : 1;
    if (!is_word(table, cell)) return;
    ++words;
    different_words += count == 1 ? 1 : 0;
    amounts += is_amount(table, cell) ? 1 : 0;
  }

  // A few words among numbers are slips, and amounts are numbers with a unit. Both get an error that names the cell.
  bool has_words() const {
    const bool are_many = 2 * words > filled || (words >= 3 && 10 * words > filled);
    return are_many && (by_key.size() <= 20 || (2 * amounts <= filled && different_words > 5));
  }

  Strings commonest() const {
    std::vector<std::pair<Index, std::string>> ranked;
    for (const auto& [key, word] : by_key) ranked.emplace_back(-word.second, word.first);
    std::ranges::sort(ranked);
    Strings kept;
    for (std::size_t i = 0; i < std::min(ranked.size(), most_words); ++i) kept.push_back(ranked[i].second);
    std::ranges::sort(kept);
    return kept;
  }

  std::unordered_map<std::string, std::pair<std::string, Index>> by_key;
  Index filled = 0, words = 0, different_words = 0, amounts = 0;
};

// For the columns whose first rows have a word, or no number.
std::map<std::size_t, WordCounts> count_words(const Table& table, const Places& inputs) {
  std::vector<bool> has_number(table.width), has_word(table.width);
  const auto look = [&](const CsvRecords& row) {
    for (const std::size_t c : inputs) {
      if (!is_missing(row.cells[c])) (is_word(table, row.cells[c]) ? has_word : has_number)[c] = true;
    }
  };
  table.each_row(look, std::max<Index>(1'000'000 / std::ssize(inputs), 100));
  std::map<std::size_t, WordCounts> counts;
  for (const std::size_t c : inputs) {
    if (has_word[c] || !has_number[c]) counts[c] = {};
  }
  if (counts.empty()) return counts;
  table.each_row([&](const CsvRecords& row) {
    for (auto& [c, of_column] : counts) of_column.add(table, row.cells[c]);
  });
  return counts;
}

class EncodedRows : public Dataset {
 public:
  EncodedRows(formats::StoredArray rows, std::vector<ColumnCoding> codings)
      : rows_(std::move(rows)), codings_(std::move(codings)) {}

  Index size() const override { return rows_.shape[0]; }
  Example get(Index i) const override {
    check(i >= 0 && i < size(), rows_.source, ": there is no example ", i, " among ", size());
    const std::vector<float> cells = rows_.rows(i, 1).to_vector<float>();
    std::vector<float> features;
    for (std::size_t c = 0; c < cells.size(); ++c) {
      const ColumnCoding& coding = codings_[c];
      for (std::size_t word = 0; word < coding.words.size(); ++word)
        features.push_back(cells[c] == static_cast<float>(word) ? 1 : 0);
      if (coding.words.empty()) features.push_back(std::isnan(cells[c]) ? static_cast<float>(coding.fill) : cells[c]);
      if (coding.marks_gaps) features.push_back(std::isnan(cells[c]) ? 1 : 0);
    }
    return {from_vector(features, {std::ssize(features)}), {}};
  }

 private:
  formats::StoredArray rows_;
  std::vector<ColumnCoding> codings_;
};

}  // namespace

std::vector<ColumnCoding> find_words(const Table& table, Places& inputs, Reading& reading) {
  const std::map<std::size_t, WordCounts> counts = count_words(table, inputs);
  std::vector<ColumnCoding> codings;
  std::erase_if(inputs, [&](std::size_t c) {
    const auto found = counts.find(c);
    const bool has_words = found != counts.end() && found->second.has_words();
    const std::size_t distinct = has_words ? found->second.by_key.size() : 0;
    const bool is_empty = found != counts.end() && found->second.filled == 0;
    const bool is_free_text = has_words && distinct > 20 && 2 * static_cast<Index>(distinct) > found->second.filled;
    const std::string column = text("column ", table.column_name(c), " of ", table.name);
    if (is_empty || is_free_text) {
      reading.left_out.push_back(column + (is_empty ? ", which is empty" : ", whose words hardly repeat"));
      return true;
    }
    if (distinct > most_words)
      reading.left_out.push_back(text("the ", distinct - most_words, " rarest words of ", column));
    codings.push_back({has_words ? found->second.commonest() : Strings()});
    return false;
  });
  check(!inputs.empty(), table.name, ": there is no column of numbers, or of words that repeat");
  return codings;
}

InputCells::InputCells(const Table& table, const Places& inputs, const std::vector<ColumnCoding>& codings)
    : table_(table), inputs_(inputs), codings_(codings), columns_(codings.size()) {
  check(codings.empty() || codings.size() == inputs.size(), table.name, ": there are ", inputs.size(),
        " columns of inputs, but the training data has ", codings.size());
  for (std::size_t i = 0; i < codings.size(); ++i) {
    const Strings& words = codings[i].words;
    for (std::size_t place = 0; place < words.size(); ++place)
      columns_[i].places.emplace(word_key(words[place]), static_cast<float>(place));
  }
}

Places InputCells::of_numbers() const {
  Places columns;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (codings_.empty() || codings_[i].words.empty()) columns.push_back(inputs_[i]);
  }
  return columns;
}

float InputCells::at(const CsvRecords& row, std::size_t i, Numbers& numbers) {
  if (columns_.empty()) return numbers.at(row, inputs_[i]);
  const std::string& cell = row.cells[inputs_[i]];
  Column& column = columns_[i];
  if (!column.places.empty()) {
    const auto found = column.places.find(word_key(cell));
    if (found != column.places.end()) return found->second;
    if (column.places.size() < most_words) column.unknown_words.insert("'" + cell.substr(0, 40) + "'");
    return -1;
  }
  if (is_missing(cell)) {
    if (first_gap.empty()) first_gap = table_.place(row, inputs_[i]);
    ++column.gaps;
    return std::numeric_limits<float>::quiet_NaN();
  }
  const float value = numbers.at(row, inputs_[i]);
  column.sum += value;
  ++column.numbers;
  return value;
}

void InputCells::settle_gaps(std::vector<ColumnCoding>& codings) const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    codings[i].fill = columns_[i].sum / static_cast<double>(std::max<Index>(columns_[i].numbers, 1));
    codings[i].marks_gaps = columns_[i].gaps > 0;
  }
}

void InputCells::note_surprises(Strings& warnings) const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    const std::string place = text(table_.name, ": column ", table_.column_name(inputs_[i]), " has ");
    if (!column.unknown_words.empty()) {
      warnings.push_back(text(place, "words that the training data lacks, which count as none of its own: ",
                              first_few({column.unknown_words.begin(), column.unknown_words.end()})));
    }
    if (column.gaps > 0 && !codings_[i].marks_gaps) {
      warnings.push_back(text(place, counted(static_cast<std::size_t>(column.gaps), "empty cell"),
                              ", but none in the training data, whose mean of ", codings_[i].fill, " fills them"));
    }
  }
}

bool InputCells::need_encoding() const {
  return !first_gap.empty() ||
         std::ranges::any_of(codings_, [](const ColumnCoding& one) { return one.marks_gaps || !one.words.empty(); });
}

std::shared_ptr<const Dataset> encoded(formats::StoredArray rows, const std::vector<ColumnCoding>& codings) {
  return std::make_shared<EncodedRows>(std::move(rows), codings);
}

}  // namespace tarn::data
