#include <tarn/autograd/ops/indexing.hpp>
#include <tarn/autograd/resize.hpp>

#include <cmath>

namespace tarn {

using namespace ops;

namespace {

constexpr Index longest = Index{1} << 40;

// The cells added before and after an axis, of which a negative number crops.
struct Margins {
  Margins(const Tensor& x, int along, const Index* amounts, PadMode mode)
      : axis(along), length(x.size(axis)), before(amounts[0]), after(amounts[1]) {
    check(before >= -length && after >= -length && before < longest && after < longest && length + before + after >= 0,
          "pad: amounts ", before, " and ", after, " do not fit axis ", axis, " of shape ", x.shape());
    first = std::max<Index>(-before, 0);
    kept = length - first + std::min<Index>(after, 0);
    const Index most = std::max(before, after);
    const Index needed = mode == PadMode::reflect ? most + 1 : mode == PadMode::circular ? most : 1;
    check(mode == PadMode::constant || (before == 0 && after == 0) ||
              (mode == PadMode::circular ? kept : length) >= needed,
          "pad: axis ", axis, " of shape ", x.shape(), " is too short for amounts ", before, " and ", after,
          "; reflecting needs more cells than it adds, and wrapping as many");
  }

  Index outputs() const { return length + before + after; }
  Index source(Index output, PadMode mode) const {
    const Index place = output - before;
    const Index last = length - 1;
    if (mode == PadMode::circular) return first + (place - first + kept) % kept;
    return mode == PadMode::replicate ? std::clamp<Index>(place, 0, last) : last - std::abs(last - std::abs(place));
  }

  int axis;
  Index length, before, after, first, kept;
};

Tensor pad_with_value(Tensor x, const std::vector<Margins>& margins, double value) {
  Pad op{Shape::filled(x.dim(), 0), x.shape(), value};
  for (const Margins& m : margins) {
    if (m.kept < m.length) x = x.slice(m.axis, m.first, m.first + m.kept);
    op.starts[m.axis] = std::max<Index>(m.before, 0);
    op.whole[m.axis] = m.outputs();
  }
  return apply(op, {x});
}

// `step` is the input pixels for each output pixel.
core::Taps interpolating(Index length, Index size, double step, const InterpolateOptions& options) {
  const Index last = length - 1;
  if (options.mode == Interpolation::nearest) {
    // PyTorch rounds in float32 here, which decides between two pixels now and then.
    return core::Taps::copying(length, size, [&](Index i) {
      return std::min(static_cast<Index>(static_cast<float>(i) * static_cast<float>(step)), last);
    });
  }
  core::Taps taps(length, size, 2 * size);
  const auto end = static_cast<double>(last);
  for (Index i = 0; i < size; ++i, taps.next_output()) {
    const auto output = static_cast<double>(i);
    const double at = options.align_corners ? output * end / static_cast<double>(std::max<Index>(size - 1, 1))
                                            : std::clamp((output + 0.5) * step - 0.5, 0.0, end);
    const double share = at - std::floor(at);
    taps.add(static_cast<Index>(at), 1 - share);
    taps.add(std::min(static_cast<Index>(at) + 1, last), share);
  }
  return taps;
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<Index>& amounts, const PadOptions& options) {
  const Index axes = std::ssize(amounts) / 2;
  check(amounts.size() % 2 == 0 && axes <= x.dim(), "pad: needs a pair of amounts for each of some last axes of ",
        x.shape(), ", got ", amounts.size(), " amounts");
  std::vector<Margins> margins;
  margins.reserve(static_cast<std::size_t>(axes));
  for (int i = 0; i < axes; ++i) margins.emplace_back(x, x.dim() - 1 - i, amounts.data() + 2 * Index{i}, options.mode);
  if (options.mode == PadMode::constant) return pad_with_value(x, margins, options.value);
  core::Resampling passes(x.outline());
  for (const Margins& m : margins) {
    if (m.before == 0 && m.after == 0) continue;
    passes.add(m.axis, core::Taps::copying(m.length, m.outputs(), [&](Index i) { return m.source(i, options.mode); }));
  }
  return resample("pad", x, std::move(passes));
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
  options.validate(op);
  if (options.mode != Interpolation::nearest) core::check_floating(op, x.dtype());
  const Index given = options.size.values.size() + std::ssize(options.scale_factor.values);
  check(x.dim() > 2 && (given == 1 || given == x.dim() - 2), op,
        ": the input must have shape (N, C, spatial...), with one size or factor for all spatial axes or one for each; "
        "got ",
        x.shape(), " and ", given);
  core::Resampling passes(x.outline());
  for (int axis = x.dim() - 1; axis >= 2; --axis) {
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
    passes.add(axis, interpolating(x.size(axis), static_cast<Index>(size), step, options));
  }
  return resample(op, x, std::move(passes));
}

}  // namespace tarn
