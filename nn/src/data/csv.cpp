// What the rows and columns of a CSV file mean.
#include <tarn/autograd/create.hpp>
#include <tarn/core/file.hpp>

#include <cmath>
#include <limits>
#include <set>

#include "csv_records.hpp"
#include "readers.hpp"

namespace tarn::data {
namespace {

bool is_one_of(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), lower_case(name)) != names.end();
}
bool names_labels(const std::string& name) {
  return is_one_of(name, {"label", "labels", "class", "target", "category"});
}

class Table {
 public:
  Table(const fs::path& path, const OpenOptions& options)
      : options_(options),
        name_(path.string()),
        text_(core::read_file(path)),
        delimiter_(CsvRecords::find_delimiter(text_)),
        start_(name_, text_, delimiter_) {
    find_start();
    for (std::size_t c = 0; c < width_; ++c) {
      const bool is_index = c == 0 && !header_.empty() && (options.label.empty() || header_[0] != options.label) &&
                            is_one_of(header_[0], {"", "unnamed: 0", "index", "id"});
      const bool is_blank =
          !header_.empty() && header_[c].empty() && (c >= start_.cells.size() || start_.cells[c].empty());
      if (!is_index && !is_blank) features_.push_back(c);
    }
  }

  RawSource read() {
    const std::optional<std::size_t> label = find_label();
    if (label) std::erase(features_, *label);
    match_columns();
    check(!features_.empty(), name_, ": there is no column of inputs");
    std::vector<float> values;
    Strings labels;
    each_row([&](const CsvRecords& row) {
      for (const std::size_t c : features_) values.push_back(feature(row, c));
      if (label && options_.labelled) labels.push_back(label_text(row, *label));
    });
    RawSource raw{"CSV"};
    for (std::size_t i = 0; i < features_.size() && !header_.empty(); ++i) raw.columns.push_back(header_[features_[i]]);
    raw.parts[0] = part_of_arrays(name_, as_inputs(values), {}, options_);
    raw.parts[0].labels = std::move(labels);
    return raw;
  }

 private:
  std::optional<double> number(std::string cell) const {
    if (delimiter_ != ',') std::replace(cell.begin(), cell.end(), ',', '.');
    return parse_number(cell);
  }

  // A title has text in a few cells, or stands above a header. A header has names, or pandas' 0, 1, 2 and so on.
  void find_start() {
    check(start_.next(), name_, ": the file is empty");
    const auto filled = [](const Strings& cells) {
      return cells.size() - static_cast<std::size_t>(std::count(cells.begin(), cells.end(), ""));
    };
    std::size_t widest = 0;
    CsvRecords ahead = start_;
    for (int i = 0; i < 20 && (i == 0 || ahead.next()); ++i) widest = std::max(widest, filled(ahead.cells));
    const auto is_title = [&] {
      if (filled(start_.cells) >= widest || number(start_.cells[0])) return false;
      if (filled(start_.cells) == 1 || 2 * filled(start_.cells) < widest) return true;
      CsvRecords next = start_;
      return next.next() &&
             std::none_of(next.cells.begin(), next.cells.end(), [&](const auto& c) { return number(c); });
    };
    while (is_title()) start_.next();
    width_ = start_.cells.size();

    Index numbers = 0;
    bool counts_up = true;
    for (const std::string& cell : start_.cells) {
      if (number(cell)) counts_up &= cell == std::to_string(numbers++);
    }
    const auto is_name = [&](const std::string& cell) {
      return names_labels(cell) || (!cell.empty() && cell == options_.label);
    };
    if (!(counts_up && (numbers == 0 || numbers >= 5)) &&
        std::none_of(start_.cells.begin(), start_.cells.end(), is_name))
      return;
    header_ = start_.cells;
    check(start_.next(), name_, ": there is a header, but no examples");
  }

  template <class Body>
  void each_row(Body body) const {
    CsvRecords row = start_;
    do {
      while (row.cells.size() > width_ && row.cells.back().empty()) row.cells.pop_back();

      check(row.cells.size() == width_, name_, ": line ", row.line, " has ", row.cells.size(),
            " cells, but the first row has ", width_);
      body(row);
    } while (row.next());
  }

  std::string place(const CsvRecords& row, std::size_t c) const {
    return text(name_, ": line ", row.line, ", column ", c + 1, header_.empty() ? "" : " (" + header_[c] + ")");
  }

  float feature(const CsvRecords& row, std::size_t c) {
    const std::string& cell = row.cells[c];
    const std::optional<double> value = number(cell);
    if (!value || std::abs(*value) > std::numeric_limits<float>::max())
      fail(place(row, c),
           cell.empty() ? ": the cell is empty" : ": '" + cell.substr(0, 40) + "' is not a number that fits float32");
    // With both marks about, one of them separates thousands.
    if (const std::size_t mark = cell.find_first_of(".,");
        mark != std::string::npos && std::exchange(decimal_mark_, cell[mark]) == (cell[mark] == '.' ? ',' : '.')) {
      fail(place(row, c), ": '", cell,
           "' has another decimal mark than the cells before it; write numbers without thousands separators");
    }
    return static_cast<float>(*value);
  }

  std::string label_text(const CsvRecords& row, std::size_t c) const {
    const std::optional<double> value = number(row.cells[c]);
    if (row.cells[c].empty()) fail(place(row, c), ": the label is empty");
    if (value && (*value != std::trunc(*value) || std::abs(*value) > 1e15))
      fail(place(row, c), ": the label ", row.cells[c], " is not a class; is --label right?");
    return value ? std::to_string(static_cast<Index>(*value)) : row.cells[c];
  }

  // 2 for text, 1 for a few whole numbers of which none is nearly all, and else 0.
  int likeness_to_labels(std::size_t c) const {
    std::map<double, Index> counts;
    Index rows = 0;
    Index texts = 0;
    each_row([&](const CsvRecords& row) {
      const std::optional<double> value = number(row.cells[c]);
      ++rows;
      ++(value ? counts[*value] : texts);
    });
    if (2 * texts > rows) return 2;
    const auto suits = [&](const auto& entry) {
      return entry.first == std::trunc(entry.first) && 10 * entry.second < 9 * rows;
    };
    return std::ssize(counts) <= std::min<Index>(std::max<Index>(rows / 2, 2), 1000) &&
                   std::all_of(counts.begin(), counts.end(), suits)
               ? 1
               : 0;
  }

  std::optional<std::size_t> find_label() const {
    const std::string& wanted = options_.label;
    check(!features_.empty(), name_, ": there is no column of inputs");
    for (const std::size_t c : features_) {
      if (!header_.empty() && (wanted.empty() ? names_labels(header_[c]) : header_[c] == wanted)) return c;
    }
    if (wanted == "first" || wanted == "last") return wanted == "first" ? features_.front() : features_.back();
    check(wanted.empty() || wanted == "none", name_, ": there is no column '", wanted, "'",
          header_.empty() ? ", nor a header" : " among " + first_few(header_));
    if (wanted == "none") return std::nullopt;
    if (has_all_columns()) {
      const auto is_extra = [&](std::size_t c) {  // And could be the labels.
        const std::string cell = c < start_.cells.size() ? start_.cells[c] : "";
        return std::count(options_.columns.begin(), options_.columns.end(), header_[c]) == 0 &&
               (number(cell) || std::count(options_.classes.begin(), options_.classes.end(), cell) > 0);
      };
      if (!options_.labelled) return std::nullopt;
      if (std::count_if(features_.begin(), features_.end(), is_extra) == 1)
        return *std::find_if(features_.begin(), features_.end(), is_extra);
    }
    if (!options_.labelled && (options_.shape.empty() || std::ssize(features_) != options_.shape.numel() + 1))
      return std::nullopt;
    const int first = likeness_to_labels(features_.front());
    const int last = likeness_to_labels(features_.back());
    check(first != last, name_, ": cannot tell which column has the labels; say so with --label NAME, first or last");
    return first > last ? features_.front() : features_.back();
  }

  bool has_all_columns() const {
    const std::set<std::string> names(header_.begin(), header_.end());
    const auto has = [&](const std::string& name) { return names.contains(name); };
    return !options_.columns.empty() && names.size() == header_.size() &&
           std::all_of(options_.columns.begin(), options_.columns.end(), has);
  }

  // A model's inputs go by name, if the file has those names.
  void match_columns() {
    if (!has_all_columns()) return;
    std::map<std::string, std::size_t> places;
    for (const std::string& name : header_) places.emplace(name, places.size());
    features_.clear();
    for (const std::string& name : options_.columns) features_.push_back(places[name]);
  }

  // A square number of bytes, 8x8 or more, is taken for a grey image.
  Tensor as_inputs(const std::vector<float>& values) const {
    Tensor rows = from_vector(values, {std::ssize(values) / std::ssize(features_), std::ssize(features_)});
    const Index side = std::lround(std::sqrt(rows.size(1)));
    const bool bytes =
        std::all_of(values.begin(), values.end(), [](float v) { return v >= 0 && v <= 255 && v == std::trunc(v); });
    if (!bytes) return rows;
    return options_.shape.empty() && side >= 8 && side * side == rows.size(1)
               ? rows.to(uint8).reshape({-1, 1, side, side})
               : rows.to(uint8);
  }

  const OpenOptions& options_;
  std::string name_, text_;
  char delimiter_, decimal_mark_ = 0;
  CsvRecords start_;  // At the first example.
  Strings header_;
  std::size_t width_ = 0;
  std::vector<std::size_t> features_;
};

}  // namespace

RawSource read_csv(const fs::path& path, const OpenOptions& options) { return Table(path, options).read(); }

}  // namespace tarn::data
