#include <tarn/autograd/math.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/core/norm.hpp>

#include "op.hpp"

namespace tarn {

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormOptions& options) {
  const char* op = "batch_norm";
  const OpTimer timer(op);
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
    const Shape by_channel = Shape::filled(x.dim() - 2, 1).with(0, x.size(1));
    const Tensor scaled = weight.defined() ? x * weight.reshape(by_channel) : x.clone();
    return bias.defined() ? scaled + bias.reshape(by_channel) : scaled;
  }

  const auto count = static_cast<double>(x.shape().without(1).numel());
  check(!options.training || count > 1, op, ": training needs more than one value for each channel, got input ",
        x.shape());
  const core::Moments moments =
      options.training ? core::channel_moments(x.array()) : core::Moments{running_mean.array(), running_var.array()};
  if (options.training && running_mean.defined()) {
    core::blend_into(running_mean.array(), moments.mean, options.momentum, 1);
    core::blend_into(running_var.array(), moments.variance, options.momentum, count / (count - 1));
  }
  const core::Normalizer norm(moments, array_or_none(weight), array_or_none(bias), options.eps, options.relu);
  return record(op, {x, weight, bias}, Tensor(norm.apply(x.array())), {x, weight},
                [x, norm, training = options.training](const Tensor& grad) {
                  const auto grads = norm.backward(x.array(), grad.array(), training, x.requires_grad());
                  return Grads{Tensor(grads.x), Tensor(grads.weight), Tensor(grads.bias)};
                });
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
