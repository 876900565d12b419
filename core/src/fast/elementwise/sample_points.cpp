#include <tarn/core/parallel.hpp>
#include <tarn/core/resample.hpp>

#include "fast/table.hpp"

namespace tarn::core {
namespace {

template <class T>
kernels::Samples<T> samples_of(const Array& images, const Array& points, Index n, Index first, Index count) {
  const Shape& shape = images.shape();
  return {images.data<T>() + n * (images.numel() / shape[0]),
          shape[2],
          shape[3],
          shape[1],
          points.data<T>() + 2 * first,
          count};
}

}  // namespace

Array sample_points(const Array& images, const Array& points) {
  const Array pixels = images.in_layout(Layout::channels_last);
  const Array pairs = points.contiguous();
  const Index channels = images.size(1);
  const Index each = points.size(1) * points.size(2);
  const Array y =
      Array::empty({images.size(0), channels, points.size(1), points.size(2)}, images.dtype(), Layout::channels_last);
  dispatch_floating(y.dtype(), [&]<class T>() {
    parallel_for(images.size(0) * each, 16 + channels, [&, out = y.writable<T>()](Index begin, Index end) {
      for (Index count = 0; begin < end; begin += count) {
        count = std::min(end - begin, each - begin % each);
        kernels::table<T>().sample(samples_of<T>(pixels, pairs, begin / each, begin, count), out + begin * channels);
      }
    });
  });
  return y.in_layout(images.nearest_layout());
}

std::array<Array, 2> sample_points_grad(const Array& images, const Array& points, const Array& grad,
                                        bool wants_images) {
  const Array pixels = images.in_layout(Layout::channels_last);
  const Array pairs = points.contiguous();
  const Array grads = grad.in_layout(Layout::channels_last);
  const Index each = points.size(1) * points.size(2);
  const Index image_size = images.shape().without(0).numel();
  const Array image_grad = wants_images ? Array::empty(images.shape(), grad.dtype(), Layout::channels_last) : Array();
  const Array points_grad = Array::empty(points.shape(), grad.dtype());
  dispatch_floating(grad.dtype(), [&]<class T>() {
    T* to_images = wants_images ? image_grad.writable<T>() : nullptr;
    parallel_for(
        images.size(0), each * (16 + images.size(1)), [&, to_points = points_grad.writable<T>()](Index n, Index end) {
          for (; n < end; ++n) {
            T* own = wants_images ? to_images + n * image_size : nullptr;
            if (wants_images) std::fill_n(own, image_size, T(0));
            kernels::table<T>().sample_grad(samples_of<T>(pixels, pairs, n, n * each, each),
                                            grads.data<T>() + n * each * images.size(1), own, to_points + 2 * n * each);
          }
        });
  });
  return {wants_images ? image_grad.in_layout(images.nearest_layout()) : image_grad, points_grad};
}

}  // namespace tarn::core
