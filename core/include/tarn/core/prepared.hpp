// Ops with their plans and packed weights at hand, which run into memory that they are given. They need
// floating arrays without gaps that are not empty.
#pragma once

#include <tarn/core/conv.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/pooling.hpp>

#include <functional>

namespace tarn::core {

/// Takes the elements [begin, end) of an array, as they lie in memory.
using RangeCallback = Callback<Index, Index>;

/// x, y and the addend are channels-last. The addend, if it is defined, is added just before the epilogue's ReLU.
/// `on_written`, unless it is null, gets ranges that together cover y, each while it is still in the cache.
using PreparedConvolution =
    std::function<void(const Array& x, const Array& addend, const Array& y, const RangeCallback* on_written)>;
/// It is planned to be shared by so many threads.
PreparedConvolution prepare_convolution(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                        bool has_addend, int threads);

/// x and y have the given layout. These are empty if the kernels cannot take the shape.
using PreparedPooling = std::function<void(const Array& x, const Array& y)>;
PreparedPooling prepare_max_pool(const Geometry& geometry, Layout layout, DType dtype);
PreparedPooling prepare_avg_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor& divisor);

}  // namespace tarn::core
