#include "fused_ops.hpp"

namespace tarn::graph {
namespace {

core::Unary row_of(const core::Formula& unary) { return static_cast<core::Unary>(unary.row); }

Array array_of(const Tensor& tensor) { return tensor.defined() ? tensor.array() : Array(); }

Grads with_addend(const core::Normalizer::Gradients& of_norm, const Tensor& of_addend) {
  Grads grads = ChannelNorm::as_tensors(of_norm);
  grads.resize(NormWithTail::addend);
  grads.push_back(of_addend);
  return grads;
}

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
  const Array input = array_of(b.input(x));
  const bool from_batch = norm.options.training;
  if (!activation) return with_addend(normalizer.backward(input, b.grad.array(), from_batch, b.wants(x)), b.grad);
  const core::NormTail tail{array_of(b.input(addend)), activation};
  Array sum_grad;
  const auto grads = normalizer.backward(input, b.grad.array(), from_batch, b.wants(x), tail, array_of(b.output()),
                                         b.wants(addend) ? &sum_grad : nullptr);
  return with_addend(grads, Tensor(sum_grad));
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

}  // namespace tarn::graph
