// Products of matrices.
#pragma once

#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/matmul.hpp>

namespace tarn::ops {

/// The leading axes are equal.
struct Matmul {
  static constexpr const char* name = "matmul";
  static Value value(const Inputs& in) { return core::matmul(in[0], in[1]); }
  static Inferred infer(const Outlines& in) {
    Shape shape = in[0].shape();
    shape[-1] = in[1].size(-1);
    return Array::outline(shape, in[0].dtype());
  }
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0,
                        [&] {
                          return apply(Matmul(), {b.grad, b.input(1).transpose(-1, -2)});
                        }),
            b.for_input(1, [&] {
              return apply(Matmul(), {b.input(0).transpose(-1, -2), b.grad});
            })};
  }
};

/// Its inputs are a matrix, the weight and perhaps a bias.
struct Linear {
  static constexpr const char* name = "linear";
  static Value value(const Inputs& in) {
    return core::matmul(in[0], in[1].transpose(0, 1), {.shift = packed(in.optional(2))});
  }
  static Inferred infer(const Outlines& in) { return Array::outline({in[0].size(0), in[1].size(0)}, in[0].dtype()); }
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  static Grads gradient(const Backprop& b) {
    const auto times = [](const Tensor& left, const Tensor& right) { return apply(Matmul(), {left, right}); };
    return {b.for_input(0, [&] { return times(b.grad, b.input(1)); }),
            b.for_input(1, [&] { return times(b.grad.transpose(0, 1), b.input(0)); }),
            b.for_input(2, [&] { return b.grad; })};
  }
  static Samples samples(int) { return Samples::first_input; }
};

}  // namespace tarn::ops
