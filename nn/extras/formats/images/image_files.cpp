#include <tarn/autograd/images.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/core/file.hpp>

#include <cmath>

#include "image.hpp"

namespace tarn {

Tensor load_image(const std::filesystem::path& path, const ImageOptions& options) {
  const Shape& size = options.size.values;
  check(options.channels >= 0, "load_image: the number of channels cannot be negative, got ", options.channels);
  check(size.size() <= 2 && size.numel("load_image") > 0,
        "load_image: the size must be one or two positive numbers, got ", size);
  const Index least_side = options.draft ? formats::draft_side(size) : 0;
  return Tensor(
      formats::decode_image(path.string(), core::read_file(path),
                            {options.channels, size, least_side, options.keep_depth, true, options.resizing}));
}

void save_png(const std::filesystem::path& path, const Tensor& image) {
  check(image.dtype() == uint8 && image.dim() == 3 && (image.size(0) == 1 || image.size(0) == 3) && image.numel() > 0,
        path.string(), ": an image must be uint8 with shape (1 or 3, H, W), got ", image.dtype(), ' ', image.shape());
  core::write_file(path, formats::encode_png(image.array()));
}

Tensor image_grid(const Tensor& maps, const GridOptions& options) {
  check(maps.dim() >= 2 && maps.numel() > 0, "image_grid: needs maps of shape (..., H, W), got ", maps.shape());
  check(options.columns > 0 && options.scale > 0, "image_grid: columns and scale must be positive, got ",
        options.columns, " and ", options.scale);
  Tensor cells = maps.detach().to(float64).reshape({1, -1, maps.size(-2), maps.size(-1)});
  cells = where(abs(cells) < INFINITY, cells, 0);
  const Axes each = options.shared_range ? Axes() : Axes{2, 3};
  cells = cells + (-cells).amax(each, true);
  cells = (cells / clamp_min(cells.amax(each, true), 1e-300) * 255 + 0.5).to(uint8);
  cells = interpolate(cells, {.scale_factor = static_cast<double>(options.scale)});

  constexpr Index gap = 2;
  const PadOptions grey{.value = 128};
  const Index columns = std::min(options.columns, cells.size(1));
  const Index rows = core::ceil_div(cells.size(1), columns);
  cells = pad(cells, {gap, 0, gap, 0, 0, rows * columns - cells.size(1)}, grey);
  const Tensor grid = cells.reshape({rows, columns, cells.size(2), cells.size(3)}).transpose(1, 2);
  return pad(grid.reshape({1, rows * cells.size(2), -1}), {0, gap, 0, gap}, grey);
}

}  // namespace tarn
