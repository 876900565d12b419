#include <tarn/autograd/create.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>
#include <numbers>

#include "elementwise.hpp"

namespace tarn {
namespace {

using core::Binary;
using core::Unary;

// An operand of a broadcasting op, as its backward function remembers it: without the data.
class Broadcast {
 public:
  explicit Broadcast(const Tensor& x) : shape_(x.shape()), wanted_(x.requires_grad()) {}

  // The operand's gradient, if it needs one, from a function that gives it in the result's shape.
  template <class Full>
  Tensor grad(Full full) const {
    return wanted_ ? Tensor(core::sum_to(full().array(), shape_)) : Tensor();
  }

 private:
  Shape shape_;
  bool wanted_;
};

struct Pair {
  Pair(const Operand& left, const Operand& right)
      : a(left.beside(right)),
        b(right.beside(left)),
        keeps_bytes((left.is_number() && b.dtype() == uint8) || (right.is_number() && a.dtype() == uint8)) {}

  // To the arrays below, a number looks like any 0-d tensor, and so it widens another such.
  Tensor result(const Array& y) const { return Tensor(keeps_bytes && y.dtype() == int64 ? y.to(uint8) : y); }
  Tensor apply(Binary op) const {
    const OpTimer timer(core::name_of(op));
    return result(core::binary(op, a.array(), b.array()));
  }

  Tensor compare(core::Compare op) const {
    const OpTimer timer("compare");
    return Tensor(core::compare(op, a.array(), b.array()));
  }

  Tensor a, b;
  bool keeps_bytes;
};

// The greater or lesser operand. Where they are equal, the first gets `tie_share` of the gradient.
Tensor extreme(std::string_view name, Binary op, const Pair& in, double tie_share) {
  return record(name, {in.a, in.b}, in.apply(op), {in.a, in.b}, [=](const Tensor& grad) {
    const auto share = [&](const Tensor& own, const Tensor& other, double in_a_tie) {
      return Broadcast(own).grad([&] {
        const Tensor tied = in_a_tie == 0 ? zeros({}, grad.dtype()) : grad * in_a_tie;  // Not NaN if grad is infinite.
        return where(op == Binary::maximum ? own < other : own > other, 0, where(own == other, tied, grad));
      });
    };
    return Grads{share(in.a, in.b, tie_share), share(in.b, in.a, 1 - tie_share)};
  });
}

}  // namespace

Tensor operator+(const Operand& left, const Operand& right) {
  const Pair in(left, right);
  return record("add", {in.a, in.b}, in.apply(Binary::add), {},
                [a = Broadcast(in.a), b = Broadcast(in.b)](const Tensor& grad) {
                  return Grads{a.grad([&] { return grad; }), b.grad([&] { return grad; })};
                });
}

Tensor operator-(const Operand& left, const Operand& right) {
  const Pair in(left, right);
  return record("sub", {in.a, in.b}, in.apply(Binary::sub), {},
                [a = Broadcast(in.a), b = Broadcast(in.b)](const Tensor& grad) {
                  return Grads{a.grad([&] { return grad; }), b.grad([&] { return -grad; })};
                });
}

Tensor operator*(const Operand& left, const Operand& right) {
  const Pair in(left, right);
  const Tensor u = in.b.requires_grad() ? in.a : Tensor();  // Each is needed only for the other's gradient.
  const Tensor v = in.a.requires_grad() ? in.b : Tensor();
  return record("mul", {in.a, in.b}, in.apply(Binary::mul), {u, v},
                [u, v, a = Broadcast(in.a), b = Broadcast(in.b)](const Tensor& grad) {
                  return Grads{a.grad([&] { return grad * v; }), b.grad([&] { return grad * u; })};
                });
}

Tensor operator/(const Operand& left, const Operand& right) {
  const Pair in(left, right);
  const Tensor u = in.b.requires_grad() ? in.a : Tensor();
  return record("div", {in.a, in.b}, in.apply(Binary::div), {u, in.b},
                [u, v = in.b, a = Broadcast(in.a), b = Broadcast(in.b)](const Tensor& grad) {
                  return Grads{a.grad([&] { return grad / v; }), b.grad([&] { return -grad * (u / v / v); })};
                });
}

Tensor operator-(const Tensor& x) {
  const OpTimer timer("neg");
  return record("neg", {x}, Tensor(core::unary(Unary::neg, x.array())), {},
                [](const Tensor& grad) { return Grads{-grad}; });
}

Tensor operator==(const Operand& left, const Operand& right) { return Pair(left, right).compare(core::Compare::equal); }
Tensor operator!=(const Operand& left, const Operand& right) {
  return Pair(left, right).compare(core::Compare::unequal);
}
Tensor operator<(const Operand& left, const Operand& right) { return Pair(left, right).compare(core::Compare::less); }
Tensor operator<=(const Operand& left, const Operand& right) {
  return Pair(left, right).compare(core::Compare::at_most);
}

Tensor abs(const Tensor& x) {
  return unary_op(Unary::abs, x, From::input, [](const Tensor& grad, const Tensor& v) {
    return grad * Tensor(core::unary(Unary::sign, v.array()));
  });
}

Tensor sqrt(const Tensor& x) {
  return unary_op(Unary::sqrt, x, From::output, [](const Tensor& grad, const Tensor& y) { return grad / (2 * y); });
}

Tensor exp(const Tensor& x) {
  return unary_op(Unary::exp, x, From::output, [](const Tensor& grad, const Tensor& y) { return grad * y; });
}

Tensor log(const Tensor& x) {
  return unary_op(Unary::log, x, From::input, [](const Tensor& grad, const Tensor& v) { return grad / v; });
}

Tensor erf(const Tensor& x) {
  return unary_op(Unary::erf, x, From::input, [](const Tensor& grad, const Tensor& v) {
    return grad * exp(-v * v) * (2 * std::numbers::inv_sqrtpi);
  });
}

Tensor pow(const Operand& base, const Operand& exponent) {
  const Pair in(base, exponent);
  const Tensor y = in.apply(Binary::pow);
  return record("pow", {in.a, in.b}, y, [y, x = in.a, p = in.b](const Tensor& grad) {
    // Where 0 * infinity would come up, the derivative is 0.
    return Grads{Broadcast(x).grad([&] { return where(p == 0, 0, grad * p * pow(x, p - 1)); }),
                 Broadcast(p).grad([&] { return where((x == 0) * (p >= 0), 0, grad * y * log(x.to(y.dtype()))); })};
  });
}

Tensor maximum(const Operand& left, const Operand& right) {
  return extreme("maximum", Binary::maximum, {left, right}, 0.5);
}
Tensor minimum(const Operand& left, const Operand& right) {
  return extreme("minimum", Binary::minimum, {left, right}, 0.5);
}
Tensor clamp_min(const Tensor& x, const Operand& low) { return extreme("clamp_min", Binary::maximum, {x, low}, 1); }
Tensor clamp_max(const Tensor& x, const Operand& high) { return extreme("clamp_max", Binary::minimum, {x, high}, 1); }

Tensor where(const Tensor& condition, const Operand& yes, const Operand& no) {
  const OpTimer timer("where");
  const Pair in(yes, no);
  const Tensor y = in.result(core::where(condition.array(), in.a.array(), in.b.array()));
  return record("where", {in.a, in.b}, y, {condition},
                [condition, a = Broadcast(in.a), b = Broadcast(in.b)](const Tensor& grad) {
                  return Grads{a.grad([&] { return where(condition, grad, 0); }),
                               b.grad([&] { return where(condition, 0, grad); })};
                });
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
