#include "fused_ops.hpp"

#include "node.hpp"

namespace tarn::graph {
namespace {

core::Unary row_of(const core::Formula& unary) { return static_cast<core::Unary>(unary.row); }

Array array_of(const Tensor& tensor) { return tensor.defined() ? tensor.array() : Array(); }

struct PooledNorm {
  core::Normalizer normalizer;
  core::Argmax argmax;
  Array maxima;  // Of x, if that was what was pooled.
};

}  // namespace

Value NormWithTail::value(const Inputs& in) const {
  const core::Normalizer normalizer = norm.normalizer(in);
  return {normalizer.apply(in[0], {in.optional(addend), activation}), {}, normalizer};
}

Reads NormWithTail::reads(const Outlines&) const {
  Reads kept{.output = activation && core::gradient_uses(row_of(*activation)) == core::Uses::y};
  kept.inputs[x] = kept.inputs[weight] = true;
  // An activation whose gradient is written in its input needs that worked out again.
  kept.inputs[bias] = kept.inputs[addend] = activation && !kept.output;
  return kept;
}

Grads NormWithTail::gradient(const Backprop& b) const {
  const auto& normalizer = std::any_cast<const core::Normalizer&>(b.notes());
  if (b.creates_graph()) return gradient_in_ops(b, normalizer);
  const core::Normalizer::Backward how{.from_batch = norm.options.training,
                                       .wants_x = b.wants(x),
                                       .wants_addend = b.wants(addend),
                                       .grad_is_spare = Node::owns_data(b.grad),
                                       .tail = {array_of(b.input(addend)), activation},
                                       .y = array_of(b.output())};
  const core::Normalizer::Gradients found = normalizer.backward(b.input(x).array(), b.grad.array(), how);
  Grads grads = ChannelNorm::as_tensors(found);
  grads.resize(addend);
  grads.emplace_back(found.addend);
  return grads;
}

Grads NormWithTail::gradient_in_ops(const Backprop& b, const core::Normalizer& normalizer) const {
  const auto normalized = [&](const Grads& in) { return norm.in_ops(in, normalizer); };
  const auto sum = [&] {
    const Tensor y = normalized({b.input(x), b.input(weight), b.input(bias)});
    return b.input(addend).defined() ? y + b.input(addend) : y;
  };
  Tensor sum_grad = b.grad;
  if (activation) {
    const Tensor used = b.output().defined() ? b.output() : sum();
    sum_grad = unary_grad(row_of(*activation), b.grad, used, activation->a, activation->b);
  }
  Grads grads = b.through(normalized, sum_grad);
  grads[addend] = sum_grad;
  return grads;
}

Value NormAndPool::value(const Inputs& in) const {
  const core::Normalizer normalizer = norm.normalizer(in);
  const bool pools_first = normalizer.is_increasing();
  const auto [maxima, argmax] =
      core::max_pool(pools_first ? in[0] : normalizer.apply(in[0]), pool.on(in[0]), pool.track);
  return {pools_first ? normalizer.apply(maxima) : maxima,
          {},
          PooledNorm{normalizer, argmax, pools_first ? maxima : Array()}};
}

Grads NormAndPool::gradient(const Backprop& b) const {
  const auto& [normalizer, argmax, maxima] = std::any_cast<const PooledNorm&>(b.notes());
  const Tensor spread = apply(ToArgmax{pool, argmax}, {b.grad});
  if (b.creates_graph() || !maxima.defined()) return norm.gradient_from(b, normalizer, spread);
  return ChannelNorm::as_tensors(
      normalizer.backward_from_few(b.input(0).array(), spread.array(), norm.options.training, maxima, b.grad.array()));
}

Value ReluAndPool::value(const Inputs& in) const {
  const core::MaxPooled pooled = core::max_pool(in[0], pool.on(in[0]), pool.track);
  return {core::unary(core::Unary::relu, pooled.values), {}, pooled};
}

Grads ReluAndPool::gradient(const Backprop& b) const {
  const auto& [maxima, argmax] = std::any_cast<const core::MaxPooled&>(b.notes());
  return {apply(ToArgmax{pool, argmax}, {unary_grad(core::Unary::relu, b.grad, Tensor(maxima))})};
}

Value NormAndConvolve::value(const Inputs& in) const {
  const core::Normalizer normalizer = norm.normalizer(in);
  const core::Epilogue epilogue{.shift = packed(in.optional(bias)), .relu = convolution.relu};
  return {core::convolve(in[x], in[weight], convolution.conv, epilogue, {&normalizer, activation}), {}, normalizer};
}

Reads NormAndConvolve::reads(const Outlines&) const {
  Reads kept{.output = convolution.relu};
  for (const std::size_t i : {x, norm_weight, norm_bias, weight}) kept.inputs[i] = true;
  return kept;
}

Grads NormAndConvolve::gradient(const Backprop& b) const {
  const auto& normalizer = std::any_cast<const core::Normalizer&>(b.notes());
  if (b.creates_graph()) return gradient_in_ops(b, normalizer);
  const Array input = b.input(x).array();
  const Tensor grad = convolution.grad_of_sums(b);
  Grads grads(bias + 1);
  grads[bias] = b.for_input(bias, [&] { return grad.sum(all_but_channels(grad.dim())); });
  grads[weight] = b.for_input(weight, [&] {
    const core::Prologue prologue{&normalizer, activation};
    return Tensor(core::convolve_weight_grad(grad.array(), input, b.shape(weight), convolution.conv, prologue));
  });
  if (!b.wants(x) && !b.wants(norm_weight) && !b.wants(norm_bias)) return grads;

  const Array between = core::convolve_input_grad(grad.array(), b.input(weight).array(), convolution.conv);
  const core::Normalizer::Backward how{.from_batch = norm.options.training,
                                       .wants_x = b.wants(x),
                                       .grad_is_spare = true,
                                       .tail = {.activation = activation}};
  std::ranges::copy(ChannelNorm::as_tensors(normalizer.backward(input, between, how)), grads.begin());
  return grads;
}

Grads NormAndConvolve::gradient_in_ops(const Backprop& b, const core::Normalizer& normalizer) const {
  const auto sums = [&](const Grads& in) {
    Tensor between = norm.in_ops(in, normalizer);
    if (norm.options.relu) between = unary_op(core::Unary::relu, between);
    if (activation) between = unary_op(row_of(*activation), between, activation->a, activation->b);
    return apply(Convolve{convolution.name, convolution.conv}, {between, in[weight], in[bias]});
  };
  return b.through(sums, convolution.grad_of_sums(b));
}

}  // namespace tarn::graph
