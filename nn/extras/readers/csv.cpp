// A table's rows as examples.
#include <cmath>

#include "features.hpp"
#include "target_columns.hpp"

namespace tarn::data {
namespace {

// A part's inputs, row after row. They are bytes for as long as all are whole numbers from 0 to 255, and then floats.
class Values {
 public:
  void add(float value) {
    const bool is_byte = value >= 0 && value <= 255 && value == std::trunc(value);
    could_be_pixels = could_be_pixels && (is_byte || std::isnan(value));
    if (floats_.empty() && is_byte) return bytes_.push_back(static_cast<std::uint8_t>(value));
    if (floats_.empty()) {
      floats_.assign(bytes_.begin(), bytes_.end());
      bytes_ = std::vector<std::uint8_t>();
    }
    floats_.push_back(value);
  }

  std::size_t size() const { return bytes_.size() + floats_.size(); }
  float operator[](std::size_t i) const { return are_bytes() ? static_cast<float>(bytes_[i]) : floats_[i]; }
  bool are_bytes() const { return floats_.empty(); }

  formats::StoredArray take_rows(const std::string& source, Index width) {
    const Shape shape{static_cast<Index>(size()) / width, width};
    if (are_bytes()) return {source, shared(std::move(bytes_)), 0, shape, {core::StoredType::unsigned_integer, 1}};
    return {source, shared(std::move(floats_)), 0, shape, {core::StoredType::floating, 4}};
  }

  bool could_be_pixels = true;  // But for empty cells.

 private:
  template <class T>
  static core::SharedBytes shared(std::vector<T> values) {
    return [kept = std::make_shared<const std::vector<T>>(std::move(values))] {
      const void* start = kept->data();
      return std::string_view(static_cast<const char*>(start), sizeof(T) * kept->size());
    };
  }

  std::vector<std::uint8_t> bytes_;
  std::vector<float> floats_;
};

// A pixel is more like the one below it than like one half a row away. That holds for neither features nor a signal.
bool vary_like_pixels(const Values& values, std::size_t side) {
  const std::size_t width = side * side;
  double below = 0;
  double along = 0;
  for (std::size_t row = 0; row < values.size(); row += width * (1 + values.size() / width / 1000)) {
    for (std::size_t at = row; at + side < row + width; ++at) {
      below += std::fmax(std::abs(values[at] - values[at + side]), 0);  // That passes over NaN.
      along += std::fmax(std::abs(values[at] - values[at + side / 2]), 0);
    }
  }
  return below < 0.8 * along;
}

// A square number of bytes, 8x8 or more, is a grey image if it is MNIST's, or the columns' names or the values say so.
Shape shape_as_pixels(const Table& table, const Places& inputs, const Values& values) {
  const Index side = std::lround(std::sqrt(inputs.size()));
  if (!values.could_be_pixels || side < 8 || side * side != std::ssize(inputs)) return {};
  const bool are_named = !table.header.empty() && folded(table.header[inputs[0]]).starts_with("pix");
  return side == 28 || are_named || vary_like_pixels(values, static_cast<std::size_t>(side)) ? Shape{1, side, side}
                                                                                             : Shape();
}

Strings ids_of(const Table& table, const std::string& name) {
  Strings ids;
  const auto column = std::find(table.header.begin(), table.header.end(), name) - table.header.begin();
  if (column < std::ssize(table.header))
    table.each_row([&](const CsvRecords& row) { ids.push_back(row.cells.data()[column]); });
  return ids;
}

Places columns_of_labels(const Table& table, const OpenOptions& options) {
  Places columns;
  for (std::size_t c = 0; c < table.width; ++c) {
    if (table.width == 1 || table.header.empty() || !names_ids(table.header[c])) columns.push_back(c);
  }
  if (columns.size() == 1) return columns;
  const Places named = named_labels(table, columns, options);
  check(!named.empty() || (has_rows(options.task) && !columns.empty()), table.name,
        ": cannot tell which column has the labels; say so with `label` NAME");
  return named.empty() ? columns : named;
}

// As in y_train.csv: a row for each row of the inputs, in their order.
Labels labels_beside(const Table& inputs, const Table& table, const Places& columns, Index examples, Reading& reading) {
  for (std::size_t c = 0; c < std::min<std::size_t>(table.header.size(), 8); ++c) {
    const bool has_ids = std::ranges::count(columns, c) == 0 && names_ids(table.header[c]);
    const Strings ids = has_ids ? ids_of(inputs, table.header[c]) : Strings();
    check(ids.empty() || ids == ids_of(table, table.header[c]), table.name, ": its column ", table.column_name(c),
          " differs from that of ", inputs.name, "; give both files their rows in one order");
  }
  Index rows = 0;
  Index last_line = 0;
  table.each_row([&](const CsvRecords& row) {
    ++rows;
    last_line = row.line;
  });
  const TargetColumns targets(table, columns, reading);
  Numbers numbers(table, targets.measurements(), reading.options);
  // One column does not show whether its first cell is a name, but the count does.
  Labels labels;
  const bool header_is_label = !table.header.empty() && rows + 1 == examples && inputs.header.empty();
  // In one column, an empty cell is a blank line. Again the count shows it.
  const bool has_blanks = table.width == 1 && rows < examples && !header_is_label &&
                          last_line - table.first_line + (table.header.empty() ? 1 : 0) == examples;
  CsvRecords blank = table.top_row();
  blank.cells = {""};
  bool is_header = table.header.empty() && rows == examples + 1 && !inputs.header.empty();
  if (header_is_label) targets.add(table.top_row(), numbers, labels);
  table.each_row([&](const CsvRecords& row) {
    while (has_blanks && ++blank.line < row.line) targets.add(blank, numbers, labels);
    blank.line = row.line;
    if (!std::exchange(is_header, false)) targets.add(row, numbers, labels);
  });
  check(labels.size() == examples, table.name, ": there are ", labels.size(), " labels for the ", examples, " rows of ",
        inputs.name);
  return labels;
}

// The parts that follow are read as this one was.
void remember(const Table& table, const Columns& columns, OpenOptions& options) {
  if (options.columns.empty() && !table.header.empty()) {
    for (const std::size_t c : columns.inputs) options.columns.push_back(table.header[c]);
  }
  if (!options.conventions.roles.empty()) return;
  std::string& roles = options.conventions.roles;
  roles.assign(table.width, '-');
  for (const std::size_t c : columns.inputs) roles[c] = 'x';
  for (const std::size_t c : columns.labels) roles[c] = 'y';
}

// pandas numbers the columns that have no names. Five such numbers make a header, but fewer could be an example.
void refuse_short_count(const Table& table) {
  const Strings& top = table.first_row();
  const bool is_count = top == Strings{"0", "1", "2"} || top == Strings{"0", "1", "2", "3"};
  check(!table.header.empty() || !is_count, table.name, ": cannot tell whether line ", table.first_line,
        " is a header or an example; put names for the columns in its place, or above it");
}

// A spreadsheet's last row may add up the others, and say so in its first cell.
class Totals {
 public:
  void note(const CsvRecords& row) {
    const bool is_total = is_one_of(lower_case(row.cells[0]), {"total", "total:", "totals", "grand total", "sum"});
    count_ += is_total ? 1 : 0;
    last_line_ = is_total ? row.line : 0;
  }

  void refuse(const Table& table) const {
    check(count_ != 1 || last_line_ == 0, table.name, ": line ", last_line_,
          " seems to have totals, which are no example; remove it");
  }

 private:
  Index count_ = 0, last_line_ = 0;
};

bool counts_rows(const Values& values, std::size_t width) {
  for (std::size_t at = width; at < values.size(); at += width) {
    if (values[at] != values[at - width] + 1) return false;
  }
  return values.size() >= 20 * width;
}

}  // namespace

void read_table(const Table& table, std::size_t part, const Table* labels, Reading& reading) {
  OpenOptions& options = reading.options;
  table.each_row([](const CsvRecords&) {}, 1);
  const Places beside = labels != nullptr && options.labelled ? columns_of_labels(*labels, options) : Places();
  if (beside.size() == 1 && !labels->header.empty() && (!table.header.empty() || labels->width > 1))
    options.conventions.label = labels->header[beside[0]];
  if (beside.size() > 1 && !labels->header.empty() && options.conventions.label_columns.empty()) {
    for (const std::size_t c : beside) options.conventions.label_columns.push_back(labels->header[c]);
  }
  Columns columns = choose_columns(table, reading, labels == nullptr);
  if (options.labelled && options.classes.empty()) refuse_short_count(table);
  std::vector<ColumnCoding>& codings = options.conventions.codings;
  const bool is_first = options.shape.empty() && options.classes.empty() && codings.empty();
  if (is_first) codings = find_words(table, columns.inputs, reading);
  InputCells cells(table, columns.inputs, codings);
  const TargetColumns targets(table, options.labelled ? columns.labels : Places(), reading);
  Places of_numbers = cells.of_numbers();
  std::ranges::copy(targets.measurements(), std::back_inserter(of_numbers));
  Numbers numbers(table, of_numbers, options);

  const bool is_split = columns.part && options.labelled && labels == nullptr;
  std::array<Values, 3> values;
  std::array<Labels, 3> found;
  std::array<Strings, 3> groups;
  Totals totals;
  const std::size_t repeats = table.each_row([&](const CsvRecords& row) {
    totals.note(row);
    const std::size_t into = is_split ? part_of_row(table, row, *columns.part) : part;
    for (std::size_t i = 0; i < columns.inputs.size(); ++i) values.at(into).add(cells.at(row, i, numbers));
    targets.add(row, numbers, found.at(into));
    if (columns.group) groups.at(into).push_back(group_of_row(table, row, *columns.group));
  });
  if (is_first) cells.settle_gaps(codings);
  cells.note_surprises(reading.warnings);
  const bool needs_encoding = cells.need_encoding();
  if (options.classes.empty()) totals.refuse(table);
  if (table.first_line > 1)
    reading.left_out.push_back(text("what is above line ", table.first_line, " of ", table.name));
  if (repeats > 0) reading.left_out.push_back(text(counted(repeats, "repeat"), " of the header in ", table.name));
  if (options.conventions.decimal_marks.empty() && numbers.decimal_mark() != 0)
    options.conventions.decimal_marks = numbers.decimal_mark();
  if (options.classes.empty() && counts_rows(values[0], columns.inputs.size())) {
    reading.warnings.push_back(text(table.name, ": column ", table.column_name(columns.inputs[0]),
                                    " counts the rows, and is an input; have it ignored unless it is a measurement"));
  }

  reading.format = "CSV";
  reading.used_files.insert(table.name);
  for (std::size_t p = 0; p < 3; ++p) {
    if (values.at(p).size() == 0) continue;
    RawPart& raw = reading.parts.at(p);
    check(raw.inputs == nullptr, table.name, ": it has rows for the ", part_names.at(p), " part, and so has ",
          raw.origin);
    if (options.shape.empty() && cells.of_numbers().size() == columns.inputs.size())
      options.shape = shape_as_pixels(table, columns.inputs, values.at(p));
    if (options.shape.size() > 1) {
      check(cells.first_gap.empty(), cells.first_gap, ": the cell is empty, but the rows are pictures; mend it");
      codings.clear();
    }
    const formats::StoredArray rows = values.at(p).take_rows(table.name, std::ssize(columns.inputs));
    raw = {table.name, needs_encoding ? encoded(rows, codings) : examples_in(rows, options), std::move(found.at(p))};
    raw.groups = std::move(groups.at(p));
    if (options.shape.empty()) options.shape = raw.inputs->get(0).input.shape();
    if (labels == nullptr) continue;
    reading.used_files.insert(labels->name);
    raw.origin += " and " + labels->name;
    if (options.labelled) raw.labels = labels_beside(table, *labels, beside, raw.inputs->size(), reading);
  }
  targets.remember(options);
  remember(table, columns, options);
}

}  // namespace tarn::data
