// The rows of unary_table.hpp and binary_table.hpp on one number at a time, with the C library's functions. Also the
// optimisers' formulas.
#include <tarn/core/formula_steps.hpp>

#include <cmath>

#include "array/broadcast.hpp"
#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {
namespace formulas {

using namespace steps;
namespace math = std;

// The tables' names for functions that the kernels have their own versions of.
double square_root(double x) { return std::sqrt(x); }
double exponential(double x) { return std::exp(x); }
double exponential_less_one(double x) { return std::expm1(x); }
double logarithm(double x) { return std::log(x); }
double logarithm_of_one_plus(double x) { return std::log1p(x); }
double sine(double x) { return std::sin(x); }
double cosine(double x) { return std::cos(x); }
double hyperbolic_tangent(double x) { return std::tanh(x); }
double error_function(double x) { return std::erf(x); }

// A double that takes part in a formula as a tensor would. A comparison gives 1 or 0.
struct Number {
  Number(double value) : lanes(value) {}

  friend Number operator+(Number u, Number v) { return u.lanes + v.lanes; }
  friend Number operator-(Number u, Number v) { return u.lanes - v.lanes; }
  friend Number operator*(Number u, Number v) { return u.lanes * v.lanes; }
  friend Number operator/(Number u, Number v) { return u.lanes / v.lanes; }
  friend Number operator-(Number u) { return -u.lanes; }
  friend int operator<(Number u, Number v) { return u.lanes < v.lanes; }
  friend int operator>(Number u, Number v) { return u.lanes > v.lanes; }
  friend int operator<=(Number u, Number v) { return u.lanes <= v.lanes; }
  friend int operator>=(Number u, Number v) { return u.lanes >= v.lanes; }
  friend int operator==(Number u, Number v) { return u.lanes == v.lanes; }
  friend int operator!=(Number u, Number v) { return u.lanes != v.lanes; }

  double lanes;  // The tables' name for the values.
};

Number where(int holds, Number yes, Number no) { return holds != 0 ? yes : no; }
Number pow(Number x, Number y) { return std::pow(x.lanes, y.lanes); }
// As in PyTorch, these exponents mean a square root, which differs from the power at -0 and minus infinity.
Number pow(Number x, double y) {
  return std::abs(y) == 0.5 ? std::pow(std::sqrt(x.lanes), 2 * y) : std::pow(x.lanes, y);
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
// Later formulas call a row by its name. As these are templates, `pow` finds the two functions above.
#define TARN_FUNCTION(name, value, ...) \
  template <class = void>               \
  Number name(__VA_ARGS__, [[maybe_unused]] double a = 0, [[maybe_unused]] double b = 0) { return value; }
#define TARN_UNARY(name, value, ...) TARN_FUNCTION(name, value, Number x)
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
#define TARN_BINARY_VALUE(name, value) TARN_FUNCTION(name, value, Number x, Number y)
#define TARN_BINARY(name, value, ...) TARN_BINARY_VALUE(name, value)
#include <tarn/core/binary_table.hpp>

// A gradient is written in x or in y, and gets that one first.
Number evaluate(Unary row, Formula::Column column, Number x, Number g, double a, double b) {
  const Number y = x;
  switch (row) {
#define TARN_UNARY(name, result, used, gradient) \
  case Unary::name: return column == Formula::value ? name<>(x, a, b) : (gradient);
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  }
  return NAN;
}

Number evaluate(Binary row, Formula::Column column, Number x, Number y, Number g, double a) {
  switch (row) {
#define TARN_BINARY_VALUE(name, result) case Binary::name: return name<>(x, y, a);
#define TARN_BINARY(name, result, by_x, by_y) \
  case Binary::name: return column == Formula::value ? name<>(x, y, a) : column == Formula::x_grad ? (by_x) : (by_y);
#include <tarn/core/binary_table.hpp>
  }
  return NAN;
}
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

}  // namespace formulas

}  // namespace

void map(const Formula& formula, const Operands& operands, const Array& result) {
  const auto operand = [&](std::size_t i) {
    return Doubles(operands[operands[i].defined() ? i : 0].expand(result.shape()));
  };
  const Doubles first = operand(0), second = operand(1), third = operand(2);
  // A float32 is compared with the float32 nearest to a bound.
  const double a = result.dtype() == float32 ? static_cast<float>(formula.a) : formula.a;
  const double b = result.dtype() == float32 ? static_cast<float>(formula.b) : formula.b;
  const Array values = Array::empty(result.shape(), float64);
  auto* out = values.writable<double>();
  for (Index i = 0; i < result.numel(); ++i) {
    out[i] =
        formula.is_binary
            ? formulas::evaluate(static_cast<Binary>(formula.row), formula.column, first[i], second[i], third[i], a)
                  .lanes
            : formulas::evaluate(static_cast<Unary>(formula.row), formula.column, first[i], second[i], a, b).lanes;
  }
  result.copy_from(values);
}

void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity) {
  dispatch_floating(weight.dtype(), [&]<class T>() {
    T* w = weight.writable<T>();
    T* v = velocity.defined() ? velocity.writable<T>() : nullptr;
    const Doubles grads(grad);
    for (Index i = 0; i < weight.numel(); ++i) {
      double g = step.weight_decay != 0 ? grads[i] + step.weight_decay * w[i] : grads[i];
      if (v != nullptr) {
        v[i] = static_cast<T>(step.momentum * v[i] + (1 - step.dampening) * g);
        g = step.nesterov ? g + step.momentum * v[i] : v[i];
      }
      w[i] = static_cast<T>(w[i] - step.lr * g);
    }
  });
}

void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square) {
  const double mean_bias = 1 - std::pow(step.beta1, step.number);
  const double square_bias = 1 - std::pow(step.beta2, step.number);
  dispatch_floating(weight.dtype(), [&]<class T>() {
    T *w = weight.writable<T>(), *m = mean.writable<T>(), *s = square.writable<T>();
    const Doubles grads(grad);
    for (Index i = 0; i < weight.numel(); ++i) {
      const double decay = step.weight_decay != 0 ? step.weight_decay * w[i] : 0;
      const double g = step.decoupled ? grads[i] : grads[i] + decay;
      m[i] = static_cast<T>(step.beta1 * m[i] + (1 - step.beta1) * g);
      s[i] = static_cast<T>(step.beta2 * s[i] + (1 - step.beta2) * g * g);
      const double direction = m[i] / mean_bias / (std::sqrt(s[i] / square_bias) + step.eps);
      w[i] = static_cast<T>(w[i] - step.lr * (step.decoupled ? direction + decay : direction));
    }
  });
}

}  // namespace tarn::core::reference
