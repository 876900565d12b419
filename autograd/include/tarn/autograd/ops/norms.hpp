// The norms. Their longer members are in normalization.cpp.
#pragma once

#include <tarn/autograd/norm.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/norm.hpp>

namespace tarn::ops {

/// (x - mean) / sqrt(variance + eps) over `axes`, in ops that have second derivatives.
Tensor standardized(const Tensor& x, const Axes& axes, double eps);

/// Batch norm, or with groups a norm of each sample. Its inputs are x, the weight, the bias and the two running
/// moments, which training changes.
struct ChannelNorm {
  const char* name;
  BatchNormOptions options;
  Index groups = 0;

  Value value(const Inputs& in) const;
  static Inferred infer(const Outlines& in) {
    return Array::outline(in[0].shape(), in[0].dtype(), in[0].nearest_layout());
  }
  bool operator==(const ChannelNorm&) const = default;
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  Grads gradient(const Backprop& b) const;
  bool changes(std::size_t i) const { return options.training && (i == 3 || i == 4); }
  Samples samples(int) const { return options.training && groups == 0 ? Samples::mixed : Samples::first_input; }

  /// The same, given the output's gradient and what `normalizer` gave.
  Grads gradient_from(const Backprop& b, const core::Normalizer& norm, const Tensor& output_grad) const;
  /// Finds the moments, and updates the running ones.
  core::Normalizer normalizer(const Inputs& in) const;
  /// The value before any ReLU, from the first three inputs, in ops that have second derivatives.
  Tensor in_ops(const Grads& in, const core::Normalizer& norm) const;
  static Grads as_tensors(const core::Normalizer::Gradients& g) {
    return {Tensor(g.x), Tensor(g.weight), Tensor(g.bias)};
  }
};

/// Its inputs are x, the weight and the bias, and it works along the last axis.
struct LayerNorm {
  static constexpr const char* name = "layer_norm";
  double eps;

  Value value(const Inputs& in) const { return core::layer_norm(in[0], in[0].rank() - 1, in[1], in[2], eps); }
  static Inferred infer(const Outlines& in) { return outline_like(in[0]); }
  bool operator==(const LayerNorm&) const = default;
  static Samples samples(int rank) { return rank > 1 ? Samples::first_input : Samples::mixed; }
  static Reads reads(const Outlines&) { return {.all_inputs = true}; }
  Grads gradient(const Backprop& b) const {
    const auto in_ops = [&](const std::vector<Tensor>& in) { return standardized(in[0], -1, eps) * in[1] + in[2]; };
    if (b.creates_graph()) return b.through(in_ops, b.grad);
    const auto grads =
        core::layer_norm_grad(b.input(0).array(), b.grad.array(), b.grad.dim() - 1, b.input(1).array(), eps);
    return {Tensor(grads[0]), Tensor(grads[1]), Tensor(grads[2])};
  }
};

}  // namespace tarn::ops
