#include "numbers.hpp"

#include <cmath>
#include <limits>

namespace tarn::data {
namespace {

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// Takes the separators out of a number that has one to three digits, and then only groups of three.
std::string without_separators(const std::string& cell, std::string_view separator, char mark) {
  const auto digits_at = [&](std::size_t at) {
    return std::min(cell.find_first_not_of("0123456789", at), cell.size()) - at;
  };
  const std::size_t start = cell.starts_with('-') || cell.starts_with('+') ? 1 : 0;
  const std::size_t leading = digits_at(start);
  if (leading == 0 || leading > 3 || cell[start] == '0') return cell;
  std::size_t at = start + leading;
  std::string plain = cell.substr(0, at);
  while (cell.compare(at, separator.size(), separator) == 0 && digits_at(at + separator.size()) == 3) {
    plain += cell.substr(at + separator.size(), 3);
    at += separator.size() + 3;
  }
  return at == cell.size() || cell[at] == mark ? plain + cell.substr(at) : cell;
}

// The mark with which alone the cell is a number, or 0.
char mark_shown_by(const std::string& cell) {
  const bool fits_point = parse_decimal(cell, '.').has_value();
  if (fits_point == parse_decimal(cell, ',').has_value()) return 0;
  return fits_point ? '.' : ',';
}

}  // namespace

std::optional<double> parse_decimal(const std::string& cell, char mark) {
  const auto parse = [&](const std::string& plain) -> std::optional<double> {
    if (mark == '.') return parse_number(plain);
    if (plain.find('.') != std::string::npos) return std::nullopt;
    std::string with_point = plain;
    std::replace(with_point.begin(), with_point.end(), ',', '.');
    return parse_number(with_point);
  };
  if (const std::optional<double> value = parse(cell)) return value;
  // The last two are the spaces that do not break, U+00A0 and U+202F.
  for (const std::string_view separator : {mark == '.' ? "," : ".", "'", " ", "\xC2\xA0", "\xE2\x80\xAF"}) {
    if (cell.find(separator) == std::string::npos) continue;
    if (const std::optional<double> value = parse(without_separators(cell, separator, mark))) return value;
  }
  return std::nullopt;
}

Numbers::Numbers(const Table& table, Places columns, const OpenOptions& options)
    : table_(table), columns_(std::move(columns)), known_marks_(options.conventions.decimal_marks) {
  if (options.decimal != Decimal::automatic) mark_ = options.decimal == Decimal::point ? '.' : ',';
}

float Numbers::at(const CsvRecords& row, std::size_t column) {
  const std::string& cell = row.cells[column];
  if (mark_ == 0 && cell.find_first_of(".,") != std::string::npos && table_.number(cell))
    mark_ = find_mark(row, column);
  const std::optional<double> value = parse_decimal(cell, mark_ == 0 ? '.' : mark_);
  if (!value && is_one_of(lower_case(cell), {"true", "false"})) return lower_case(cell) == "true" ? 1 : 0;
  if (!value || std::abs(*value) > std::numeric_limits<float>::max()) refuse(row, column);
  return static_cast<float>(*value);
}

// From the first cell that has a mark. If that is like 1,234, the other cells, the delimiter or the model may tell.
char Numbers::find_mark(const CsvRecords& row, std::size_t column) const {
  const std::string& cell = row.cells[column];
  char shown = mark_shown_by(cell);
  if (shown != 0) return shown;
  table_.each_row([&](const CsvRecords& other) {
    for (auto c = columns_.begin(); shown == 0 && c != columns_.end(); ++c) shown = mark_shown_by(other.cells[*c]);
  });
  if (shown != 0) return shown;

  const char mark = cell[cell.find_first_of(".,")];
  // Where decimals have commas, spreadsheets part their cells with something else.
  const bool implies_points = table_.delimiter() == ',' || table_.delimiter() == ' ';
  const std::string expected = known_marks_.empty() && implies_points ? "." : known_marks_;
  if (expected.find(mark) != std::string::npos && mark != table_.delimiter()) return mark;
  const auto option = [](char decimal_mark) { return decimal_mark == '.' ? "point" : "comma"; };
  fail(table_.place(row, column), ": '", cell,
       "' could have decimals or thousands, and no other cell shows which; say ", "`decimal` ", option(mark),
       " for decimals, or `decimal` ", option(other_mark(mark)), " for thousands");
}

void Numbers::refuse(const CsvRecords& row, std::size_t column) const {
  const std::string& cell = row.cells[column];
  const std::string place = table_.place(row, column);
  const char* advice = "; mend it, or leave the column out with `ignore`";
  check(!cell.empty(), place, ": the cell is empty", advice);
  check(mark_ == 0 || mark_shown_by(cell) != other_mark(mark_), place, ": '", cell.substr(0, 40),
        "' has another decimal mark than the table's, which is '", mark_, "'", advice);
  fail(place, ": '", cell.substr(0, 40), "' is not a number that fits float32", stray_character(cell), advice);
}

}  // namespace tarn::data
