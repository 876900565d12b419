// The ops that work on each element by itself. Their operands broadcast.
#pragma once

#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/reduce.hpp>

namespace tarn::ops {

using core::Binary;

/// A row of unary_table.hpp.
struct UnaryOp {
  using Uses = core::Uses;
  std::string_view name;
  core::Unary op;
  Uses uses;
  double first, second;

  Value value(const Inputs& in) const { return core::unary(op, in[0], first, second); }
  Inferred infer(const Outlines& in) const { return outline_like(in[0], in[0].shape(), core::result_dtype(op, in[0])); }
  bool operator==(const UnaryOp&) const = default;
  core::Formula elementwise() const { return {op, core::Formula::value, first, second}; }
  Reads reads(const Outlines&) const { return {.inputs = {uses == Uses::x}, .output = uses == Uses::y}; }
  Grads gradient(const Backprop& b) const {
    const Tensor used = uses == Uses::x ? b.input(0) : uses == Uses::y ? b.output() : b.grad;
    return {unary_grad(op, b.grad, used, first, second)};
  }
};

/// A row of binary_table.hpp. With `sum`, its values are added up to that shape, and never stored.
struct BinaryOp {
  using Formula = core::Formula;
  std::string_view name;
  Binary op;
  double a;
  std::optional<Shape> sum;

  Value value(const Inputs& in) const {
    if (!sum) return core::binary(op, in[0], in[1], a);
    return core::map_sum({op, Formula::value, a}, {in[0], in[1]}, core::common_dtype(in[0], in[1]), *sum);
  }
  Inferred infer(const Outlines& in) const {
    const Array terms = binary_outline(op, in);
    Shape kept = sum.value_or(terms.shape());
    while (kept.size() < terms.rank()) kept = kept.with(0, 1);
    Inferred result = sum ? outline_like(terms, kept, terms.dtype()).reshape(*sum) : terms;
    result.checks_values = op == Binary::pow && !is_floating(terms.dtype());
    return result;
  }
  bool operator==(const BinaryOp&) const = default;
  std::optional<Formula> elementwise() const {
    return sum ? std::nullopt : std::optional(Formula(op, Formula::value, a));
  }
  // A factor, or a dividend, is needed only for the other operand's gradient.
  Reads reads(const Outlines& in) const {
    const bool reads_x = (op != Binary::mul && op != Binary::div) || in.needs_grad(1);
    const bool reads_y = op != Binary::mul || in.needs_grad(0);
    return {.inputs = {reads_x, reads_y}};
  }
  Grads gradient(const Backprop& b) const {
    const auto operand = [&](std::size_t i) {
      const Tensor saved = b.input(i);
      return saved.defined() ? saved : Tensor(Array::full({}, 0, b.grad.dtype()).expand(b.shape(i)));
    };
    const auto column = [&](std::size_t i, Formula::Column part) {
      return b.wants(i) ? binary_grad({op, part, a}, operand(0), operand(1), b.grad, b.shape(i)) : Tensor();
    };
    return {column(0, Formula::x_grad), column(1, Formula::y_grad)};
  }
};

struct Add {
  static constexpr const char* name = "add";
  static Value value(const Inputs& in) { return core::binary(Binary::add, in[0], in[1]); }
  static Inferred infer(const Outlines& in) { return binary_outline(Binary::add, in); }
  static core::Formula elementwise() { return Binary::add; }
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return b.grad; }), b.for_input(1, [&] { return b.grad; })};
  }
};

struct Subtract {
  static constexpr const char* name = "sub";
  static Value value(const Inputs& in) { return core::binary(Binary::sub, in[0], in[1]); }
  static Inferred infer(const Outlines& in) { return binary_outline(Binary::sub, in); }
  static core::Formula elementwise() { return Binary::sub; }
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return b.grad; }), b.wants(1) ? -sum_to(b.grad, b.shape(1)) : Tensor()};
  }
};

struct Comparison {
  static constexpr const char* name = "compare";
  core::Compare op;
  Value value(const Inputs& in) const { return core::compare(op, in[0], in[1]); }
  static Inferred infer(const Outlines& in) { return core::broadcast_outline(name, {in[0], in[1]}, boolean); }
  bool operator==(const Comparison&) const = default;
  static Samples samples(int) { return Samples::broadcast; }
};

/// Its inputs are `yes`, `no` and the condition.
struct Where {
  static constexpr const char* name = "where";
  static Value value(const Inputs& in) { return core::where(in[2], in[0], in[1]); }
  static Inferred infer(const Outlines& in) {
    return core::broadcast_outline(name, {in[0], in[1], in[2]}, core::common_dtype(in[0], in[1]));
  }
  static Samples samples(int) { return Samples::broadcast; }
  static Reads reads(const Outlines&) { return {.inputs = {false, false, true}}; }
  static Grads gradient(const Backprop& b) {
    return {b.for_input(0, [&] { return where(b.input(2), b.grad, 0); }),
            b.for_input(1, [&] { return where(b.input(2), 0, b.grad); })};
  }
};

}  // namespace tarn::ops
