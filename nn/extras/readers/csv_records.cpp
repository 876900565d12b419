#include "csv_records.hpp"

#include <tarn/core/error.hpp>

#include <algorithm>

namespace tarn::data {
namespace {

// How many cells each of the first records has.
std::vector<std::size_t> first_widths(std::string_view text, char delimiter) {
  std::vector<std::size_t> widths;
  try {
    CsvRecords records("", text, delimiter);
    for (int read = 0; widths.size() < 50 && read < 1000 && records.next(); ++read) {
      if (!records.cells[0].starts_with('#'))
        widths.push_back(records.cells.size());  // A comment may be cut by anything.
    }
  } catch (const Error&) {
    return widths;  // The quotes from here on make no sense with this delimiter.
  }
  return widths;
}

}  // namespace

CsvRecords::CsvRecords(std::string_view source, std::string_view text, char delimiter)
    : source_(source), rest_(text), delimiter_(delimiter) {}

char CsvRecords::find_delimiter(std::string_view text) {
  const std::vector<std::size_t> by_commas = first_widths(text, ',');
  const bool commas_cut_evenly =
      !by_commas.empty() && by_commas[0] > 1 && std::ranges::count(by_commas, by_commas[0]) == std::ssize(by_commas);
  // Decimal commas cut every row too, so semicolons and tabs win if they work at all.
  for (const char delimiter : {'\t', ';', ',', '|', ' '}) {
    const std::vector<std::size_t> widths = first_widths(text, delimiter);
    if (widths.empty() || (widths[0] == 1 && commas_cut_evenly)) continue;  // It may part tags, but not the header.
    if (2 * std::ranges::count(widths, std::size_t{1}) < std::ssize(widths)) return delimiter;
  }
  return ',';
}

// Returns whether another cell follows in the record.
bool CsvRecords::read_cell(std::string& cell) {
  const auto is_blank = [&](char c) { return c == ' ' || (c == '\t' && delimiter_ != '\t'); };
  const auto skip_blanks = [&] {
    while (!rest_.empty() && is_blank(rest_[0])) rest_.remove_prefix(1);
  };
  const auto at_line_end = [&] { return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r'; };
  const auto at_end = [&] {
    return at_line_end() || rest_[0] == delimiter_ || (delimiter_ == ' ' && rest_[0] == '\t');
  };
  skip_blanks();
  if (rest_.starts_with('"')) {
    for (bool first = true; rest_.starts_with('"'); first = false) {  // Two quotes stand for one.
      const std::size_t close = rest_.find('"', 1);
      check(close != std::string::npos, source_, ": line ", line, ": a quote is never closed");
      cell += rest_.substr(first ? 1 : 0, first ? close - 1 : close);
      rest_.remove_prefix(close + 1);
    }
    next_line_ += std::count(cell.begin(), cell.end(), '\n');
    if (delimiter_ != ' ') skip_blanks();
    check(at_end(), source_, ": line ", line, ", column ", cells.size(), ": text follows a closing quote");
    cell.erase(0, cell.find_first_not_of(' '));
  }
  for (; !at_end(); rest_.remove_prefix(1)) cell += rest_[0];
  while (!cell.empty() && is_blank(cell.back())) cell.pop_back();
  if (delimiter_ == ' ') skip_blanks();  // Any run of them parts two cells.
  if (rest_.empty()) return false;
  const bool more = !at_line_end();
  if (more && delimiter_ == ' ') return true;
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  next_line_ += more ? 0 : 1;
  return more;
}

bool CsvRecords::next() {
  while (!rest_.empty()) {
    line = next_line_;
    cells.clear();
    while (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);  // Files that were joined have a mark each.
    while (read_cell(cells.emplace_back())) {
    }
    if (std::any_of(cells.begin(), cells.end(), [](const std::string& cell) { return !cell.empty(); })) return true;
  }
  return false;
}

}  // namespace tarn::data
