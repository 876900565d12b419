#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>

#include <cmath>

#include "shared.hpp"

namespace tarn {
namespace {

constexpr Index longest = Index{1} << 40;

Tensor pad_axis(const Tensor& x, Index axis, Index before, Index after, const PadOptions& options) {
  const Index length = x.size(axis);
  check(before >= -length && after >= -length && before < longest && after < longest && length + before + after >= 0,
        "pad: amounts ", before, " and ", after, " do not fit axis ", axis, " of shape ", x.shape());
  if (before == 0 && after == 0) return x;
  if (options.mode == PadMode::constant) {
    const auto border = [&](Index cells) {
      Shape shape = x.shape();
      shape[axis] = std::max<Index>(cells, 0);
      return Tensor(Array::full(shape, options.value, x.dtype(), x.array().nearest_layout()));
    };
    return cat(
        {border(before), x.slice(axis, std::max<Index>(-before, 0), length + std::min<Index>(after, 0)), border(after)},
        axis);
  }
  check(length > (options.mode == PadMode::reflect ? std::max(before, after) : 0), "pad: axis ", axis, " of shape ",
        x.shape(), " is too short for amounts ", before, " and ", after, "; reflecting needs more cells than it adds");
  const Tensor source = arange(length + before + after) - before;
  const Index last = length - 1;
  return index_select(x, axis,
                      options.mode == PadMode::replicate ? clamp(source, 0, last) : last - abs(last - abs(source)));
}

// `step` is the input pixels for each output pixel.
Tensor resample_axis(const Tensor& x, int axis, Index size, double step, const InterpolateOptions& options) {
  const Index last = x.size(axis) - 1;
  // PyTorch rounds in float32 here, which decides between two pixels now and then.
  if (options.mode == Interpolation::nearest)
    return index_select(x, axis, clamp_max((arange(size, float32) * step).to(int64), last));
  const Tensor at = options.align_corners ? arange(size, float64) * last / std::max<Index>(size - 1, 1)
                                          : clamp((arange(size, float64) + 0.5) * step - 0.5, 0, last);
  const Tensor low = at.to(int64);
  const Tensor share = (at - low).to(x.dtype()).reshape(Shape::filled(x.dim() - axis - 1, 1).with(0, size));
  return weighted(index_select(x, axis, low), 1 - share) +
         weighted(index_select(x, axis, clamp_max(low + 1, last)), share);
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<Index>& amounts, const PadOptions& options) {
  const OpTimer timer("pad");
  const Index axes = std::ssize(amounts) / 2;
  check(amounts.size() % 2 == 0 && axes <= x.dim(), "pad: needs a pair of amounts for each of some last axes of ",
        x.shape(), ", got ", amounts.size(), " amounts");
  Tensor y = x;
  for (Index i = 0; i < axes; ++i) y = pad_axis(y, -1 - i, amounts.data()[2 * i], amounts.data()[2 * i + 1], options);
  return y.is(x) ? x.clone() : y;
}

void InterpolateOptions::validate(std::string_view op) const {
  check(size.is_set() == scale_factor.values.empty(), op, ": needs exactly one of size and scale_factor, got ",
        size.is_set() ? "both" : "neither");
  for (const Index length : size.values) check(length > 0, op, ": size must be positive, got ", size);
  for (const double factor : scale_factor.values)
    check(factor > 0 && factor < 1e9, op, ": scale_factor must lie between 0 and 1e9, got ", factor);
  check(mode != Interpolation::nearest || !align_corners, op, ": align_corners is only for linear interpolation");
}

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const char* op = "interpolate";
  const OpTimer timer(op);
  options.validate(op);
  if (options.mode != Interpolation::nearest) core::check_floating(op, x.dtype());
  const Index given = options.size.values.size() + std::ssize(options.scale_factor.values);
  check(x.dim() > 2 && (given == 1 || given == x.dim() - 2), op,
        ": the input must have shape (N, C, spatial...), with one size or factor for all spatial axes or one for each; "
        "got ",
        x.shape(), " and ", given);
  Tensor y = x;
  for (int axis = 2; axis < x.dim(); ++axis) {
    const int i = given == 1 ? 0 : axis - 2;
    const auto length = static_cast<double>(x.size(axis));
    const double factor = options.size.is_set() ? 0 : options.scale_factor.values.data()[i];
    const double size =
        options.size.is_set() ? static_cast<double>(options.size.values[i]) : std::floor(length * factor);
    check(length > 0 && size > 0 && size < longest, op, ": axis ", axis, " of ", x.shape(), " cannot become ", size,
          " long; both must be positive, and the new length less than 2^40");
    // PyTorch ignores the factor if it leaves the length alone or, for the nearest pixel of an image, doubles it.
    const bool whole_ratio = options.mode == Interpolation::nearest
                                 ? x.dim() == 4 && (size == length || size == 2 * length)
                                 : size == length;
    const double step = options.size.is_set() || whole_ratio ? length / size : 1 / factor;
    y = resample_axis(y, axis, static_cast<Index>(size), step, options);
  }
  return y;
}

}  // namespace tarn
