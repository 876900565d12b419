#include <tarn/autograd/math.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/core/norm.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

// A vector of channels in a shape that broadcasts over x.
Tensor by_channel(const Tensor& vector, const Tensor& x) {
  return vector.reshape(Shape::filled(x.dim() - 2, 1).with(0, x.size(1)));
}

// Its inputs are x, the weight, the bias and the two running moments, which training changes.
struct BatchNorm {
  static constexpr const char* name = "batch_norm";
  BatchNormOptions options;

  Value value(const Inputs& in) const {
    const core::Moments moments = options.training ? core::channel_moments(in[0]) : core::Moments{in[3], in[4]};
    if (options.training && in.optional(3).defined()) {
      const auto count = static_cast<double>(in[0].shape().without(1).numel());
      core::blend_into(in[3], moments.mean, options.momentum, 1);
      core::blend_into(in[4], moments.variance, options.momentum, count / (count - 1));
    }
    const core::Normalizer norm(moments, in.optional(1), in.optional(2), options.eps, options.relu);
    return {norm.apply(in[0]), {}, norm};
  }
  static Reads reads(const Inputs&) { return {{true, true}}; }
  Grads gradient(const Backprop& b) const {
    const auto& norm = std::any_cast<const core::Normalizer&>(b.notes());
    if (grad_enabled()) return by_formula(b, norm);
    const auto grads = norm.backward(b.input(0).array(), b.grad.array(), options.training, b.wants(0));
    return {Tensor(grads.x), Tensor(grads.weight), Tensor(grads.bias)};
  }

  // What the kernels compute, in ops that have gradients of their own.
  Grads by_formula(const Backprop& b, const core::Normalizer& norm) const {
    const Tensor x = b.input(0);
    const Tensor weight = b.input(1);
    const Shape axes = all_but_channels(x.dim());
    const Tensor grad = options.relu ? unary_grad(core::Unary::relu, b.grad, Tensor(norm.apply(x.array()))) : b.grad;
    const Tensor deviation = options.training ? centred(x, axes) : x - by_channel(Tensor(norm.mean()), x);
    const Tensor inverse = options.training ? 1 / sqrt((deviation * deviation).mean(axes, true) + options.eps)
                                            : by_channel(Tensor(norm.inverse_deviation()), x);
    const Tensor normalized = deviation * inverse;
    // The batch's own mean and variance move with x too.
    const Tensor direct =
        options.training ? grad - grad.mean(axes, true) - normalized * (grad * normalized).mean(axes, true) : grad;
    return {direct * (weight.defined() ? inverse * by_channel(weight, x) : inverse), (grad * normalized).sum(axes),
            grad.sum(axes)};
  }
};

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormOptions& options) {
  const char* op = "batch_norm";
  core::check_floating(op, x.dtype());
  check(x.dim() >= 2, op, ": the input must have shape (N, C, ...), got ", x.shape());
  check_vector(op, x, "running mean", running_mean, x.size(1));
  check_vector(op, x, "running variance", running_var, x.size(1));
  check_vector(op, x, "weight", weight, x.size(1));
  check_vector(op, x, "bias", bias, x.size(1));
  check(running_mean.defined() == running_var.defined() && (options.training || running_mean.defined()), op,
        ": needs both running statistics, or neither when training");
  check(options.eps >= 0, op, ": eps must not be negative, got ", options.eps);
  check(options.momentum >= 0 && options.momentum <= 1, op, ": the momentum must lie in [0, 1], got ",
        options.momentum);
  if (x.numel() == 0) {  // There are no moments, and the weights get gradients of 0.
    const Tensor scaled = weight.defined() ? x * by_channel(weight, x) : x.clone();
    return bias.defined() ? scaled + by_channel(bias, x) : scaled;
  }
  check(!options.training || x.numel() > x.size(1), op,
        ": training needs more than one value for each channel, got input ", x.shape());
  return apply(BatchNorm{options}, {x, weight, bias, running_mean, running_var});
}

Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight, const Tensor& bias, double eps) {
  const char* op = "group_norm";
  const OpTimer timer(op);
  core::check_floating(op, x.dtype());
  check(x.dim() >= 2 && groups > 0 && x.size(1) % groups == 0, op,
        ": the input must have shape (N, C, ...) with C a multiple of the ", groups, " groups, got ", x.shape());
  check_vector(op, x, "weight", weight, x.size(1));
  check_vector(op, x, "bias", bias, x.size(1));
  check(eps >= 0, op, ": eps must not be negative, got ", eps);
  Tensor y = x.reshape({x.size(0), groups, x.size(1) / groups, x.shape().sub(2, x.dim()).numel()});
  y = centred(y, {2, 3});
  y = y / sqrt((y * y).mean({2, 3}, true) + eps);
  if (weight.defined()) y = y * weight.reshape({groups, x.size(1) / groups, 1});
  if (bias.defined()) y = y + bias.reshape({groups, x.size(1) / groups, 1});
  return y.reshape(x.shape());
}

}  // namespace tarn
