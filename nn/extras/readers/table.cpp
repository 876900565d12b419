#include "table.hpp"

#include <cmath>

#include "numbers.hpp"

namespace tarn::data {
namespace {

std::size_t filled(const Strings& cells) {
  return cells.size() - static_cast<std::size_t>(std::count(cells.begin(), cells.end(), ""));
}

// Gives `visit` the cells of this record and of a few after it.
template <class Visit>
void look_ahead(CsvRecords records, Visit visit) {
  for (int i = 0; i < 20 && (i == 0 || records.next()); ++i) visit(records.cells);
}

}  // namespace

bool is_missing(const std::string& cell) {
  if (cell.size() > 7 || (!cell.empty() && cell[0] >= '0' && cell[0] <= '9')) return false;
  return is_one_of(lower_case(cell),
                   {"", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", "unknown"});
}

Table::Table(const std::string& source, const core::SharedBytes& file, const OpenOptions& options)
    : name(source),
      text_(read_text(source, file, options.encoding)),
      delimiter_(CsvRecords::find_delimiter(text_())),
      top_(name, text_(), delimiter_),
      start_(top_) {
  check(start_.next(), name, ": the file is empty");
  std::size_t widest = 0;
  look_ahead(start_, [&](const Strings& cells) {
    if (!cells[0].starts_with('#')) widest = std::max(widest, filled(cells));
  });
  for (int titles = 0; titles < 1000 && is_title(widest); ++titles) start_.next();
  if (delimiter_ == ' ' && start_.cells[0] == "#" && start_.cells.size() > widest)
    start_.cells.erase(start_.cells.begin());  // As np.savetxt marks a header.
  // R's write.table gives its column of row numbers no name.
  CsvRecords next = start_;
  if (!has_numbers(start_.cells) && next.next() && next.cells.size() == start_.cells.size() + 1 &&
      next.cells[0] == "1" && !next.cells.back().empty() && next.next() && next.cells[0] == "2")
    start_.cells.insert(start_.cells.begin(), "");
  top_ = start_;
  first_line = start_.line;

  // A delimiter at the end of the lines makes no column.
  look_ahead(start_, [&](const Strings& cells) {
    for (std::size_t c = width; c < std::min(cells.size(), top_.cells.size()); ++c)
      width = cells[c].empty() ? width : c + 1;
  });
  if (!is_header(options)) return;
  for (std::size_t c = 0; c < width; ++c) header.push_back(composed(top_.cells[c]));
  if (!start_.next()) start_.cells.clear();
}

// A row of examples must not pass for a header just because its minus signs or spaces are of another kind.
bool Table::is_meant_as_number(const std::string& cell) const {
  return number(cell) || (!stray_character(cell).empty() && number(folded(cell)));
}

bool Table::has_numbers(const Strings& cells) const {
  return std::any_of(cells.begin(), cells.end(), [&](const std::string& cell) { return is_meant_as_number(cell); });
}

// A title has text in a few cells, or stands above a header. So does a comment, unless it is the header.
bool Table::is_title(std::size_t widest) const {
  const Strings& cells = start_.cells;
  CsvRecords next = start_;
  if (number(cells[0]) || !next.next()) return false;
  if (cells[0].starts_with('#')) {
    const std::size_t marks = delimiter_ == ' ' && cells[0] == "#" ? 1 : 0;
    const bool heads_comment = next.cells[0].starts_with('#') && !has_numbers(cells) && !has_numbers(next.cells);
    return heads_comment || (cells.size() != next.cells.size() + marks && filled(cells) != filled(next.cells));
  }
  const bool lacks_only_index = cells[0].empty() && filled(cells) + 1 == widest;  // As pandas writes a header.
  if (filled(cells) >= widest || (lacks_only_index && has_numbers(next.cells))) return false;
  return filled(cells) == 1 || 2 * filled(cells) < widest || !has_numbers(next.cells);
}

// In a table of words, the first row is an example if most of its cells come again below, or are a model's words.
bool Table::starts_with_its_words(const OpenOptions& options) const {
  const Strings& cells = start_.cells;
  std::set<std::size_t> recurring;
  CsvRecords row = start_;
  for (int i = 0; i < 200 && row.next(); ++i) {
    for (std::size_t c = 0; row.cells != cells && c < std::min(cells.size(), row.cells.size()); ++c) {
      if (!cells[c].empty() && row.cells[c] == cells[c]) recurring.insert(c);
    }
  }
  const auto has_a_cell = [&](const ColumnCoding& coding) {
    return std::ranges::find_first_of(cells, coding.words) != cells.end();
  };
  return (width > 1 && 2 * recurring.size() > width) ||
         (options.columns.empty() && std::ranges::any_of(options.conventions.codings, has_a_cell));
}

// A header has only names, or pandas' 0, 1, 2 and so on, or a name that is known.
bool Table::is_header(const OpenOptions& options) const {
  const Strings& cells = start_.cells;
  Index numbers = 0;
  bool counts_up = true;
  for (const std::string& cell : cells) {
    if (is_meant_as_number(cell)) counts_up &= cell == std::to_string(numbers++);
  }
  CsvRecords next = start_;
  const auto has_decimals = [&](const std::string& cell) { return number(cell) && !is_whole_number(cell); };
  const bool is_above_decimals = next.next() && std::any_of(next.cells.begin(), next.cells.end(), has_decimals);
  if (numbers == 0) return !is_one_of(folded(cells[0]), {"true", "false"}) && !starts_with_its_words(options);
  if (counts_up && (numbers >= 5 || (cells[0].empty() && numbers + 1 == std::ssize(cells)))) return true;
  // So short a count could be an example, and is one if the model was trained without a header.
  const bool is_first_table = options.shape.empty() || options.classes.empty();
  if (counts_up && numbers > 1 && numbers == std::ssize(cells) && is_above_decimals && is_first_table) return true;

  const std::string label = folded(options.label.empty() ? options.conventions.label : options.label);
  const std::set<std::string> names(cells.begin(), cells.end());
  const auto is_known = [&](const std::string& cell) {
    return !number(cell) && !cell.empty() &&
           (names_labels(cell) || folded(cell) == label ||
            std::count(options.ignore.begin(), options.ignore.end(), cell) > 0);
  };
  const auto is_here = [&](const std::string& column) { return names.contains(column); };
  return std::any_of(cells.begin(), cells.end(), is_known) ||
         (!options.columns.empty() && std::all_of(options.columns.begin(), options.columns.end(), is_here));
}

void Table::take_header_for_a_row() {
  header.clear();
  start_ = top_;
}

std::size_t Table::each_row(const std::function<void(const CsvRecords&)>& visit, Index most) const {
  check(!start_.cells.empty(), name, ": there is a header, but no examples");
  // Files that were joined have a header each. One of numbers could as well be an example.
  const bool may_repeat = std::any_of(header.begin(), header.end(), [&](const auto& cell) { return !number(cell); });
  std::size_t repeats = 0;
  CsvRecords row = start_;
  std::string_view unreleased = text_();
  do {
    if (const std::size_t passed = unreleased.size() - row.rest().size(); passed > 1 << 20) {
      core::release_pages(text_, unreleased.substr(0, passed));
      unreleased = row.rest();
    }
    while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
    check(row.cells.size() == width, name, ": line ", row.line, " has ", row.cells.size(),
          row.cells.size() == 1 ? " cell" : " cells", ", but the first row has ", width);
    may_repeat&& std::equal(row.cells.begin(), row.cells.end(), top_.cells.begin()) ? void(++repeats) : visit(row);
  } while (--most != 0 && row.next());
  return repeats;
}

std::optional<double> Table::number(const std::string& cell) const {
  const std::optional<double> with_point = parse_decimal(cell, '.');
  return with_point ? with_point : parse_decimal(cell, ',');
}

std::string Table::label(const CsvRecords& row, std::size_t column) const {
  const std::string& cell = row.cells[column];
  std::string with_point = cell;  // A label with separators, such as 10.100.200, is text.
  if (delimiter_ != ',') std::replace(with_point.begin(), with_point.end(), ',', '.');
  const std::optional<double> value = parse_number(with_point);
  if (value && (*value != std::trunc(*value) || std::abs(*value) > 1e15))
    fail(place(row, column), ": the label ", cell,
         " is not a class; is `label` right? For measurements, say `task` regress");
  return value ? std::to_string(static_cast<Index>(*value)) : cell;
}

std::string Table::column_name(std::size_t column) const {
  return header.empty() || header[column].empty() ? text(column + 1) : "'" + header[column] + "'";
}

Strings Table::column_names(const Places& columns) const {
  Strings names;
  for (const std::size_t c : columns) names.push_back(column_name(c));
  return names;
}

std::string Table::place(const CsvRecords& row, std::size_t column) const {
  return text(name, ": line ", row.line, ", column ", column + 1, header.empty() ? "" : " (" + header[column] + ")");
}

}  // namespace tarn::data
