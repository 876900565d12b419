// A table's rows as examples.
#include <cmath>
#include <limits>

#include "table.hpp"

namespace tarn::data {
namespace {

class Numbers {
 public:
  explicit Numbers(const Table& table) : table_(table) {}

  float at(const CsvRecords& row, std::size_t c) {
    const std::string& cell = row.cells[c];
    const std::optional<double> value = table_.number(cell);
    if (!value && is_one_of(lower_case(cell), {"true", "false"})) return lower_case(cell) == "true" ? 1 : 0;
    if (!value || std::abs(*value) > std::numeric_limits<float>::max()) {
      fail(table_.place(row, c),
           cell.empty() ? ": the cell is empty" : ": '" + cell.substr(0, 40) + "' is not a number that fits float32",
           "; mend it, or leave the column out with `ignore`");
    }
    // With both marks about, one of them separates thousands.
    const std::size_t mark = cell.find_first_of(".,");
    if (mark != std::string::npos && std::exchange(decimal_mark_, cell[mark]) == (cell[mark] == '.' ? ',' : '.')) {
      fail(table_.place(row, c), ": '", cell,
           "' has another decimal mark than the cells before it; write numbers without thousands separators");
    }
    if (mark != std::string::npos) {
      const bool could_be_thousands = cell[mark] == ',' && cell.size() == mark + 4 && cell[0] != '0' && mark <= 3;
      if (!could_be_thousands) has_decimals_ = true;
      if (could_be_thousands && doubt_.empty()) doubt_ = text(table_.place(row, c), ": '", cell, "'");
    }
    return static_cast<float>(*value);
  }

  void add_doubts(Strings& warnings) const {
    if (!doubt_.empty() && !has_decimals_)
      warnings.push_back(doubt_ +
                         " is read as a decimal; if the comma separates thousands, save the numbers without it");
  }

 private:
  const Table& table_;
  char decimal_mark_ = 0;
  bool has_decimals_ = false;
  std::string doubt_;
};

// Values from 0 to 255 become bytes, and a square number of them, 8x8 or more, is taken for a grey image.
std::shared_ptr<const Dataset> as_examples(const std::string& source, std::vector<float> values, Index width,
                                           OpenOptions& options) {
  const Shape shape{std::ssize(values) / width, width};
  if (std::any_of(values.begin(), values.end(), [](float v) { return v < 0 || v > 255 || v != std::trunc(v); })) {
    const core::SharedBytes floats = [kept = std::make_shared<const std::vector<float>>(std::move(values))] {
      return std::string_view(static_cast<const char*>(static_cast<const void*>(kept->data())), 4 * kept->size());
    };
    return examples_in({source, floats, 0, shape, {core::StoredType::floating, 4}}, options);
  }
  std::string bytes;
  for (const float value : values) bytes += static_cast<char>(static_cast<std::uint8_t>(value));
  const Index side = std::lround(std::sqrt(width));
  if (options.shape.empty() && side >= 8 && side * side == width) options.shape = {1, side, side};
  return examples_in({source, core::hold(std::move(bytes)), 0, shape, {core::StoredType::unsigned_integer, 1}},
                     options);
}

// A part whose labels are all blank has none.
void check_labels(const Table& table, std::size_t column, Labels& labels) {
  for (const auto& entry : labels.distinct) {
    if (!entry.label.empty() || labels.distinct.size() == 1) continue;
    CsvRecords row("", "", ',');
    row.line = entry.first_line;
    fail(table.place(row, column), ": the label is empty");
  }
  if (labels.distinct.size() == 1 && labels.distinct[0].label.empty()) labels = {};
}

Strings ids_of(const Table& table, const std::string& name) {
  Strings ids;
  const auto column = std::find(table.header.begin(), table.header.end(), name) - table.header.begin();
  if (column < std::ssize(table.header))
    table.each_row([&](const CsvRecords& row) { ids.push_back(row.cells.data()[column]); });
  return ids;
}

std::size_t column_of_labels(const Table& table, const OpenOptions& options) {
  std::vector<std::size_t> columns;
  for (std::size_t c = 0; c < table.width; ++c) {
    if (table.width == 1 || table.header.empty() || !names_ids(table.header[c])) columns.push_back(c);
  }
  const std::optional<std::size_t> column = columns.size() == 1 ? columns[0] : named_label(table, columns, options);
  if (!column) fail(table.name, ": cannot tell which column has the labels; say so with `label` NAME");
  return *column;
}

// As in y_train.csv: a row for each row of the inputs, in their order.
Labels labels_beside(const Table& inputs, const Table& table, std::size_t column, Index examples) {
  for (std::size_t c = 0; c < std::min<std::size_t>(table.header.size(), 8); ++c) {
    const Strings ids = c != column && names_ids(table.header[c]) ? ids_of(inputs, table.header[c]) : Strings();
    check(ids.empty() || ids == ids_of(table, table.header[c]), table.name, ": its column ", table.column_name(c),
          " differs from that of ", inputs.name, "; give both files their rows in one order");
  }
  Index rows = 0;
  table.each_row([&](const CsvRecords&) { ++rows; });
  // One column does not show whether its first cell is a name, but the count does.
  Labels labels;
  const bool header_is_label = !table.header.empty() && rows + 1 == examples && inputs.header.empty();
  bool is_header = table.header.empty() && rows == examples + 1 && !inputs.header.empty();
  if (header_is_label) labels.add(table.header[column], table.first_line);
  table.each_row([&](const CsvRecords& row) {
    if (!std::exchange(is_header, false)) labels.add(table.label(row, column), row.line);
  });
  check(std::ssize(labels.examples) == examples, table.name, ": there are ", labels.examples.size(), " labels for the ",
        examples, " rows of ", inputs.name);
  check_labels(table, column, labels);
  return labels;
}

// The parts that follow are read as this one was.
void remember(const Table& table, const Columns& columns, OpenOptions& options) {
  if (options.columns.empty() && !table.header.empty()) {
    for (const std::size_t c : columns.inputs) options.columns.push_back(table.header[c]);
  }
  if (columns.label) {
    options.conventions.label = table.header.empty() ? "" : table.header[*columns.label];
    options.label.clear();
  }
  if (!options.conventions.roles.empty()) return;
  std::string& roles = options.conventions.roles;
  roles.assign(table.width, '-');
  for (const std::size_t c : columns.inputs) roles[c] = 'x';
  if (columns.label) roles[*columns.label] = 'y';
}

bool counts_rows(const std::vector<float>& values, std::size_t width) {
  for (std::size_t at = width; at < values.size(); at += width) {
    if (values[at] != values[at - width] + 1) return false;
  }
  return values.size() >= 20 * width;
}

}  // namespace

void read_table(const Table& table, std::size_t part, const Table* labels, Reading& reading) {
  OpenOptions& options = reading.options;
  table.each_row([](const CsvRecords&) {}, 1);
  const std::size_t beside = labels != nullptr && options.labelled ? column_of_labels(*labels, options) : 0;
  if (labels != nullptr && !labels->header.empty() && (!table.header.empty() || labels->width > 1) && options.labelled)
    options.conventions.label = labels->header[beside];
  const Columns columns = choose_columns(table, reading, labels == nullptr);
  const bool is_split = columns.part && options.labelled && labels == nullptr;
  std::array<std::vector<float>, 3> values;
  std::array<Labels, 3> found;
  Numbers numbers(table);
  const std::size_t repeats = table.each_row([&](const CsvRecords& row) {
    const std::size_t into = is_split ? part_of_row(table, row, *columns.part) : part;
    for (const std::size_t c : columns.inputs) values.at(into).push_back(numbers.at(row, c));
    if (columns.label && options.labelled) found.at(into).add(table.label(row, *columns.label), row.line);
  });
  if (table.first_line > 1)
    reading.left_out.push_back(text("what is above line ", table.first_line, " of ", table.name));
  if (repeats > 0) reading.left_out.push_back(text(counted(repeats, "repeat"), " of the header in ", table.name));
  numbers.add_doubts(reading.warnings);
  const Strings& top = table.first_row();
  if (table.header.empty() && options.classes.empty() && top.size() > 2 &&
      joined(top) == joined(Strings{"0", "1", "2", "3"}).substr(0, 3 * top.size() - 2))
    reading.warnings.push_back(text(table.name, ": line ", table.first_line,
                                    " is read as an example; if it is a header, give the columns names"));
  if (counts_rows(values[0], columns.inputs.size())) {
    reading.warnings.push_back(text(table.name, ": column ", table.column_name(columns.inputs[0]),
                                    " counts the rows, and is an input; have it ignored unless it is a measurement"));
  }

  reading.format = "CSV";
  reading.used_files.insert(table.name);
  for (std::size_t p = 0; p < 3; ++p) {
    if (values.at(p).empty()) continue;
    RawPart& raw = reading.parts.at(p);
    check(raw.inputs == nullptr, table.name, ": it has rows for the ", part_names.at(p), " part, and so has ",
          raw.origin);
    if (columns.label) check_labels(table, *columns.label, found.at(p));
    raw = {table.name,
           as_examples(table.name, std::move(values.at(p)), std::ssize(columns.inputs), options),
           std::move(found.at(p)),
           {}};
    if (labels == nullptr) continue;
    reading.used_files.insert(labels->name);
    raw.origin += " and " + labels->name;
    if (options.labelled) raw.labels = labels_beside(table, *labels, beside, raw.inputs->size());
  }
  remember(table, columns, options);
}

}  // namespace tarn::data
