// Elementwise ops of two tensors, which broadcast.
#include <tarn/autograd/create.hpp>

#include <cmath>

#include "shared.hpp"

namespace tarn {
namespace {

using core::Binary;

struct Add {
  static constexpr const char* name = "add";
  static Value value(const Inputs& in) { return core::binary(Binary::add, in[0], in[1]); }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return b.grad; }), b.for_input(1, [&] { return b.grad; })};
  }
};

struct Subtract {
  static constexpr const char* name = "sub";
  static Value value(const Inputs& in) { return core::binary(Binary::sub, in[0], in[1]); }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return b.grad; }), b.for_input(1, [&] { return -b.grad; })};
  }
};

struct Multiply {
  static constexpr const char* name = "mul";
  static Value value(const Inputs& in) { return core::binary(Binary::mul, in[0], in[1]); }
  // Each is needed only for the other's gradient.
  static Reads reads(const Inputs& in) { return {{in.needs_grad(1), in.needs_grad(0)}}; }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return b.grad * b.input(1); }), b.for_input(1, [&] { return b.grad * b.input(0); })};
  }
};

struct Divide {
  static constexpr const char* name = "div";
  static Value value(const Inputs& in) { return core::binary(Binary::div, in[0], in[1]); }
  static Reads reads(const Inputs& in) { return {{in.needs_grad(1), true}}; }
  static Grads gradient(const Backprop& b) {
    const Tensor divisor = b.input(1);
    return {b.for_input(0, [&] { return b.grad / divisor; }),
            b.for_input(1, [&] { return -b.grad * (b.input(0) / divisor / divisor); })};
  }
};

struct Raise {
  static constexpr const char* name = "pow";
  static Value value(const Inputs& in) { return core::binary(Binary::pow, in[0], in[1]); }
  static Reads reads(const Inputs& in) { return {{true, true}, in.needs_grad(1)}; }
  // Where 0 * infinity would come up, the derivative is 0. The base is then taken to be 1, to keep the infinity out of
  // the second derivative too.
  static Grads gradient(const Backprop& b) {
    const Tensor x = b.input(0).to(b.grad.dtype());
    const Tensor p = b.input(1);
    const auto by_base = [&] {
      const Tensor slope = p * pow(grad_enabled() ? where((p == 0) * (x == 0), 1, x) : x, p - 1);
      return b.grad * (grad_enabled() ? slope : where(p == 0, 0, slope));
    };
    const auto by_exponent = [&] {
      const Tensor flat = (x == 0) * (p >= 0);
      return where(flat, 0, b.grad * b.output() * log(where(flat, 1, x)));
    };
    return {b.for_input(0, by_base), b.for_input(1, by_exponent)};
  }
};

// The greater or lesser operand. Where they are equal, the first gets `tie_share` of the gradient.
struct Extreme {
  const char* name;
  Binary op;
  double tie_share;

  Value value(const Inputs& in) const { return core::binary(op, in[0], in[1]); }
  static Reads reads(const Inputs&) { return {{true, true}}; }
  Grads gradient(const Backprop& b) const {
    const auto share = [&](std::size_t i, double in_a_tie) {
      const Tensor own = b.input(i);
      const Tensor other = b.input(1 - i);
      const Tensor tied = in_a_tie == 0 ? zeros({}, b.grad.dtype()) : b.grad * in_a_tie;  // Not NaN if it is infinite.
      return where(op == Binary::maximum ? own < other : own > other, 0, where(own == other, tied, b.grad));
    };
    return {b.for_input(0, [&] { return share(0, tie_share); }),
            b.for_input(1, [&] { return share(1, 1 - tie_share); })};
  }
};

struct Comparison {
  static constexpr const char* name = "compare";
  core::Compare op;
  Value value(const Inputs& in) const { return core::compare(op, in[0], in[1]); }
};

// Its inputs are `yes`, `no` and the condition.
struct Where {
  static constexpr const char* name = "where";
  static Value value(const Inputs& in) { return core::where(in[2], in[0], in[1]); }
  static Reads reads(const Inputs&) { return {{false, false, true}}; }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return where(b.input(2), b.grad, 0); }),
            b.for_input(1, [&] { return where(b.input(2), 0, b.grad); })};
  }
};

// Applies an op to operands that may be plain numbers.
template <class Definition, class... More>
Tensor on_operands(Definition op, const Operand& left, const Operand& right, const More&... more) {
  const Tensor y = apply(op, {left.promoted_for(right), right.promoted_for(left), more...});
  // To the arrays, a number looks like any 0-d tensor, and so it widens another such.
  const bool keeps_bytes =
      (left.is_number() && right.exact().dtype() == uint8) || (right.is_number() && left.exact().dtype() == uint8);
  return keeps_bytes && y.dtype() == int64 ? y.to(uint8) : y;
}

}  // namespace

Tensor operator+(const Operand& left, const Operand& right) { return on_operands(Add(), left, right); }
Tensor operator-(const Operand& left, const Operand& right) { return on_operands(Subtract(), left, right); }
Tensor operator*(const Operand& left, const Operand& right) { return on_operands(Multiply(), left, right); }
Tensor operator/(const Operand& left, const Operand& right) { return on_operands(Divide(), left, right); }
Tensor pow(const Operand& base, const Operand& exponent) { return on_operands(Raise(), base, exponent); }

Tensor operator==(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::equal}, left, right);
}
Tensor operator!=(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::unequal}, left, right);
}
Tensor operator<(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::less}, left, right);
}
Tensor operator<=(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::at_most}, left, right);
}

Tensor maximum(const Operand& left, const Operand& right) {
  return on_operands(Extreme{"maximum", Binary::maximum, 0.5}, left, right);
}
Tensor minimum(const Operand& left, const Operand& right) {
  return on_operands(Extreme{"minimum", Binary::minimum, 0.5}, left, right);
}
Tensor clamp_min(const Tensor& x, const Operand& low) {
  return on_operands(Extreme{"clamp_min", Binary::maximum, 1}, x, low);
}
Tensor clamp_max(const Tensor& x, const Operand& high) {
  return on_operands(Extreme{"clamp_max", Binary::minimum, 1}, x, high);
}

Tensor where(const Tensor& condition, const Operand& yes, const Operand& no) {
  check(condition.dtype() == boolean, "where: the condition must be bool, got ", condition.dtype());
  return on_operands(Where(), yes, no, condition);
}

Tensor weighted(const Tensor& term, const Tensor& weight) {
  const Tensor idle = weight == 0;
  if (idle.numel() == 0 || !idle.max().item<bool>()) return term * weight;
  // A finite term stays, for the weight's own gradient.
  const Tensor dropped = needs_grad(weight) ? where(abs(term.detach()) < INFINITY, false, idle) : idle;
  return where(dropped, 0, term) * weight;
}

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  return core::allclose(a.array(), b.array(), rtol, atol);
}

}  // namespace tarn
