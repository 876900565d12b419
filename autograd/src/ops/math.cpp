#include <tarn/core/reduce.hpp>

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
  Pair(const Operand& left, const Operand& right) : a(left.beside(right)), b(right.beside(left)) {}
  Tensor apply(Binary op) const {
    const OpTimer timer(core::name_of(op));
    return Tensor(core::binary(op, a.array(), b.array()));
  }

  Tensor compare(core::Compare op) const {
    const OpTimer timer("compare");
    return Tensor(core::compare(op, a.array(), b.array()));
  }

  Tensor a, b;
};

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

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  return core::allclose(a.array(), b.array(), rtol, atol);
}

}  // namespace tarn
