// What was understood of a data set, as a picture.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/data/open.hpp>

#include <cmath>

#include "visuals.hpp"

namespace tarn::data {
namespace {

constexpr Index most_rows = 20, most_columns = 10, gap = 2;

// From 64 to 256 pixels on the longer side.
Shape cell_for(const Tensor& picture) {
  const Index side = std::max(picture.size(1), picture.size(2));
  const Index zoom = core::ceil_div(64, side);
  const Index shrink = core::ceil_div(side, 256);
  return {core::ceil_div(picture.size(1) * zoom, shrink), core::ceil_div(picture.size(2) * zoom, shrink)};
}

// The positions of the examples to show.
std::vector<std::vector<Index>> rows_of(const Dataset& examples, Index classes) {
  std::vector<std::vector<Index>> rows;
  const bool has_one_class = examples.get(0).target.dim() == 0;
  const std::vector<Index> row_of =
      (has_one_class ? labels_of(examples) : arange(std::min<Index>(examples.size(), 40)) / most_columns)
          .to_vector<Index>();
  rows.resize(static_cast<std::size_t>(has_one_class ? std::min(classes, most_rows) : row_of.back() + 1));
  for (Index i = 0; i < std::ssize(row_of); ++i) {
    const Index row = row_of.data()[i];
    if (row >= 0 && row < std::ssize(rows) && std::ssize(rows.data()[row]) < most_columns)
      rows.data()[row].push_back(i);
  }
  return rows;
}

}  // namespace

Tensor example_sheet(const Source& source) {
  const Part& part = source.train.examples        ? source.train
                     : source.validation.examples ? source.validation
                                                  : source.test;
  check(part.size() > 0 && !source.classes.empty(), "example_sheet: needs examples with classes");
  const std::vector<std::vector<Index>> rows = rows_of(*part.examples, std::ssize(source.classes));
  ValueRange range{HUGE_VAL, -HUGE_VAL};
  for (const std::vector<Index>& row : rows) {
    for (const Index i : row) {
      const ValueRange own = ValueRange::of(part.examples->get(i).input);
      range = {std::min(range.least, own.least), std::max(range.greatest, own.greatest)};
    }
  }

  Tensor sheet;
  Shape cell;
  for (Index r = 0; r < std::ssize(rows); ++r) {
    for (Index c = 0; c < std::ssize(rows.data()[r]); ++c) {
      const auto [input, target] = part.examples->get(rows.data()[r].data()[c]);
      const Tensor picture =
          picture_of(input, range, source.conventions.sample_rate, source.task == Task::segment ? target : Tensor());
      if (cell.empty()) cell = cell_for(picture);
      const Index down = cell[0] + gap, across = cell[1] + gap;
      if (!sheet.defined())
        sheet = full({picture.size(0), std::ssize(rows) * down + gap, most_columns * across + gap}, 128.0);
      sheet.slice(1, r * down + gap, (r + 1) * down)
          .slice(2, c * across + gap, (c + 1) * across)
          .copy_(round(interpolate(picture.unsqueeze(0), {.size = cell})[0] * 255));
    }
  }
  check(sheet.defined(), "example_sheet: the first ", rows.size(), " classes have no examples");
  return sheet.to(uint8);
}

}  // namespace tarn::data
