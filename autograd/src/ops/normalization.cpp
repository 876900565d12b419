#include <tarn/autograd/create.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/autograd/ops/norms.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/norm.hpp>

#include "node.hpp"

namespace tarn {

using namespace ops;

namespace {

Tensor channel_norm(const ChannelNorm& norm, const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                    const Tensor& weight, const Tensor& bias) {
  const char* op = norm.name;
  const BatchNormOptions& options = norm.options;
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
  if (x.numel() > 0) return apply(norm, {x, weight, bias, running_mean, running_var});
  // There are no moments, and the weights get gradients of 0.
  const Tensor scaled = weight.defined() ? x * by_channel(weight, x) : x.clone();
  return bias.defined() ? scaled + by_channel(bias, x) : scaled;
}

}  // namespace

Tensor ops::standardized(const Tensor& x, const Axes& axes, double eps) {
  const Tensor deviation = centred(x, axes);
  return deviation / sqrt((deviation * deviation).mean(axes, true) + eps);
}

core::Normalizer ChannelNorm::normalizer(const Inputs& in) const {
  const core::Moments moments = options.training ? core::channel_moments(in[0], groups) : core::Moments{in[3], in[4]};
  if (options.training && in.optional(3).defined()) {
    // Only instance norm has both groups and running moments, and its groups are the channels.
    const auto over_samples = [&](const Array& moment) {
      return groups == 0 ? moment : Tensor(moment).reshape({-1, groups}).mean(0).array();
    };
    const auto count = static_cast<double>(in[0].numel()) / static_cast<double>(moments.mean.numel());
    core::blend_into(in[3], over_samples(moments.mean), options.momentum, 1);
    core::blend_into(in[4], over_samples(moments.variance), options.momentum, count / (count - 1));
  }
  return {moments, in.optional(1), in.optional(2), options.eps, options.relu};
}

Value ChannelNorm::value(const Inputs& in) const {
  const core::Normalizer norm = normalizer(in);
  return {norm.apply(in[0]), {}, norm};
}

Grads ChannelNorm::gradient(const Backprop& b) const {
  return gradient_from(b, std::any_cast<const core::Normalizer&>(b.notes()), b.grad);
}

Grads ChannelNorm::gradient_from(const Backprop& b, const core::Normalizer& norm, const Tensor& output_grad) const {
  const Array x = b.input(0).array();
  const core::Normalizer::Backward how{
      .from_batch = options.training, .wants_x = b.wants(0), .grad_is_spare = Node::owns_data(output_grad)};
  if (!b.creates_graph()) return as_tensors(norm.backward(x, output_grad.array(), how));
  const Tensor grad = options.relu ? unary_grad(core::Unary::relu, output_grad, Tensor(norm.apply(x))) : output_grad;
  return b.through([&](const Grads& in) { return in_ops(in, norm); }, grad);
}

Tensor ChannelNorm::in_ops(const Grads& in, const core::Normalizer& norm) const {
  const Tensor& x = in[0];
  Tensor y = groups > 0 ? standardized(x.reshape({x.size(0), groups, -1}), 2, options.eps).reshape(x.shape())
             : options.training
                 ? standardized(x, all_but_channels(x.dim()), options.eps)
                 : (x - by_channel(Tensor(norm.mean()), x)) * by_channel(Tensor(norm.inverse_deviation()), x);
  if (in[1].defined()) y = y * by_channel(in[1], x);
  return in[2].defined() ? y + by_channel(in[2], x) : y;
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormOptions& options) {
  check(!options.training || x.dim() < 2 || x.numel() == 0 || x.numel() > x.size(1),
        "batch_norm: training needs more than one value for each channel, got input ", x.shape());
  return channel_norm({"batch_norm", options}, x, running_mean, running_var, weight, bias);
}

Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight, const Tensor& bias, double eps) {
  check(x.dim() >= 2 && groups > 0 && x.size(1) % groups == 0,
        "group_norm: the input must have shape (N, C, ...) with C a multiple of the ", groups, " groups, got ",
        x.shape());
  return channel_norm({"group_norm", {.training = true, .eps = eps}, groups}, x, {}, {}, weight, bias);
}

Tensor instance_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                     const Tensor& bias, const InstanceNormOptions& o) {
  check(x.dim() > 2 && (!o.use_input_stats || x.shape().sub(2, x.dim()).numel() != 1),
        "instance_norm: the input must have shape (N, C, spatial...) with more than one pixel, got ", x.shape());
  const ChannelNorm norm{"instance_norm", {o.use_input_stats, o.momentum, o.eps}, o.use_input_stats ? x.size(1) : 0};
  return channel_norm(norm, x, running_mean, running_var, weight, bias);
}

Tensor layer_norm(const Tensor& x, const Size& normalized_shape, const Tensor& weight, const Tensor& bias, double eps) {
  const char* op = "layer_norm";
  const Shape& sizes = normalized_shape.values;
  const int first = x.dim() - sizes.size();
  core::check_floating(op, x.dtype());
  check(!sizes.empty() && first >= 0 && x.shape().sub(first, x.dim()) == sizes, op, ": the input's shape must end in ",
        sizes, ", got ", x.shape());
  check(eps >= 0, op, ": eps must not be negative, got ", eps);
  // The normalised axes become one, in the order in which they lie in memory, so that nothing need be copied.
  Shape order = core::order_of(Layout::planar, first);
  for (const Index axis : x.outline().memory_order()) {
    if (axis >= first) order.push_back(axis);
  }
  const auto as_line = [&](const char* name, const Tensor& values, double otherwise) {
    if (!values.defined()) return full({sizes.numel()}, otherwise, x.dtype());
    check_same_dtype(op, x, name, values);
    check(values.shape() == sizes, op, ": the ", name, " must have shape ", sizes, ", got ", values.shape());
    Shape own = order.sub(first, x.dim());
    for (Index& axis : own) axis -= first;
    return sizes.size() == 1 ? values : values.permute(own).flatten();
  };
  const Tensor scale = as_line("weight", weight, 1);
  const Tensor shift = as_line("bias", bias, 0);
  if (sizes.size() == 1) return apply(LayerNorm{eps}, {x, scale, shift});
  const Tensor turned = x.permute(order);
  return apply(LayerNorm{eps}, {turned.flatten(first), scale, shift}).reshape(turned.shape()).permute(undoing(order));
}

}  // namespace tarn
