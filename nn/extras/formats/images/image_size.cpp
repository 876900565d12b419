// Changing a decoded image's channels and size.
#include <cmath>
#include <numeric>

#include "codecs.hpp"

namespace tarn::formats {
namespace {

// Shares are in fixed point with 22 bits, as Pillow's are, so that a model trained in Python sees the same pixels.
constexpr int whole_share = 1 << 22;

// Of the `scaled` pixels that an axis is resized to, `count` are kept from `first` on.
struct Scaling {
  Index scaled, first, count;
};

double triangle(double x) { return std::max(1 - x, 0.0); }

// Keys's cubic, with a = -0.5.
double cubic(double x) { return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0; }

// The input's pixels that make up one of the output.
struct Blend {
  Index first;
  std::vector<int> shares;
};

// The filter is as wide as the shrinking needs.
std::vector<Blend> blends_for(Index length, const Scaling& scaling, bool bicubic) {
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

template <class T>
using Sum = std::conditional_t<std::is_floating_point_v<T>, double, int>;

float pixel_of(double sum) { return static_cast<float>(sum / whole_share); }
std::uint8_t pixel_of(int sum) {
  return static_cast<std::uint8_t>(std::clamp((sum + whole_share / 2) / whole_share, 0, 255));
}

template <class T>
Array resize_across(const Array& x, const std::vector<Blend>& blends) {
  Array y = Array::empty({x.size(0), x.size(1), std::ssize(blends)}, x.dtype());
  T* out = y.writable<T>();
  const Index width = x.size(2);
  for (const T *row = x.data<T>(), *end = row + x.numel(); row != end; row += width) {
    for (const Blend& blend : blends)
      *out++ = pixel_of(std::inner_product(blend.shares.begin(), blend.shares.end(), row + blend.first, Sum<T>(),
                                           std::plus(), std::multiplies<Sum<T>>()));
  }
  return y;
}

template <class T>
Array resize_down(const Array& x, const std::vector<Blend>& blends) {
  const Index width = x.size(2);
  Array y = Array::empty({x.size(0), std::ssize(blends), width}, x.dtype());
  T* out = y.writable<T>();
  std::vector<Sum<T>> sums;
  for (Index channel = 0; channel < x.size(0); ++channel) {
    for (const Blend& blend : blends) {
      sums.assign(static_cast<std::size_t>(width), 0);
      const T* in = x.data<T>() + (channel * x.size(1) + blend.first) * width;
      for (const Sum<T> share : blend.shares) {
        for (Sum<T>& sum : sums) sum += share * *in++;
      }
      out = std::transform(sums.begin(), sums.end(), out, [](Sum<T> sum) { return pixel_of(sum); });
    }
  }
  return y;
}

template <class T>
Array resize(Array image, const Scaling& down, const Scaling& across, bool bicubic) {
  const auto changes = [&](const Scaling& scaling, int axis) {
    return scaling.scaled != image.size(axis) || scaling.count != image.size(axis);
  };
  if (changes(across, 2)) image = resize_across<T>(image, blends_for(image.size(2), across, bicubic));
  if (changes(down, 1)) image = resize_down<T>(image, blends_for(image.size(1), down, bicubic));
  return image;
}

// The picture keeps its proportions, and the middle is cut out. Sizes are rounded as timm rounds them.
std::pair<Scaling, Scaling> cropping(const Array& image, Index height, Index width, const Resizing& how) {
  const auto with_margin = [&](Index size) { return static_cast<Index>(static_cast<double>(size) / how.crop); };
  const auto middle = [&](Index scaled, Index count) {
    const Index spare = scaled - count;
    return Scaling{scaled, how.round_down ? spare / 2 : std::lrint(static_cast<double>(spare) / 2), count};
  };
  const Index tall = with_margin(height), wide = with_margin(width);
  return {middle(std::max(tall, wide * image.size(1) / image.size(2)), height),
          middle(std::max(wide, tall * image.size(2) / image.size(1)), width)};
}

// The luma of ITU-R BT.601.
template <class T>
Array grey_of(const Array& colour) {
  Array grey = Array::empty({1, colour.size(1), colour.size(2)}, colour.dtype());
  const T* in = colour.data<T>();
  T* out = grey.writable<T>();
  for (Index i = 0, n = grey.numel(); i < n; ++i)
    out[i] = to_sample<T>((299.0 * in[i] + 587.0 * in[n + i] + 114.0 * in[2 * n + i]) / 1000);
  return grey;
}

}  // namespace

Array with_channels(const Array& image, Index channels) {
  if (image.size(0) == channels) return image;
  if (channels == 3) return image.expand({3, -1, -1}).contiguous();
  return image.dtype() == uint8 ? grey_of<std::uint8_t>(image.contiguous()) : grey_of<float>(image.contiguous());
}

Array resize_image(const Array& image, Index height, Index width, const Resizing& how) {
  check(how.crop == 0 || (how.crop >= 0.01 && how.crop <= 1), "the share to crop must be from 0.01 to 1, got ",
        how.crop);
  const auto [down, across] = how.crop > 0 ? cropping(image, height, width, how)
                                           : std::pair(Scaling{height, 0, height}, Scaling{width, 0, width});
  return (image.dtype() == uint8 ? resize<std::uint8_t> : resize<float>)(image.contiguous(), down, across, how.bicubic);
}

}  // namespace tarn::formats
