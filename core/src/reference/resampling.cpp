// Weighted sums along axes, and bilinear samples.
#include <tarn/core/parallel.hpp>

#include <cmath>

#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {

// One of the blocks (inputs, inner) that a pass turns into (outputs, inner). Integers are only copied.
template <class T>
void resample_block(const Resampling::Pass& pass, T fill, const T* x, T* y) {
  const TapList list = pass.taps.list();
  const Index inner = pass.inner;
  for (Index o = 0, outputs = pass.taps.outputs(); o < outputs; ++o, y += inner) {
    const std::span taps(list.taps + list.starts[o], list.taps + list.starts[o + 1]);
    if (taps.empty()) {
      std::fill_n(y, inner, fill);
    } else if constexpr (std::is_floating_point_v<T>) {
      for (Index c = 0; c < inner; ++c) {
        double total = -0.0;  // Adding to this changes nothing, not even a sign.
        for (const Tap& tap : taps) total += x[tap.source * inner + c] * tap.weight;
        y[c] = static_cast<T>(total);
      }
    } else {
      const T* source = x + taps[0].source * inner;
      for (Index c = 0; c < inner; ++c) y[c] = source[c];
    }
  }
}

// A channels-last array, seen in the order in which it lies.
Array as_pixels(const Array& images) { return images.permute({0, 2, 3, 1}); }

// Calls body(output, pixel, point, the pixel's share by column and by row, and the slopes of those two) for each
// channel of each of the four pixels around each point, if it lies in the image. The first two are places in memory.
template <class Body>
void for_each_corner(const Array& images, const Array& points, Body body) {
  const Index channels = images.size(1), height = images.size(2), width = images.size(3);
  const Doubles places(points);
  for (Index point = 0; point < points.numel() / 2; ++point) {
    const Index sample = point / (points.size(1) * points.size(2));
    const double across = places[2 * point], down = places[2 * point + 1];
    for (const double row : {std::floor(down), std::floor(down) + 1}) {
      for (const double column : {std::floor(across), std::floor(across) + 1}) {
        if (!(row >= 0 && row < static_cast<double>(height) && column >= 0 && column < static_cast<double>(width)))
          continue;
        const Index pixel = (sample * height + static_cast<Index>(row)) * width + static_cast<Index>(column);
        const std::array shares{1 - std::abs(across - column), 1 - std::abs(down - row)};
        const std::array slopes{column > across ? 1.0 : -1.0, row > down ? 1.0 : -1.0};
        for (Index c = 0; c < channels; ++c) body(point * channels + c, pixel * channels + c, point, shares, slopes);
      }
    }
  }
}

}  // namespace

void resample(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y) {
  Array source = x;
  for (const Resampling::Pass& pass : passes) {
    const Index before = pass.taps.inputs() * pass.inner, after = pass.taps.outputs() * pass.inner;
    const Index blocks = source.numel() / before;
    const Array target = &pass == &passes.back() ? y : Array::empty({blocks, after}, x.dtype());
    dispatch(x.dtype(), [&]<class T>() {
      const T fill = *Array::full({}, pass.taps.list().fill, x.dtype()).data<T>();
      parallel_for(blocks, after, [&, in = source.data<T>(), out = target.writable<T>()](Index block, Index end) {
        for (; block < end; ++block) resample_block(pass, fill, in + block * before, out + block * after);
      });
    });
    source = target;
  }
}

void sample_points(const Array& images, const Array& points, const Array& y) {
  const Doubles pixels(as_pixels(images)), places(points);
  const Array sums = Array::full(as_pixels(y).shape(), 0, float64);
  auto* out = sums.writable<double>();
  for_each_corner(images, points, [&](Index o, Index i, Index, auto shares, auto) {
    if (shares[0] * shares[1] != 0)
      out[o] += pixels[i] * shares[0] * shares[1];  // An infinite pixel then adds nothing.
  });
  for (Index point = 0, channels = y.size(1); point < points.numel() / 2; ++point) {
    if (std::isunordered(places[2 * point], places[2 * point + 1])) std::fill_n(out + point * channels, channels, NAN);
  }
  as_pixels(y).copy_from(sums);
}

void sample_points_grad(const Array& images, const Array& points, const Array& grad, const Array& images_grad,
                        const Array& points_grad) {
  const Doubles pixels(as_pixels(images)), grads(as_pixels(grad));
  const Array by_pixel = Array::full(as_pixels(images).shape(), 0, float64);
  const Array by_point = Array::full(points.shape(), 0, float64);
  auto *pixel_sums = by_pixel.writable<double>(), *point_sums = by_point.writable<double>();
  for_each_corner(images, points, [&](Index o, Index i, Index point, auto shares, auto slopes) {
    pixel_sums[i] += grads[o] * shares[0] * shares[1];
    point_sums[2 * point] += grads[o] * pixels[i] * slopes[0] * shares[1];
    point_sums[2 * point + 1] += grads[o] * pixels[i] * shares[0] * slopes[1];
  });
  if (images_grad.defined()) as_pixels(images_grad).copy_from(by_pixel);
  points_grad.copy_from(by_point);
}

}  // namespace tarn::core::reference
