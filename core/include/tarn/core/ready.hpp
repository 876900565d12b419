// Ops with their plans and packed weights at hand, which run into memory that they are given. They need
// floating arrays without gaps that are not empty.
#pragma once

#include <tarn/core/conv.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/pooling.hpp>

#include <functional>

namespace tarn::core {

/// Called on ranges that together cover an output, each soon after it is written.
using Finish = Callback<Index, Index>;

/// x, y and the addend are channels-last. The addend, if it is defined, is added just before the epilogue's ReLU.
/// `finish` may be null.
using ReadyConvolution = std::function<void(const Array& x, const Array& addend, const Array& y, const Finish* finish)>;
/// It is planned to be shared by so many threads.
ReadyConvolution ready_convolution(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                   bool has_addend, int threads);

/// x and y have the given layout. These are empty if the kernels cannot take the shape.
using ReadyPooling = std::function<void(const Array& x, const Array& y)>;
ReadyPooling ready_max_pool(const Geometry& geometry, Layout layout, DType dtype);
ReadyPooling ready_avg_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor& divisor);

}  // namespace tarn::core
