// The targets in an array: classes, measurements, tags or masks.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>

#include <cmath>

#include "legend.hpp"

namespace tarn::data {
namespace {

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
    check(is_text && is_utf8(label) && !label.empty(), array.source, ": the label of example ", labels.size(),
          " is empty, or is not Unicode text");
    labels.add(label);
  }
}

bool is_one_hot(const Tensor& rows) {
  return (((rows == 1).sum(1) == 1) & ((rows != 0).sum(1) == 1)).all().item<bool>();
}

void add_classes_of(const formats::StoredArray& array, Tensor rows, Labels& labels) {
  if (rows.numel() > rows.size(0)) {
    check(is_one_hot(rows), array.source, ": labels of shape ", array.shape,
          " are not one-hot, and an example can have only one class");
    rows = rows.argmax(1);
  }
  for (const double label : rows.to_vector<double>()) {
    if (std::isnan(label)) {
      labels.add_missing(text(array.source, ": the label of example ", labels.size(), " is NaN"));
      continue;
    }
    check(label == std::trunc(label) && std::abs(label) < 1e15, array.source, ": the label of example ", labels.size(),
          " is ", label, ", which is no class number; for measurements, say `task` regress");
    labels.add(std::to_string(static_cast<Index>(label)));
  }
}

void add_values(const formats::StoredArray& array, const Tensor& rows, Task task, Labels& labels) {
  const std::vector<float> values = rows.to_vector<float>();
  for (auto row = values.begin(); row != values.end(); row += std::ssize(labels.names)) {
    const auto end = row + std::ssize(labels.names);
    if (!std::all_of(row, end, [](float value) { return std::isfinite(value); })) {
      labels.add_missing(
          text(array.source, ": the target of example ", labels.size(), " is NaN, or too large for float32"));
      continue;
    }
    const auto other = std::find_if(row, end, [](float value) { return value != 0 && value != 1; });
    if (task == Task::multilabel && other != end)
      fail(array.source, ": tags need 0 or 1, but example ", labels.size(), " has ", *other);
    labels.values.insert(labels.values.end(), row, end);
  }
}

// Where the inputs have their channels, if a row of the masks has the size of the rest.
std::optional<Channels> channels_beside(const Shape& input, const Shape& mask) {
  if (input == mask) return Channels::none;
  if (input.without(0) == mask) return Channels::first;
  return input.without(input.size() - 1) == mask ? std::optional(Channels::last) : std::nullopt;
}

// Without an axis for one channel.
Shape size_of_masks(const formats::StoredArray& masks) {
  const Shape row = masks.shape.without(0);
  if (row.size() > 1 && row[0] == 1) return row.without(0);
  return row.size() > 1 && row[-1] == 1 ? row.without(row.size() - 1) : row;
}

Task task_of_arrays(const formats::StoredArray& inputs, const formats::StoredArray& targets) {
  if (targets.characters > 0 || targets.shape.empty() || targets.shape.numel() == 0 || inputs.shape.size() < 2)
    return Task::classify;
  if (targets.shape.size() > 2) return Task::segment;
  const Tensor some = targets.rows(0, std::min<Index>(targets.shape[0], 2000)).to(float64);
  const Tensor known = where(isnan(some), 0, some);
  const auto fractions = (known != round(known)).sum().item<Index>();
  if (some.numel() == some.size(0)) {
    const std::vector<double> all = known.to_vector<double>();
    return are_measurements(some.numel(), std::ssize(std::set(all.begin(), all.end())), fractions) ? Task::regress
                                                                                                   : Task::classify;
  }
  if (is_one_hot(some)) return Task::classify;
  const bool could_be_masks = fractions == 0 && channels_beside(inputs.shape.without(0), some.shape().without(0));
  if (could_be_masks && inputs.shape.size() > 2 && some.size(1) > 16) return Task::segment;
  const bool are_flags = ((known == 0) | (known == 1)).all().item<bool>();
  const bool are_probabilities =
      !are_flags && (known >= 0).all().item<bool>() && allclose(known.sum(1), tensor(1.0), 1e-3);
  check(!could_be_masks && !are_probabilities && (are_flags || fractions > 0), targets.source,
        ": cannot tell what to learn from targets of shape ", targets.shape,
        ", which are not one-hot; say `task` regress, multilabel or segment");
  return are_flags ? Task::multilabel : Task::regress;
}

class StoredMasks : public Dataset {
 public:
  StoredMasks(formats::StoredArray array, Conventions conventions)
      : array_(std::move(array)), conventions_(std::move(conventions)) {}

  Index size() const override { return array_.shape[0]; }
  Example get(Index i) const override {
    const formats::Mask mask(array_.source, array_.rows(i, 1).reshape(size_of_masks(array_)));
    return {classes_in(text(array_.source, ", example ", i), mask, conventions_), {}};
  }

 private:
  formats::StoredArray array_;
  Conventions conventions_;
};

void read_with_masks(formats::StoredArray inputs, const formats::StoredArray& masks, Reading& reading, RawPart& part) {
  OpenOptions& options = reading.options;
  const bool has_a_mask_each = masks.characters == 0 && masks.shape.size() > 1 && masks.shape.numel() > 0 &&
                               inputs.shape.size() > 1 && masks.shape[0] == inputs.shape[0];
  const Shape size = has_a_mask_each ? size_of_masks(masks) : Shape();
  const auto channels = has_a_mask_each ? channels_beside(inputs.shape.without(0), size) : std::nullopt;
  check(channels && size.size() <= 3, masks.source, ": masks need a class number for each place of the inputs ",
        inputs.shape, ", but have shape ", masks.shape);
  const bool may_be_one_hot = channels == Channels::none && size.size() > 1 && std::min(size[0], size[-1]) <= 4;
  check(
      !may_be_one_hot || options.channels == Channels::none || !options.classes.empty(), masks.source,
      ": masks of shape ", masks.shape,
      " seem to have an axis of classes; give one class number for each place, or say `channels` none if it is space");
  OpenOptions whole{.channels = options.channels == Channels::automatic ? *channels : options.channels};
  if (inputs.shape.size() == 2) whole.shape = size.with(0, 1);
  part.inputs = examples_in(std::move(inputs), whole);
  if (options.shape.empty()) options.shape = tile_for({size}, options).with(0, whole.shape[0]);
  options.conventions.tiled = true;
  check(whole.shape.without(0) == size && whole.shape[0] == options.shape[0] &&
            whole.shape.size() == options.shape.size(),
        masks.source, ": inputs of shape ", whole.shape, " must suit both their masks ", size, " and the tile ",
        options.shape);

  MaskCensus census;
  in_pieces(masks, [&](Index, const Tensor& rows) { census.add({masks.source, rows}); });
  census.settle_classes(masks.source, reading);
  part.masks = std::make_shared<StoredMasks>(masks, options.conventions);
}

}  // namespace

void read_array_pair(formats::StoredArray inputs, const formats::StoredArray& targets, Reading& reading,
                     RawPart& part) {
  Task& task = reading.options.task;
  if (task == Task::automatic) task = task_of_arrays(inputs, targets);
  if (task == Task::segment) return read_with_masks(std::move(inputs), targets, reading, part);
  part.inputs = examples_in(std::move(inputs), reading.options);
  part.labels = labels_in(targets, part.inputs->size(), task);
}

Labels labels_in(const formats::StoredArray& array, Index examples, Task task) {
  const Shape& shape = array.shape;
  const bool has_a_row_each = !shape.empty() && shape.size() < 3 && shape[0] == examples && shape.numel() > 0;
  check(has_a_row_each && (array.characters == 0 || shape.numel() == examples), array.source,
        ": needs one label for each of the ", examples, " examples, got shape ", shape);
  Labels labels;
  const Index width = task == Task::classify || array.characters > 0 ? 0 : shape.numel() / examples;
  for (Index k = 0; k < width; ++k) labels.names.push_back(width == 1 ? "value" : text(k));
  in_pieces(array, [&](Index, const Tensor& rows) {
    if (array.characters > 0) return add_strings(array, rows, labels);
    task == Task::classify ? add_classes_of(array, rows, labels) : add_values(array, rows, task, labels);
  });
  return labels;
}

}  // namespace tarn::data
