#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/indexing.hpp>
#include <tarn/autograd/resize.hpp>

namespace tarn {

using namespace ops;

namespace {

// From the grid's -1 to 1 to the pixels of an axis, within which the padding mode may bring them.
Tensor in_pixels(const Tensor& coordinate, Index length, const GridSampleOptions& options) {
  const auto last = static_cast<double>(length - 1);
  const double span = options.align_corners ? last : last + 1;
  Tensor place = coordinate * (span / 2) + last / 2;
  if (options.padding_mode == PadMode::zeros) return place;
  if (options.padding_mode == PadMode::reflection && span > 0) {
    const double edge = (last - span) / 2;
    const Tensor phase = place - edge - 2 * span * floor((place.detach() - edge) / (2 * span));
    place = edge + span - abs(phase - span);
  }
  return unary_op(core::Unary::hardtanh, place, 0, last);
}

Tensor pixel_centres(Index count, bool align_corners, DType dtype) {
  const auto last = static_cast<double>(count - 1);
  const double end = align_corners && count > 1 ? 1 : last / (last + 1);
  return linspace(-end, end, count, dtype);
}

}  // namespace

// What core::sample_points computes: the four pixels around each point, weighted by how near they are.
Tensor SamplePoints::in_ops(const std::vector<Tensor>& in) {
  const Tensor &images = in[0], &points = in[1];
  const Tensor pixels = images.flatten(2);
  const Tensor x = points.flatten(1, 2).select(2, 0).unsqueeze(1);
  const Tensor y = points.flatten(1, 2).select(2, 1).unsqueeze(1);
  Tensor total = zeros({}, images.dtype());
  for (int corner = 0; corner < 4; ++corner) {
    const int right = corner % 2;
    const int down = corner / 2;
    const Tensor column = floor(x.detach()) + right;
    const Tensor row = floor(y.detach()) + down;
    const Tensor inside = (column >= 0) & (column < images.size(3)) & (row >= 0) & (row < images.size(2));
    const Tensor across = where(inside, 1 - (column - x) * (2 * right - 1), 0);
    const Tensor along = where(inside, 1 - (row - y) * (2 * down - 1), 0);
    const Tensor position = where(inside, row.to(int64) * images.size(3) + column.to(int64), 0);
    total = total + weighted(gather(pixels, 2, position.expand({-1, images.size(1), -1})), across * along);
  }
  return total.unflatten(2, points.shape().sub(1, 3));
}

Tensor grid_sample(const Tensor& images, const Tensor& grid, const GridSampleOptions& options) {
  const char* op = "grid_sample";
  const OpTimer timer(op);
  core::check_floating(op, images.dtype());
  check_same_dtype(op, images, "grid", grid);
  check(images.dim() == 4 && grid.dim() == 4 && grid.size(0) == images.size(0) && grid.size(3) == 2 &&
            images.size(2) > 0 && images.size(3) > 0,
        op, ": needs images (N, C, H, W) that have pixels and a grid (N, h, w, 2), got ", images.shape(), " and ",
        grid.shape());
  check(options.padding_mode != PadMode::circular, op, ": the padding mode must be zeros, border or reflection");
  const Tensor planes = grid.permute({3, 0, 1, 2}).contiguous();
  const Tensor places =
      stack({in_pixels(planes[0], images.size(3), options), in_pixels(planes[1], images.size(2), options)});
  const Tensor points = options.mode == Interpolation::nearest ? round(places) : places;
  return apply(SamplePoints(), {images, points.permute({1, 2, 3, 0}).contiguous()});
}

Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners) {
  const char* op = "affine_grid";
  const OpTimer timer(op);
  core::check_floating(op, theta.dtype());
  check(size.size() == 4 && size[2] > 0 && size[3] > 0 && theta.shape() == Shape{size[0], 2, 3}, op,
        ": needs matrices (N, 2, 3) and a size (N, C, h, w) that has pixels, got ", theta.shape(), " and ", size);
  const Shape plane = size.sub(2, 4);
  const Tensor x = pixel_centres(size[3], align_corners, theta.dtype()).expand(plane);
  const Tensor y = pixel_centres(size[2], align_corners, theta.dtype()).unsqueeze(1).expand(plane);
  const Tensor moved = matmul(theta.flatten(0, 1), stack({x, y, ones_like(x)}).flatten(1));
  return moved.reshape({size[0], 2, size[2], size[3]}).permute({0, 2, 3, 1}).contiguous();
}

}  // namespace tarn
