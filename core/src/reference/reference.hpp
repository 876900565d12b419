// The scalar level: each op as the plain loops of its definition, with sums in float64. The SIMD levels are tested
// against it, and fall back on it for integers and for numbers near the ends of their range.
#pragma once

#include <tarn/core/conv.hpp>
#include <tarn/core/norm.hpp>
#include <tarn/core/pooling.hpp>

#include <functional>

#include "fast/table.hpp"

namespace tarn::core::reference {

template <class T>
void matmul(const Array& a, const Array& b, const Array& c, const kernels::RawEpilogue<T>& epilogue);

/// Which of a convolution's three arrays is computed from the other two.
enum class Solve { output, input_grad, weight_grad };

template <class T>
void convolve(Solve solve, const Array& x, const Array& weight, const Array& y, const Convolution& conv,
              const kernels::RawEpilogue<T>& epilogue = {});

// Batch norm and group norm, with all results by cell. `constants` has rows of the mean, the scale, the shift and
// 1 / deviation, as a Normalizer keeps them.
Moments channel_moments(const Array& x, Index cells, Index width);
Array normalize(const Array& x, const Array& constants, bool relu);
Normalizer::Gradients normalize_backward(const Array& x, const Array& grad, const Array& constants, Index width,
                                         bool relu, bool from_batch);

// Pooling takes dense arrays in `layout`, and fills the result that it is given.

/// The windows of one plane along one axis, if they are not the Geometry's own.
using OwnWindows = std::function<std::vector<Window>(Index plane, std::size_t axis)>;

/// The argmax is int64, if there is one.
void max_pool(const Array& x, const MaxPooled& y, const Geometry& geometry, Layout layout,
              const OwnWindows& own_windows = {});
void max_pool_backward(const Array& grad, const Array& indices, const Array& dx, Layout layout);
/// The indices lie in their plane.
void unpool(const Array& x, const Array& indices, const Array& y, Layout layout);
void unpool_backward(const Array& grad, const Array& indices, const Array& dx, Layout layout);
void avg_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor);
void avg_pool_backward(const Array& grad, const Array& dx, const Geometry& geometry, Layout layout,
                       const Divisor& divisor);

/// With `only_nans`, elements of the result that hold a number are left as they are.
void lp_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor,
             const Power& power, bool only_nans);
void lp_pool_backward(const Array& grad, const Array& x, const Array& y, const Array& dx, const Geometry& geometry,
                      Layout layout, const Divisor& divisor, const Power& power, bool only_nans);

}  // namespace tarn::core::reference
