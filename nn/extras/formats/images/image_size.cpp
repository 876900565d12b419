// Changing a decoded image's channels and size.
#include <cmath>
#include <numeric>

#include "byte_resizer.hpp"
#include "codecs.hpp"

namespace tarn::formats {
namespace {

// Of the `scaled` pixels that an axis is resized to, `count` are kept from `first` on.
struct Scaling {
  Index scaled, first, count;
};

double triangle(double x) { return std::max(1 - x, 0.0); }

// Keys's cubic, with a = -0.5.
double cubic(double x) { return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0; }

// The filter is as wide as the shrinking needs.
std::vector<Blend> blends_along(Index length, const Scaling& scaling, bool bicubic) {
  const double step = static_cast<double>(length) / static_cast<double>(scaling.scaled);
  const double width = std::max(step, 1.0);
  const double reach = bicubic ? 2 * width : width;
  std::vector<Blend> blends;
  std::vector<double> weights;
  for (Index o = scaling.first; o < scaling.first + scaling.count; ++o) {
    const double centre = (static_cast<double>(o) + 0.5) * step;
    Blend& blend = blends.emplace_back(Blend{std::max<Index>(std::lround(centre - reach), 0), {}});
    weights.clear();
    for (Index i = blend.first; i < std::min<Index>(std::lround(centre + reach), length); ++i) {
      const double distance = std::abs(static_cast<double>(i) + 0.5 - centre) / width;
      weights.push_back(bicubic ? cubic(distance) : triangle(distance));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    blend.shares.reserve(weights.size());
    for (const double weight : weights)
      blend.shares.push_back(static_cast<int>(std::lround(weight / total * whole_share)));
  }
  return blends;
}

// Floats, along one axis. Bytes go through a ByteResizer.
Array blended(const Array& image, int axis, const std::vector<Blend>& blends) {
  Shape shape = image.shape();
  shape[axis] = std::ssize(blends);
  Array result = Array::empty(shape, float32);
  auto* out = result.writable<float>();
  const Index inner = axis == 1 ? shape[2] : 1, line = image.size(axis) * inner;
  for (const float* in = image.data<float>(), *end = in + image.numel(); in != end; in += line) {
    for (const auto& [first, shares] : blends) {
      for (Index i = 0; i < inner; ++i) {
        double sum = 0;
        for (Index tap = 0; tap < std::ssize(shares); ++tap)
          sum += static_cast<double>(shares.data()[tap]) * in[(first + tap) * inner + i];
        *out++ = static_cast<float>(sum / whole_share);
      }
    }
  }
  return result;
}

// Proportions come in steps of a sixth of an octave, so that many pictures share a size and can share a batch.
Shape with_proportions(const Shape& size, const Shape& wanted) {
  const double octaves = std::log2(static_cast<double>(size[1]) / static_cast<double>(size[0]));
  const double stretch = std::exp2(std::clamp(std::round(6 * octaves) / 6, -2.0, 2.0) / 2);
  const double side = std::sqrt(static_cast<double>(wanted.numel()));
  return {std::max<Index>(std::lround(side / stretch), 1), std::max<Index>(std::lround(side * stretch), 1)};
}

// The picture keeps its proportions, and the middle is cut out. Sizes are rounded as timm rounds them.
std::pair<Scaling, Scaling> cropping(const Shape& size, Index height, Index width, const Resizing& how) {
  const auto with_margin = [&](Index side) { return static_cast<Index>(static_cast<double>(side) / how.crop); };
  const auto middle = [&](Index scaled, Index count) {
    const Index spare = scaled - count;
    return Scaling{scaled, how.round_down ? spare / 2 : std::lrint(static_cast<double>(spare) / 2), count};
  };
  const Index tall = with_margin(height), wide = with_margin(width);
  return {middle(std::max(tall, wide * size[0] / size[1]), height),
          middle(std::max(wide, tall * size[1] / size[0]), width)};
}

template <class T>
Array grey_of(const Array& colour) {
  Array grey = Array::empty({1, colour.size(1), colour.size(2)}, colour.dtype());
  const T* in = colour.data<T>();
  T* out = grey.writable<T>();
  for (Index i = 0, n = grey.numel(); i < n; ++i) out[i] = to_sample<T>(luma<double>(in[i], in[n + i], in[2 * n + i]));
  return grey;
}

}  // namespace

Array with_channels(const Array& image, Index channels) {
  if (image.size(0) == channels) return image;
  if (channels == 3) return image.expand({3, -1, -1}).contiguous();
  return image.dtype() == uint8 ? grey_of<std::uint8_t>(image.contiguous()) : grey_of<float>(image.contiguous());
}

std::pair<std::vector<Blend>, std::vector<Blend>> blends_for(const Shape& size, const Shape& wanted,
                                                             const Resizing& how) {
  check(how.crop == 0 || (how.crop >= 0.01 && how.crop <= 1), "the share to crop must be from 0.01 to 1, got ",
        how.crop);
  const Shape made = how.keep_aspect ? with_proportions(size, wanted) : wanted;
  const auto [down, across] = how.crop > 0 ? cropping(size, made[0], made[1], how)
                                           : std::pair(Scaling{made[0], 0, made[0]}, Scaling{made[1], 0, made[1]});
  return {blends_along(size[0], down, how.bicubic), blends_along(size[1], across, how.bicubic)};
}

Array resize_image(const Array& image, Index height, Index width, const Resizing& how) {
  const Shape size = image.shape().without(0);
  Array planes = image.contiguous();
  if (size == Shape{height, width} && how.crop == 0 && !how.keep_aspect) return planes;
  if (image.dtype() != uint8) {
    const auto [down, across] = blends_for(size, {height, width}, how);
    return blended(blended(planes, 2, across), 1, down);
  }
  ByteResizer resize(size, {1, height, width}, how);
  Array result = Array::empty(resize.shape().without(0).with(0, image.size(0)), uint8);
  for (Index c = 0; c < image.size(0); ++c) {
    resize({planes.data<std::uint8_t>() + c * size.numel(), size[1], size[0], PixelFormat::grey, size[1]},
           result.writable<std::uint8_t>() + c * resize.shape().numel());
  }
  return result;
}

}  // namespace tarn::formats
