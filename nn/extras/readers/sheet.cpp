// What was understood of a data set, as a picture.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/data/open.hpp>

#include <cmath>

namespace tarn::data {
namespace {

constexpr Index most_rows = 20, most_columns = 10, gap = 2;

// The first channel as a black line on white, from values between 0 and 1.
Tensor plot(const Tensor& signal) {
  constexpr Index height = 64, width = 128;
  const Tensor values = (signal.dim() > 1 ? signal[0] : signal).reshape({1, 1, -1});
  const Tensor levels = interpolate(values, {.size = width + 1, .mode = Interpolation::linear, .align_corners = true});
  const Tensor rows = (1 - levels[0]) * (height - 1);
  const Tensor left = rows.slice(1, 0, width);
  const Tensor right = rows.slice(1, 1, width + 1);
  const Tensor y = arange(height).unsqueeze(1);
  return ((y < minimum(left, right) - 0.5) | (y > maximum(left, right) + 0.5)).to(float32).unsqueeze(0);
}

// An image, a volume's middle slice or a plot, from 64 to 256 pixels on its longer side.
Tensor tile_of(Tensor input) {
  if (input.dim() < 3) return plot(input);
  while (input.dim() > 3) input = input.select(1, input.size(1) / 2);
  const Index side = std::max(input.size(1), input.size(2));
  const Index zoom = core::ceil_div(64, side);
  const Index shrink = core::ceil_div(side, 256);
  const Shape size{core::ceil_div(input.size(1) * zoom, shrink), core::ceil_div(input.size(2) * zoom, shrink)};
  return interpolate((input.size(0) == 3 ? input : input.slice(0, 0, 1)).unsqueeze(0), {.size = size})[0];
}

}  // namespace

Tensor example_sheet(const Source& source) {
  const Part& part = source.train.examples        ? source.train
                     : source.validation.examples ? source.validation
                                                  : source.test;
  check(part.examples != nullptr && !source.classes.empty(), "example_sheet: needs examples with classes");
  std::vector<std::vector<Tensor>> rows(std::min<std::size_t>(source.classes.size(), most_rows));
  const std::vector<Index> labels = labels_of(*part.examples).to_vector<Index>();
  double least = HUGE_VAL;
  double greatest = -HUGE_VAL;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    const Index label = labels.data()[i];
    if (label < 0 || label >= std::ssize(rows) || std::ssize(rows.data()[label]) == most_columns) continue;
    const Tensor input = rows.data()[label].emplace_back(part.examples->get(i).input);
    const bool has_own_scale = input.dtype() == uint8 && input.dim() > 2;
    least = std::min(least, has_own_scale ? 0 : input.min().item<double>());
    greatest = std::max(greatest, has_own_scale ? 255 : input.max().item<double>());
  }

  Tensor sheet;
  for (Index r = 0; r < std::ssize(rows); ++r) {
    for (Index c = 0; c < std::ssize(rows.data()[r]); ++c) {
      const Tensor input = rows.data()[r].data()[c].to(float64);
      const Tensor tile = tile_of((input - least) / std::max(greatest - least, 1e-300));
      const Index down = tile.size(1) + gap;
      const Index across = tile.size(2) + gap;
      if (!sheet.defined())
        sheet = full({tile.size(0), std::ssize(rows) * down + gap, most_columns * across + gap}, 128.0);
      sheet.slice(1, r * down + gap, (r + 1) * down)
          .slice(2, c * across + gap, (c + 1) * across)
          .copy_(round(tile * 255));
    }
  }
  check(sheet.defined(), "example_sheet: the first ", rows.size(), " classes have no examples");
  return sheet.to(uint8);
}

}  // namespace tarn::data
