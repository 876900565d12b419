#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// A dense (N, C, spatial...) array in either layout, seen as N * C planes of pixels.
template <class T>
struct Planes {
  /// An undefined array gives null planes. T need not be the array's dtype, only as wide.
  Planes(const Array& array, Layout layout) {
    if (!array.defined()) return;
    if constexpr (std::is_const_v<T>) {
      data = static_cast<T*>(array.bytes());
    } else {
      data = static_cast<T*>(array.writable_bytes());
    }
    channels = array.shape()[1];
    pixels = array.shape().sub(2, array.rank()).numel();
    pixel_step = layout == Layout::planar ? 1 : channels;
  }

  /// Pixel `i` of plane number n * C + c.
  T& operator()(Index plane, Index i) const { return data[start(plane) + i * pixel_step]; }
  Index start(Index plane) const {
    return pixel_step == 1 ? plane * pixels : plane / channels * channels * pixels + plane % channels;
  }

  T* data = nullptr;
  Index channels = 0, pixels = 0, pixel_step = 1;
};

}  // namespace tarn::core
