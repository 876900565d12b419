// The ops that the rows of unary_table.hpp give.
#include <tarn/autograd/activations.hpp>

#include <numbers>

#include "shared.hpp"

namespace tarn {
namespace {

using core::Unary;

// What a row's gradient is written in.
enum class Uses { nothing, x, y };

struct UnaryOp {
  std::string_view name;
  Unary op;
  Uses uses;
  double a;

  Value value(const Inputs& in) const { return core::unary(op, in[0], a); }
  Reads reads(const Inputs&) const { return {{uses == Uses::x}, uses == Uses::y}; }
  Grads gradient(const Backprop& b) const {
    return {unary_grad(op, b.grad, uses == Uses::x ? b.input(0) : uses == Uses::y ? b.output() : b.grad, a)};
  }
};

Tensor unary_op(Unary op, const Tensor& x, double a = 0) {
  constexpr std::array uses{
#define TARN_UNARY(name, value, used, gradient) Uses::used,
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  };
  return apply(UnaryOp{core::name_of(op), op, uses[static_cast<std::size_t>(op)], a}, {x});
}

}  // namespace

// The kernel takes one pass. The same formula on tensors takes several, but has a gradient of its own.
Tensor unary_grad(Unary op, const Tensor& grad, const Tensor& used, double a) {
  if (!grad_enabled()) return Tensor(core::unary_grad(op, grad.array(), used.array(), a));
  const Tensor &g = grad, &x = used, &y = used;
  switch (op) {
#define TARN_UNARY(name, value, used, gradient) \
  case Unary::name:                             \
    return gradient;
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  }
  return {};
}

#define TARN_UNARY(name, ...) \
  Tensor name(const Tensor& x) { return unary_op(Unary::name, x); }
#define TARN_UNARY_INNER(...)
#include <tarn/core/unary_table.hpp>

Tensor operator-(const Tensor& x) { return unary_op(Unary::neg, x); }

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  core::check_floating("leaky_relu", x.dtype());
  return unary_op(Unary::leaky_relu, x, negative_slope);
}

}  // namespace tarn
