// x^3 as a user's op, with more and more of what an op may have.
#pragma once

#include <tarn/autograd/loops.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/op.hpp>

namespace own {

using namespace tarn;

/// factor * x^power * weight, by a loop that the tape cannot see.
inline Array by_loop(const Array& x, double factor, int power, const Array& weight) {
  const Array in = x.to(float64).contiguous();
  const Array weights = weight.to(float64).expand(x.shape()).contiguous();
  const Array out = Array::empty(x.shape(), float64);
  for (Index i = 0; i < x.numel(); ++i)
    out.writable<double>()[i] = factor * std::pow(in.data<double>()[i], power) * weights.data<double>()[i];
  return out.to(x.dtype());
}

struct ValueOnly {
  static constexpr const char* name = "cube";
  static Value value(const Inputs& in) { return by_loop(in[0], 1, 3, Array::full({}, 1, float64)); }
};

struct WithShape : ValueOnly {
  static Inferred infer(const Outlines& in) { return in[0]; }
};

struct GradientInOps : WithShape {
  static Grads gradient(const Backprop& b) { return {3 * b.input(0) * b.input(0) * b.grad}; }
};

struct GradientInLoops : WithShape {
  static Grads gradient(const Backprop& b) { return {Tensor(by_loop(b.input(0).array(), 3, 2, b.grad.array()))}; }
};

template <class Base>
struct WithFormula : Base {
  static Tensor formula(const std::vector<Tensor>& in) { return in[0] * in[0] * in[0]; }
};

template <class Definition>
Tensor cube(const Tensor& x) {
  return apply(Definition(), {x});
}

}  // namespace own
