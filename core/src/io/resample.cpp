// Changing a decoded image's channels and size.
#include <tarn/core/image.hpp>

#include <cmath>
#include <numeric>

namespace tarn::core {
namespace {

// Resamples the middle axis of a dense uint8 (outer, length, inner) array.
Array resample(const Array& x, Index size) {
  const Index length = x.size(1);
  const Index inner = x.size(2);
  if (size == length) return x;
  const double step = static_cast<double>(length) / static_cast<double>(size);
  const double reach = std::max(step, 1.0);
  Array y = Array::empty({x.size(0), size, inner}, uint8);
  auto* out = y.mutable_data<std::uint8_t>();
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
        const std::uint8_t* in = x.data<std::uint8_t>() + (row * length + first) * inner + c;
        Index sum = one / 2;
        for (Index i = 0; i < std::ssize(shares); ++i) sum += Index{shares.data()[i]} * in[i * inner];
        out[(row * size + o) * inner + c] = static_cast<std::uint8_t>(std::min<Index>(sum / one, 255));
      }
    }
  }
  return y;
}

}  // namespace

Array with_channels(const Array& image, Index channels) {
  if (image.size(0) == channels) return image;
  if (channels == 3) return image.expand({3, -1, -1}).contiguous();
  const Array colour = image.contiguous();
  Array grey = Array::empty({1, image.size(1), image.size(2)}, uint8);
  const auto* in = colour.data<std::uint8_t>();
  auto* out = grey.mutable_data<std::uint8_t>();
  for (Index i = 0, n = grey.numel(); i < n; ++i) {  // The luma of ITU-R BT.601.
    out[i] = static_cast<std::uint8_t>((299 * in[i] + 587 * in[n + i] + 114 * in[2 * n + i] + 500) / 1000);
  }
  return grey;
}

Array resize_image(const Array& image, Index height, Index width) {
  const Array narrow = resample(image.contiguous().reshape({-1, image.size(2), 1}), width);
  return resample(narrow.reshape({image.size(0), image.size(1), width}), height);
}

}  // namespace tarn::core
