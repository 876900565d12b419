// The ops that a graph looks into. Their longer members are in the files of their kin.
#pragma once

#include <tarn/autograd/norm.hpp>
#include <tarn/core/conv.hpp>
#include <tarn/core/norm.hpp>

#include "shared.hpp"

namespace tarn {

struct Reshape {
  static constexpr const char* name = "reshape";
  Shape shape;
  Value value(const Inputs& in) const { return in[0].reshape(shape); }
  Inferred infer(const Outlines& in) const {
    const Array result = in[0].outline().reshape(shape);
    return in[0].can_view_as(result.shape()) ? Inferred::view(result) : result;
  }
  bool operator==(const Reshape&) const = default;
  static Grads gradient(const Backprop& b) { return {b.grad.reshape(b.shape(0))}; }
  static Meaning meaning() { return {Meaning::reshape}; }
};

/// Its inputs are x, the weight and perhaps a bias.
struct Convolve {
  std::string name;
  core::Convolution conv;
  bool relu = false;

  Value value(const Inputs& in) const;
  Inferred infer(const Outlines& in) const {
    return Array::outline(conv.geometry.output, in[0].dtype(), Layout::channels_last);
  }
  bool operator==(const Convolve&) const = default;
  Reads reads(const Inputs&) const { return {{true, true}, relu}; }
  Grads gradient(const Backprop& b) const;
  Meaning meaning() const { return {Meaning::conv, {conv.groups, relu}, {}, &conv.geometry}; }
};

/// Its inputs are a matrix, the weight and perhaps a bias.
struct Linear {
  static constexpr const char* name = "linear";
  static Value value(const Inputs& in);
  static Inferred infer(const Outlines& in) { return Array::outline({in[0].size(0), in[1].size(0)}, in[0].dtype()); }
  static Reads reads(const Inputs&) { return {{true, true}}; }
  static Grads gradient(const Backprop& b);
  static Samples samples(int) { return Samples::first_input; }
  static Meaning meaning() { return {Meaning::linear}; }
};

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
  static Reads reads(const Inputs&) { return {{true, true}}; }
  Grads gradient(const Backprop& b) const;
  bool changes(std::size_t i) const { return options.training && (i == 3 || i == 4); }
  Samples samples(int) const { return options.training && groups == 0 ? Samples::mixed : Samples::first_input; }
  Meaning meaning() const { return {Meaning::channel_norm, {groups, options.training, options.relu}, {options.eps}}; }

  /// The same, given the output's gradient and what `normalizer` gave.
  Grads gradient(const Backprop& b, const core::Normalizer& norm, const Tensor& output_grad) const;
  /// Finds the moments, and updates the running ones.
  core::Normalizer normalizer(const Inputs& in) const;
  /// The value before any ReLU, from the first three inputs, in ops that have second derivatives.
  Tensor in_ops(const Grads& in, const core::Normalizer& norm) const;
  static Grads as_tensors(const core::Normalizer::Gradients& g) {
    return {Tensor(g.x), Tensor(g.weight), Tensor(g.bias)};
  }
};

}  // namespace tarn
