// Each op as the plain loops, or the xtensor expression, of its definition, worked out in float64. This is the scalar
// level. It shares no code with fast/, which the tests hold to it. The SIMD levels fall back on it for integers, and
// for numbers near the ends of their range.
//
// A function that returns nothing fills the result that it is given, which is not empty unless it is of pooling.
#pragma once

#include <tarn/core/conv.hpp>
#include <tarn/core/expression.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/norm.hpp>
#include <tarn/core/pooling.hpp>
#include <tarn/core/reduce.hpp>
#include <tarn/core/resample.hpp>
#include <tarn/core/update.hpp>

#include <span>

#include "array/fractional_windows.hpp"

namespace tarn::core::reference {

/// An array's values in float64 and in row-major order.
class Doubles {
 public:
  explicit Doubles(const Array& x) : array_(x.to(float64).contiguous()), data_(array_.data<double>()) {}
  double operator[](Index i) const { return data_[i]; }

 private:
  Array array_;
  const double* data_;
};

// formulas.cpp

/// The operands broadcast to the result, and have its dtype.
void map(const Formula& formula, const Operands& operands, const Array& result);
/// All arrays are contiguous.
void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity);
void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square);

// expressions.cpp

void evaluate(const Expression& expression, DType dtype, std::span<const Array> inputs, std::span<const Array> outputs);

// reductions.cpp

/// Over the axes that have size 1 in `kept`. The result is float64 or int64.
Array reduce_to(Reduce op, const Array& x, const Shape& kept);
void cumsum(const Array& x, int axis, bool from_end, const Array& y);
void rank(const Array& x, int axis, const Ranking& ranking, const Array& positions);

// norms.cpp

void softmax(const Array& x, int axis, bool log, const Array& y);
void softmax_grad(const Array& y, const Array& grad, int axis, bool log, const Array& dx);
void layer_norm(const Array& x, int axis, const Array& weight, const Array& bias, double eps, const Array& y);
/// It returns the gradients of the weight and the bias.
std::array<Array, 2> layer_norm_grad(const Array& x, const Array& grad, int axis, const Array& weight, double eps,
                                     const Array& dx);
/// Batch norm and group norm. The gradients of the weight and the bias are by cell.
Moments channel_moments(const Array& x, Index cells, Index width);
Array normalize(const NormConstants& norm, const Array& x);
Normalizer::Gradients normalize_backward(const NormConstants& norm, const Array& x, const Array& grad, bool from_batch);

// products.cpp

void matmul(const Array& a, const Array& b, const Epilogue& epilogue, const Array& c);
void convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue, const Array& y);
void convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& dx);
void convolve_weight_grad(const Array& grad, const Array& x, const Convolution& conv, const Array& dw);

// resampling.cpp

/// x and y lie without gaps, in the orders that the passes were made for.
void resample(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y);
/// The points and their gradient are contiguous, and the other arrays channels-last. `images_grad` may be undefined.
void sample_points(const Array& images, const Array& points, const Array& y);
void sample_points_grad(const Array& images, const Array& points, const Array& grad, const Array& images_grad,
                        const Array& points_grad);

// pooling.cpp, whose arrays lie without gaps in `layout`.

/// The argmax is int64, if there is one.
void max_pool(const Array& x, const MaxPooled& y, const Geometry& geometry, Layout layout);
void fractional_max_pool(const Array& x, const MaxPooled& y, const FractionalWindows& windows, Layout layout);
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
