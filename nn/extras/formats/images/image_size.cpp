// Changing a decoded image's channels and size.
#include <cmath>
#include <numeric>

#include "codecs.hpp"

namespace tarn::formats {
namespace {

// Resamples the middle axis of a dense (outer, length, inner) array.
template <class T>
Array resample(const Array& x, Index size) {
  const Index length = x.size(1);
  const Index inner = x.size(2);
  if (size == length) return x;
  const double step = static_cast<double>(length) / static_cast<double>(size);
  const double reach = std::max(step, 1.0);
  Array y = Array::empty({x.size(0), size, inner}, x.dtype());
  T* out = y.writable<T>();
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, Index>;
  // Sums are in fixed point with 22 bits, as Pillow's are, so that a model trained in Python sees the same pixels.
  constexpr int one = 1 << 22;
  std::vector<double> weights;
  std::vector<int> shares;
  for (Index o = 0; o < size; ++o) {
    const double centre = (static_cast<double>(o) + 0.5) * step;
    const Index first = std::max<Index>(std::lround(centre - reach), 0);
    weights.clear();
    for (Index i = first; i < std::min<Index>(std::lround(centre + reach), length); ++i) {
      weights.push_back(std::max(1 - std::abs(static_cast<double>(i) + 0.5 - centre) / reach, 0.0));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    shares.clear();
    for (const double weight : weights) shares.push_back(static_cast<int>(std::lround(weight / total * one)));
    for (Index row = 0; row < x.size(0); ++row) {
      for (Index c = 0; c < inner; ++c) {
        const T* in = x.data<T>() + (row * length + first) * inner + c;
        Sum sum = 0;
        for (Index i = 0; i < std::ssize(shares); ++i) sum += static_cast<Sum>(shares.data()[i]) * in[i * inner];
        out[(row * size + o) * inner + c] = to_sample<T>(static_cast<double>(sum) / one);
      }
    }
  }
  return y;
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

Array resize_image(const Array& image, Index height, Index width) {
  const auto along_middle = image.dtype() == uint8 ? resample<std::uint8_t> : resample<float>;
  const Array narrow = along_middle(image.contiguous().reshape({-1, image.size(2), 1}), width);
  return along_middle(narrow.reshape({image.size(0), image.size(1), width}), height);
}

}  // namespace tarn::formats
