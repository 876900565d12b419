// The scalar level: each op as the plain loops of its definition, with sums in float64. The SIMD levels are tested
// against it, and fall back on it for integers and for numbers near the ends of their range.
#pragma once

#include <tarn/core/conv.hpp>
#include <tarn/core/pooling.hpp>

#include <functional>

#include "../kernels/kernels.hpp"

namespace tarn::core::reference {

template <class T>
void matmul(const Array& a, const Array& b, const Array& c, const kernels::Finish<T>& finish);

/// Which of a convolution's three arrays is computed from the other two.
enum class Solve { output, input_grad, weight_grad };

template <class T>
void convolve(Solve solve, const Array& x, const Array& weight, const Array& y, const Convolution& conv,
              const kernels::Finish<T>& finish = {});

// Pooling takes dense arrays in `layout`, and fills the result that it is given.

/// The windows of one plane along one axis, if they are not the Geometry's own.
using OwnWindows = std::function<std::vector<Window>(Index plane, std::size_t axis)>;

/// With `power`, which is infinite, the winner has the greatest or least |x|. Winners are int64 or undefined.
void max_pool(const Array& x, const Maxima& y, const Geometry& geometry, Layout layout, const Power* power = nullptr,
              const OwnWindows& own_windows = {});
void avg_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor);
void avg_pool_backward(const Array& grad, const Array& dx, const Geometry& geometry, Layout layout,
                       const Divisor& divisor);

/// With `only_nans`, elements of the result that hold a number are left as they are.
void lp_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor,
             const Power& power, bool only_nans);
void lp_pool_backward(const Array& grad, const Array& x, const Array& y, const Array& dx, const Geometry& geometry,
                      Layout layout, const Divisor& divisor, const Power& power, bool only_nans);

}  // namespace tarn::core::reference
