// The rows of the elementwise tables, in ONNX's operators.
#include <cmath>
#include <numbers>

#include "builder.hpp"

namespace tarn::onnx {
namespace {

using core::Binary;
using core::Unary;

Wire is_equal(const Wire& x, const Wire& y) { return x.into("Equal", {y}).known_as(boolean); }

Wire clipped(const Wire& x, double low, double high) {
  return x.into("Clip", {std::isinf(low) ? Wire() : x.number(low), std::isinf(high) ? Wire() : x.number(high)});
}

// These two stay exact for small x. Here the rounding of u cancels, as Kahan showed.
Wire exact_log1p(const Wire& x) {
  const Wire u = x + 1;
  const Wire rounded = u + -1;
  return choose(is_equal(rounded, x), u.into("Log"), choose(is_equal(u, x.number(1)), x, u.into("Log") * x / rounded));
}

Wire exact_expm1(const Wire& x) {
  const Wire half = (x * 0.5).into("Tanh");
  const Wire is_small = x.into("Abs").into("Less", {x.number(1)});
  return choose(is_small, half * 2 / (x.number(1) - half), x.into("Exp") + -1);
}

Wire unary(Unary op, const Wire& x, double a, double b) {
  switch (op) {
    case Unary::neg: return x.into("Neg");
    case Unary::abs: return x.into("Abs");
    case Unary::sign: return x.into("Sign");
    case Unary::relu: return is_floating(x.dtype) ? x.into("Relu") : x.into("Max", {x.number(0)});
    case Unary::floor: return is_floating(x.dtype) ? x.into("Floor") : x;
    case Unary::round: return is_floating(x.dtype) ? x.into("Round") : x;
    case Unary::sqrt: return x.into("Sqrt");
    case Unary::clamp:
    case Unary::hardtanh: return clipped(x, a, b);
    case Unary::leaky_relu: return x.into("LeakyRelu", {}, {{"alpha", a}});
    case Unary::hardsigmoid: return x.into("HardSigmoid", {}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
    case Unary::hardswish: return x.into("HardSwish");
    case Unary::exp: return x.into("Exp");
    case Unary::expm1: return exact_expm1(x);
    case Unary::log: return x.into("Log");
    case Unary::log1p: return exact_log1p(x);
    case Unary::pow: return power_of(x, a);
    case Unary::root: return power_of(x, 1 / a);
    case Unary::sin: return x.into("Sin");
    case Unary::cos: return x.into("Cos");
    case Unary::tanh: return x.into("Tanh");
    case Unary::erf: return x.into("Erf");
    case Unary::sigmoid: return x.into("Sigmoid");
    case Unary::logsigmoid: return x.into("Neg").into("Softplus").into("Neg");
    case Unary::softplus: return choose((x * a).into("Greater", {x.number(b)}), x, (x * a).into("Softplus") * (1 / a));
    case Unary::elu: return x.into("Elu", {}, {{"alpha", a}});
    case Unary::silu: return x * x.into("Sigmoid");
    case Unary::mish: return x * x.into("Softplus").into("Tanh");
    case Unary::gelu: return x * ((x / x.number(std::numbers::sqrt2)).into("Erf") + 1) * 0.5;
    case Unary::gelu_tanh: {
      const Wire cubic = (power_of(x, 3) * 0.044715 + x) * std::sqrt(2 / std::numbers::pi);
      return x * (cubic.into("Tanh") + 1) * 0.5;
    }
    default: return {};
  }
}

// The rows that only losses use have none.
Wire binary(Binary op, const Wire& x, const Wire& y, double a) {
  const bool on_bools = x.dtype == boolean;
  switch (op) {
    case Binary::add: return x.into(on_bools ? "Or" : "Add", {y});
    case Binary::sub: return x - y;
    case Binary::mul: return x.into(on_bools ? "And" : "Mul", {y});
    case Binary::maximum: return x.into(on_bools ? "Or" : "Max", {y});
    case Binary::minimum: return x.into(on_bools ? "And" : "Min", {y});
    case Binary::pow: return x.into("Pow", {y});
    case Binary::div: return x / y;
    case Binary::prelu: return x.into("PRelu", {y});
    case Binary::weighted: return choose(is_equal(y, y.number(0)), y.number(0), x * y);
    case Binary::count_unequal: return is_equal(x, y).into("Not").to(x.dtype);
    case Binary::squared_error: return power_of(x - y, 2);
    case Binary::exp_of_difference: return (x - y).into("Exp");
    case Binary::powered_error: return power_of((x - y).into("Abs"), a);
    default: return {};
  }
}

}  // namespace

Wire translate_formula(const core::Formula& formula, const Wire& x, const Wire& y) {
  return formula.is_binary ? binary(static_cast<Binary>(formula.row), x, y, formula.a)
                           : unary(static_cast<Unary>(formula.row), x, formula.a, formula.b);
}

}  // namespace tarn::onnx
