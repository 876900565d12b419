// Operators that take values from between the pixels.
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/resample.hpp>
#include <tarn/autograd/resize.hpp>

#include <cmath>

#include "../resizing.hpp"
#include "operators.hpp"

namespace tarn::onnx {
namespace {

// Where points (N, count) fall on an axis, and the share of each that is inside. Sampling a ramp shows both.
std::pair<Tensor, Tensor> places_on_axis(const Tensor& points, Index length, const GridSampleOptions& options) {
  const Tensor ramp = arange(length, points.dtype());
  const Tensor image = stack({ramp, ones_like(ramp)}).reshape({1, 2, 1, length});
  const Tensor grid = stack({points, zeros_like(points)}, -1).unsqueeze(0);
  const Tensor sampled = grid_sample(image, grid, options)[0];
  return {sampled[0] / where(sampled[1] > 0, sampled[1], 1), sampled[1]};
}

// tarn's own grid_sample is for images. This blends the eight voxels around each point of a volume.
Tensor sampled_volume(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  check(grid.dim() == 5 && grid.size(0) == x.size(0) && grid.size(4) == 3, "a volume ", x.shape(),
        " needs a grid (N, d, h, w, 3), got ", grid.shape());
  struct Corner {
    Tensor position, weight;
  };
  std::vector<Corner> corners{{zeros({}, int64), ones({}, x.dtype())}};
  for (int axis = 2; axis < 5; ++axis) {
    const Index length = x.size(axis);
    const auto [place, inside] = places_on_axis(grid.select(4, 4 - axis).flatten(1), length, options);
    const Tensor below = floor(place.detach());
    for (const auto& [position, weight] : std::exchange(corners, {})) {
      for (const int step : {0, 1}) {
        const Tensor cell = clamp(below + step, 0, length - 1).to(int64);
        corners.push_back(
            {position * length + cell, weight * inside * (step == 1 ? place - below : 1 - (place - below))});
      }
    }
  }
  Tensor total = zeros({}, x.dtype());
  for (const auto& [position, weight] : corners)
    total = total + gather(x.flatten(2), 2, position.unsqueeze(1).expand({-1, x.size(1), -1})) * weight.unsqueeze(1);
  return total.unflatten(2, grid.shape().sub(1, 4));
}

Kernel sample_grid(Settings& settings) {
  const std::string outside = settings.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSampleOptions options{settings.choice("mode", {"linear", "bilinear", "nearest"}) == "nearest"
                                      ? Interpolation::nearest
                                      : Interpolation::linear,
                                  outside == "zeros"    ? PadMode::zeros
                                  : outside == "border" ? PadMode::border
                                                        : PadMode::reflection,
                                  settings.flag("align_corners")};
  return [=](const Args& in) {
    in.check_room({in[0].size(1), in[1].numel() / 2});
    return in[0].dim() == 5 ? sampled_volume(in[0], in[1], options) : grid_sample(in[0], in[1], options);
  };
}

// Upsample, and Resize in opset 10, have only scales, and one way to place pixels. The nearest is the one
// before when they enlarge, and the one after when they shrink.
class Resize {
 public:
  explicit Resize(Settings& s) : is_early_(s.opset < 11 || s.node.op == "Upsample") {
    how_.mode = s.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
    if (how_.mode == "bilinear") how_.mode = "linear";
    if (is_early_) {
      how_.coordinates = "asymmetric";
      how_.rounding = "floor";
      scales_ = s.get("scales", Floats{1, 1, s.real("height_scale", 1), s.real("width_scale", 1)});
      return;
    }
    how_.coordinates = s.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    how_.rounding = s.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    how_.cubic_a = s.real("cubic_coeff_a", -0.75);
    how_.extrapolation = s.real("extrapolation_value", 0);
    how_.antialias = s.flag("antialias");
    how_.exclude_outside = s.flag("exclude_outside");
    how_.aligns_real_corners = s.model.producer == "pytorch";
    axes_ = s.ints("axes");
    policy_ = s.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  }

  Tensor operator()(const Args& in) const {
    const Tensor x = how_.mode == "nearest" || is_floating(in[0].dtype()) ? in[0] : in[0].to(float64);
    const Shape axes = axes_.empty() ? axes_from(x, 0) : Shape(axes_);
    std::vector<Resizing::Line> lines = lines_for(in, axes);
    const bool crops = how_.coordinates == "tf_crop_and_resize";
    const Floats region = crops ? in.floats(1) : Floats();
    check(!crops || region.size() == 2 * lines.size(), "roi needs two numbers for each axis, got ", region.size());
    core::Resampling passes(x.outline());
    for (std::size_t i = lines.size(); i-- > 0;) {
      Resizing::Line& line = lines[i];
      const int axis = axis_of(x, axes.begin()[i]);
      check(passes.to.shape[axis] == line.inputs, "the axes ", axes, " name one twice");
      if (crops) std::tie(line.start, line.end) = std::tie(region[i], region[lines.size() + i]);
      if (line.scale == 1 && line.start == 0 && line.end == 1) continue;
      constexpr Index table_entry = 16;  // What the taps of an output take, in elements.
      in.check_room({line.outputs, std::max(passes.to.shape.without(axis).numel(), table_entry)});
      Resizing how = how_;
      if (is_early_ && line.scale < 1) how.rounding = "ceil";
      passes.add(axis, how.taps(line));
    }
    Tensor y = resample("resize", x, std::move(passes));
    if (y.dtype() == in[0].dtype()) return y;
    const Tensor nudged = y * (1 + 1e-12);  // Or a blend of equal integers might be cut down to the one below.
    return (in[0].dtype() == uint8 ? clamp(nudged, 0, 255) : nudged).to(in[0].dtype());
  }

 private:
  std::vector<Resizing::Line> lines_for(const Args& in, const Shape& axes) const {
    Floats scales = in.floats(is_early_ ? 1 : 2, scales_);
    Floats sizes = in.floats(3);
    check(
        std::ssize(scales) + std::ssize(sizes) == axes.size() && (scales.empty() || sizes.empty()) && in[0].numel() > 0,
        "needs an input with elements, and a scale or a size for each of the axes ", axes, "; got shape ",
        in[0].shape(), ", ", scales.size(), " scales and ", sizes.size(), " sizes");
    const auto length = [&](std::size_t i) { return static_cast<double>(in[0].size(axes.begin()[i])); };
    if (!sizes.empty() && in.batch != in.fixed_batch) sizes[0] = length(0);
    for (std::size_t i = 0; i < sizes.size(); ++i) scales.push_back(sizes[i] / length(i));
    const bool keeps_ratio = !sizes.empty() && policy_ != "stretch";
    if (keeps_ratio)
      scales.assign(scales.size(), policy_ == "not_larger" ? *std::min_element(scales.begin(), scales.end())
                                                           : *std::max_element(scales.begin(), scales.end()));
    std::vector<Resizing::Line> lines;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const double scaled = static_cast<float>(length(i) * scales[i]);
      const double size = keeps_ratio ? std::floor(scaled + 0.5) : sizes.empty() ? std::floor(scaled) : sizes[i];
      check(size >= 1 && size <= Settings::largest_size, "axis ", axes.begin()[i], " cannot become ", size, " long");
      lines.push_back({static_cast<Index>(length(i)), static_cast<Index>(size), scales[i]});
    }
    return lines;
  }

  bool is_early_;
  Resizing how_;
  Floats scales_;
  Ints axes_;
  std::string policy_ = "stretch";
};

Kernel resize(Settings& settings) { return Resize(settings); }

// A point lists its coordinates from the last axis to the first.
Kernel affine_points(Settings& settings) {
  return [align_corners = settings.flag("align_corners")](const Args& in) {
    const Tensor theta = in[0];
    const Shape size = in.ints(1);
    const int rank = size.size() - 2;
    check((rank == 2 || rank == 3) && theta.shape() == Shape{size[0], rank, rank + 1}, "the matrices ", theta.shape(),
          " do not fit the size ", size);
    const Shape points = size.sub(2, size.size());
    in.check_room({std::max<Index>(size[0], 1), points.numel(), rank + 1});
    std::vector<Tensor> coordinates;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Index steps = align_corners ? std::max<Index>(points[axis] - 1, 1) : points[axis];
      const Tensor cells = positions_along(points, axis).to(theta.dtype());
      coordinates.push_back(((2 * cells - (points[axis] - 1)) / steps).expand(points).flatten());
    }
    coordinates.push_back(ones_like(coordinates[0]));
    return matmul(stack(coordinates, 1), theta.transpose(1, 2)).unflatten(1, points);
  };
}

}  // namespace

Operators sampling_operators() {
  return {
      {"GridSample", {"xx", sample_grid}},
      {"Resize", {"x|sss", resize}},
      {"Upsample", {"x|s", resize}},
      {"AffineGrid", {"xs", affine_points}},
  };
}

}  // namespace tarn::onnx
