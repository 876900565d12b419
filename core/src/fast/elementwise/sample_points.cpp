#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {
namespace {

template <class T>
kernels::Samples<T> samples_of(const Array& images, const Array& points, Index n, Index first, Index count) {
  const Index channels = images.shape()[1], height = images.shape()[2], width = images.shape()[3];
  return {
      images.data<T>() + n * height * width * channels, height, width, channels, points.data<T>() + 2 * first, count};
}

}  // namespace

void sample_points(const Array& images, const Array& points, const Array& y) {
  const Index channels = images.size(1);
  const Index each = points.size(1) * points.size(2);
  dispatch_floating(y.dtype(), [&]<class T>() {
    parallel_for(images.size(0) * each, 16 + channels, [&, out = y.writable<T>()](Index begin, Index end) {
      for (Index count = 0; begin < end; begin += count) {
        count = std::min(end - begin, each - begin % each);
        kernels::table<T>().sample(samples_of<T>(images, points, begin / each, begin, count), out + begin * channels);
      }
    });
  });
}

void sample_points_grad(const Array& images, const Array& points, const Array& grad, const Array& images_grad,
                        const Array& points_grad) {
  const Index channels = images.size(1);
  const Index each = points.size(1) * points.size(2);
  const Index image_size = images.shape().without(0).numel();
  dispatch_floating(grad.dtype(), [&]<class T>() {
    parallel_for(
        images.size(0), each * (16 + channels), [&, to_points = points_grad.writable<T>()](Index n, Index end) {
          for (; n < end; ++n) {
            T* own = images_grad.defined() ? images_grad.writable<T>() + n * image_size : nullptr;
            if (own != nullptr) std::fill_n(own, image_size, T(0));
            kernels::table<T>().sample_grad(samples_of<T>(images, points, n, n * each, each),
                                            grad.data<T>() + n * each * channels, own, to_points + 2 * n * each);
          }
        });
  });
}

}  // namespace tarn::core::fast
