// Examples and labels in arrays, which stay as their files store them.
#include <tarn/autograd/math.hpp>

#include <cmath>

#include "readers.hpp"

namespace tarn::data {
namespace {

// How to make an example of a row.
struct Arrangement {
  Shape shape;
  bool channels_last = false;
};

Arrangement arrange(const std::string& source, const Shape& row, const OpenOptions& options) {
  const Shape& wanted = options.shape;
  if (row.size() == 1) {
    check(wanted.empty() || row[0] == wanted.numel(), source, ": an example has ", row[0], " values, but shape ",
          wanted, " needs ", wanted.numel());
    return {wanted.empty() ? row : wanted};
  }
  const Shape moved = row.without(row.size() - 1).with(0, row[-1]);
  Channels channels = options.channels;
  if (channels == Channels::automatic && !wanted.empty()) {
    if (row == wanted) channels = Channels::first;
    if (moved == wanted && row != wanted) channels = Channels::last;
    if (row.with(0, 1) == wanted) channels = Channels::none;
  }
  if (channels == Channels::automatic) {
    const bool first = row[0] <= 4;
    const bool last = row[-1] <= 4;
    check(first != last || (!first && row.size() == 2), source, ": examples of shape ", row,
          " could have their channels first, last or nowhere; say which, with `channels` first, last or none");
    channels = first ? Channels::first : last ? Channels::last : Channels::none;
  }
  if (channels == Channels::last) return {moved, true};
  return {channels == Channels::first ? row : row.with(0, 1)};
}

class StoredRows : public Dataset {
 public:
  StoredRows(formats::StoredArray array, const Arrangement& arrangement)
      : array_(std::move(array)), arrangement_(arrangement) {}

  Index size() const override { return array_.shape[0]; }
  Example get(Index i) const override {
    check(i >= 0 && i < size(), array_.source, ": there is no example ", i, " among ", size());
    Tensor x = array_.rows(i, 1);
    if (x.dtype() != uint8) x = x.to(float32);
    if (!arrangement_.channels_last) return {x.reshape(arrangement_.shape), {}};
    return {x.reshape({-1, arrangement_.shape[0]}).transpose(0, 1).contiguous().reshape(arrangement_.shape), {}};
  }

 private:
  formats::StoredArray array_;
  Arrangement arrangement_;
};

// Gives `visit` the first row's number and a few rows, until it has seen all.
template <class Visit>
void in_pieces(const formats::StoredArray& array, Visit visit) {
  const Index step = (Index{1} << 16) / (array.shape.without(0).numel() * std::max<Index>(array.characters, 1)) + 1;
  for (Index first = 0; first < array.shape[0]; first += step)
    visit(first, array.rows(first, std::min(step, array.shape[0] - first)));
}

void check_finite_rows(const formats::StoredArray& array) {
  in_pieces(array, [&](Index first, const Tensor& rows) {
    const Tensor sound = isfinite(rows.to(float32));
    if (sound.all().item<bool>()) return;
    fail(array.source, ": example ", first + (~sound).argmax().item<Index>() / rows.shape().without(0).numel(),
         " holds NaN, or a value too large for float32");
  });
}

void add_strings(const formats::StoredArray& array, const Tensor& rows, Labels& labels) {
  const std::vector<Index> codes = rows.to_vector<Index>();
  for (auto start = codes.begin(); start != codes.end(); start += array.characters) {
    std::string label;
    bool is_text = true;
    for (auto code = start; code != start + array.characters && *code != 0; ++code) {
      is_text = is_text && *code <= 0x10FFFF;
      array.type.size == 1 ? label.push_back(static_cast<char>(*code))
                           : append_utf8(label, static_cast<std::int32_t>(*code));
    }
    label.erase(label.find_last_not_of(' ') + 1);
    label.erase(0, label.find_first_not_of(' '));
    check(is_text && is_utf8(label) && !label.empty(), array.source, ": the label of example ", labels.examples.size(),
          " is empty, or is not Unicode text");
    labels.add(label);
  }
}

void add_numbers(const formats::StoredArray& array, Tensor rows, Labels& labels) {
  if (rows.numel() > rows.size(0)) {
    const bool one_hot = (((rows == 1).sum(1) == 1) & ((rows != 0).sum(1) == 1)).all().item<bool>();
    check(one_hot, array.source, ": labels of shape ", array.shape,
          " are not one-hot, and an example can have only one class");
    rows = rows.argmax(1);
  }
  for (const double label : rows.to_vector<double>()) {
    check(label == std::trunc(label) && std::abs(label) < 1e15, array.source, ": the label of example ",
          labels.examples.size(), " is ", label, ", which is no class number");
    labels.add(std::to_string(static_cast<Index>(label)));
  }
}

}  // namespace

std::shared_ptr<const Dataset> examples_in(formats::StoredArray array, OpenOptions& options) {
  const std::string source = array.source;
  const Shape given = array.shape;
  check(array.characters == 0, source, ": the inputs are strings, but must be numbers");
  // For prediction, an array may be one example.
  const bool is_alone = !options.labelled && !given.empty() && given.numel() == options.shape.numel() && given[0] != 1;
  if (!options.shape.empty() && (is_alone || (given == options.shape && given.size() < max_rank)))
    array.shape = given.with(0, 1);
  check(array.shape.size() >= 2 && array.shape.size() <= 5 && array.shape.numel() > 0, source,
        ": needs an array of examples with 2 to 5 axes, got shape ", given);
  const Arrangement arrangement = arrange(source, array.shape.without(0), options);
  check(options.shape.empty() || arrangement.shape == options.shape, source, ": examples have shape ",
        arrangement.shape, ", but must have ", options.shape);
  options.shape = arrangement.shape;
  if (array.type.kind == core::StoredType::floating) check_finite_rows(array);
  return std::make_shared<StoredRows>(std::move(array), arrangement);
}

Labels labels_in(const formats::StoredArray& array, Index examples) {
  const Shape& shape = array.shape;
  const bool has_a_row_each = !shape.empty() && shape.size() < 3 && shape[0] == examples && shape.numel() > 0;
  check(has_a_row_each && (array.characters == 0 || shape.numel() == examples), array.source,
        ": needs one label for each of the ", examples, " examples, got shape ", shape);
  Labels labels;
  in_pieces(array, [&](Index, const Tensor& rows) {
    array.characters > 0 ? add_strings(array, rows, labels) : add_numbers(array, rows, labels);
  });
  return labels;
}

}  // namespace tarn::data
