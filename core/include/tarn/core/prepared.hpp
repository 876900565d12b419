// Ops with their plans and packed weights at hand, which run into memory that they are given. They need
// floating arrays without gaps that are not empty.
#pragma once

#include <tarn/core/conv.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/pooling.hpp>

#include <functional>

namespace tarn::core {

/// What is done with a convolution's output, a range at a time while that is still in the cache.
struct Sequel {
  Callback<Index, Index> run;  ///< It takes the elements [begin, end), as they lie in memory.
  Index cost;                  ///< Of one element, as `parallel_for` counts it.
};

/// x, y and the addend are channels-last. The addend, if it is defined, is added just before the epilogue's ReLU.
struct PreparedConvolution {
  /// The sequel may be null. Its ranges together cover y.
  std::function<void(const Array& x, const Array& addend, const Array& y, const Sequel* sequel)> run;
  /// Only some pixels, on the caller's thread. It is empty unless each pixel of y is made of the same one of x.
  std::function<void(const Array& x, const Array& addend, const Array& y, Window pixels)> run_pixels{};
  Index pixel_cost = 0;  ///< Of `run_pixels`, as `parallel_for` counts it.
};
/// It is planned to be shared by so many threads.
PreparedConvolution prepare_convolution(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                        bool has_addend, int threads);

/// x and y have the given layout. These are empty if the kernels cannot take the shape.
using PreparedPooling = std::function<void(const Array& x, const Array& y)>;
PreparedPooling prepare_max_pool(const Geometry& geometry, Layout layout, DType dtype);
PreparedPooling prepare_avg_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor& divisor);

}  // namespace tarn::core
