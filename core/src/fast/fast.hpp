// The quick way to compute each op. ops/ has checked the arguments, and calls these only if `has_simd()`. Each gives
// what its twin of the same name in reference/ gives, but for rounding, and the same bits on any number of threads.
//
// The folders here cut the work into pieces that fit the cache, and share those out among the threads. The loops over
// vectors are in their kernels/, and are reached through table.hpp.
#pragma once

#include <tarn/core/lines.hpp>
#include <tarn/core/loop_nest.hpp>
#include <tarn/core/norm.hpp>
#include <tarn/core/prepared.hpp>
#include <tarn/core/reduce.hpp>
#include <tarn/core/resample.hpp>
#include <tarn/core/step_loop.hpp>
#include <tarn/core/update.hpp>

#include "array/broadcast.hpp"
#include "array/fractional_windows.hpp"

namespace tarn::core {

/// False at the scalar level, where reference/ does all the work.
bool has_simd();

namespace fast {

// elementwise/

void map(const Formula& formula, Operands& operands, const Broadcast& broadcast, const Array& result);
/// Reduces a formula of the operands, or without one the first operand itself, to the shape `kept`.
Array reduce_to(Reduce op, const Formula* formula, Operands& operands, const Broadcast& broadcast, const Shape& kept);
/// The twins of these two are in array/copy.cpp. `walk` goes through the two arrays, which have one floating dtype.
/// Returns false if no kernel suits their strides.
bool copy(Walk walk, const Array& target, const Array& source);
/// For a floating array without gaps.
void fill(const Array& target, double value);
void resample(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y);
void sample_points(const Array& images, const Array& points, const Array& y);
void sample_points_grad(const Array& images, const Array& points, const Array& grad, const Array& images_grad,
                        const Array& points_grad);
void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity);
void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square);

// nest/. These are for LoopNest, which has the outlines of the inputs and outputs.

std::shared_ptr<const NestPlan> plan_nest(const Expression& expression, const std::vector<Array>& inputs,
                                          const std::vector<Array>& outputs, DType dtype, Index granule);
void run_nest(const NestPlan& plan, std::span<const Array> inputs, std::span<const Array> outputs);
void run_nest_range(const NestPlan& plan, std::span<const Array> inputs, const Array& output, Index begin, Index end);

// norm/

void softmax(const Array& x, int axis, bool log, const Array& y);
void softmax_grad(const Array& y, const Array& grad, int axis, bool log, const Array& dx);
void layer_norm(const Array& x, int axis, const Array& weight, const Array& bias, double eps, const Array& y);
std::array<Array, 2> layer_norm_grad(const Array& x, const Array& grad, int axis, const Array& weight, double eps,
                                     const Array& dx);
void cumsum(const Array& x, int axis, bool from_end, const Array& y);
void rank(const Array& x, int axis, const Ranking& ranking, const Array& positions);

Moments channel_moments(const Array& x, Index cells, Index width);
/// These take the further arguments of Normalizer's functions, and give results in either layout.
Array normalize(const NormConstants& norm, const Array& x, const NormTail& tail);
/// Some of all the pixels of a channels-last x, after a prologue, on the caller's thread. T is float or double.
template <class T>
void normalize_pixels(const Prologue& prologue, const T* x, Index all, Index channels, Window pixels, T* target);
Normalizer::Gradients normalize_backward(const NormConstants& norm, const Array& x, const Array& grad,
                                         const Normalizer::Backward& how);
Normalizer::Gradients normalize_backward_from_few(const NormConstants& norm, const Array& x, const Array& grad,
                                                  bool from_batch, const Array& few_x, const Array& few_grads);

// product/ and conv/. A pass of a convolution returns the name of the method that it took.

void matmul(const Array& a, const Array& b, const Epilogue& epilogue, const Array& c);
/// The twin of this one is in ops/step_loop.cpp.
void run_steps(const std::vector<StepLoop::Statement>& body, bool reverse);
std::string_view convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                          const Prologue& prologue, const Array& y);
std::string_view convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, bool adds,
                                     const Array& dx);
std::string_view convolve_weight_grad(const Array& grad, const Array& x, const Convolution& conv,
                                      const Prologue& prologue, const Array& dw);
PreparedConvolution prepare_conv(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                 bool has_addend, int threads);

// pool/

/// The others need this: a SIMD level, floats, and an input that is neither empty nor too large for a lane's positions.
bool can_pool(DType dtype, const Geometry& geometry, Layout layout);
void max_pool(const Array& x, const MaxPooled& y, const Geometry& geometry, Layout layout);
void fractional_max_pool(const Array& x, const MaxPooled& y, const FractionalWindows& windows, Layout layout);
void max_pool_backward(const Array& grad, const Argmax& argmax, const Array& dx, const Geometry& geometry,
                       Layout layout);
void avg_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor);
void avg_pool_backward(const Array& grad, const Array& dx, const Geometry& geometry, Layout layout,
                       const Divisor& divisor);
/// These two leave NaN where a power would overflow or underflow, and return whether they left none.
bool lp_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor,
             const Power& power);
bool lp_pool_backward(const Array& grad, const Array& x, const Array& y, const Array& dx, const Geometry& geometry,
                      Layout layout, const Divisor& divisor, const Power& power);
void infinite_lp_pool(const Array& x, const MaxPooled& y, const Geometry& geometry, Layout layout, const Power& power);
/// Returns whether all indices lay in their plane.
bool unpool(const Array& x, const Array& indices, Unpooled& y, const Geometry& geometry, Layout layout);
void unpool_backward(const Array& grad, const Array& indices, const Array& dx, Layout layout, bool distinct);
/// Average pooling if there is a divisor, and else max pooling.
PreparedPooling prepare_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor* divisor);

}  // namespace fast
}  // namespace tarn::core
