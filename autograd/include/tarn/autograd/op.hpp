// An op is a small struct of attributes, with its name, its value and its gradient. tarn's own, in ops/, and yours are
// written alike; docs/ops.md has the rules.
//
//   struct Cube {
//     static constexpr const char* name = "cube";
//     Inferred infer(const Outlines& in) const { return outline_like(in[0]); }
//     Value value(const Inputs& in) const { return my_loop(in[0]); }
//     Grads gradient(const Backprop& b) const { return {3 * b.input(0) * b.input(0) * b.grad}; }
//     Tensor formula(const std::vector<Tensor>& in) const { return in[0] * in[0] * in[0]; }
//   };
//   apply(Cube(), {x});
#pragma once

#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/core/elementwise.hpp>

#include <any>
#include <span>

namespace tarn {

/// One gradient for each input. Those that are not wanted, or are zero everywhere, may be undefined or left off.
using Grads = std::vector<Tensor>;

/// An op's inputs.
struct Inputs {
  /// The values of one, in any layout.
  const Array& operator[](std::size_t i) const { return tensor(i).array(); }
  /// For one that may be left out, such as a bias: the array is then undefined.
  Array optional(std::size_t i) const { return tensor(i).defined() ? tensors[i].array() : Array(); }
  /// The same as a tensor.
  const Tensor& tensor(std::size_t i) const {
    check(i < tensors.size(), "apply: the op uses input ", i, ", but was given ", tensors.size(),
          "; they count from 0");
    return tensors[i];
  }

  std::span<const Tensor> tensors;
};

/// The same before their values are known.
class Outlines {
 public:
  Outlines(const Inputs& inputs) : inputs_(inputs) {}

  /// The shape, strides and dtype of one.
  const Array& operator[](std::size_t i) const { return inputs_.tensor(i).outline(); }
  /// Their number.
  std::size_t size() const { return inputs_.tensors.size(); }
  /// Whether a gradient will be wanted for one.
  bool needs_grad(std::size_t i) const { return tarn::needs_grad(inputs_.tensor(i)); }

 private:
  Inputs inputs_;
};

/// The outline of a new array whose axes lie in memory as x's do, with its shape and dtype or with others. With
/// another rank, it is row-major.
inline Array outline_like(const Array& x, const Shape& shape, DType dtype) {
  return shape.size() == x.rank() ? Array::outline(shape, dtype, x.memory_order()) : Array::outline(shape, dtype);
}
inline Array outline_like(const Array& x) { return outline_like(x, x.shape(), x.dtype()); }

/// What an op will give.
struct Inferred {
  Inferred(const Array& result) : output(result.outline()) {}
  /// For a result that shares the memory of the first input.
  static Inferred view(const Array& result) {
    Inferred inferred(result);
    inferred.is_view = true;
    return inferred;
  }

  Array output;  ///< An outline.
  bool is_view = false;
  bool checks_values = false;  ///< The op may throw because of them, which must not be put off.
};

/// What an op computes: its output, and perhaps by-products for its gradient.
struct Value {
  Value(Array result, Array second = {}, std::any rest = {})
      : output(std::move(result)), extra(std::move(second)), notes(std::move(rest)) {}
  Value(const Tensor& result) : output(result.array()) {}

  Array output;
  Array extra;  ///< It is watched for changes, so the caller may be given it, as the indices of max pooling are.
  std::any notes;
};

/// What the tape keeps for an op's gradient.
struct Reads {
  /// Whether it keeps input `i`.
  bool input(std::size_t i) const { return all_inputs || (i < inputs.size() && inputs[i]); }

  std::array<bool, 48> inputs{};  ///< Of the first inputs.
  bool output = false;
  bool all_inputs = false;
};

/// A graph may run an op on a few samples at a time. This says which inputs it would then cut along axis 0.
enum class Samples {
  mixed,  ///< None, since the outputs depend on other samples.
  first_input,
  all_inputs,
  broadcast,  ///< Those that are not repeated along it.
};

/// An op's value from its inputs, in other ops.
using OpFormula = std::function<Tensor(const std::vector<Tensor>& inputs)>;

/// What an op's gradient is worked out from.
class Backprop {
 public:
  Backprop(Tensor output_grad, const std::shared_ptr<Node>& node, const std::vector<bool>& wanted)
      : grad(std::move(output_grad)), node_(node), wanted_(wanted) {}

  /// Whether the gradient of input `i` is needed.
  bool wants(std::size_t i) const { return i < wanted_.size() && wanted_[i]; }
  /// Whether the gradients are recorded, for second derivatives.
  bool creates_graph() const { return grad_enabled(); }
  /// An input. It is undefined if the op has a `reads` that leaves it out.
  Tensor input(std::size_t i) const;
  /// The output, likewise.
  Tensor output() const;
  /// The shape of an input that is wanted or read.
  const Shape& shape(std::size_t i) const;
  /// The order in memory of a wanted input's axes.
  const Shape& order(std::size_t i) const;
  /// That of the op's Value.
  const Array& extra() const;
  /// Those of the op's Value.
  const std::any& notes() const;

  /// compute() if input `i` is wanted, summed over the axes along which that input was broadcast.
  template <class Function>
  Tensor for_input(std::size_t i, Function compute) const {
    return wants(i) ? unbroadcast(compute(), i) : Tensor();
  }
  /// The gradients that the tape finds by running back over `formula` from `seed`. Inputs that were not read are 0.
  Grads through(const OpFormula& formula, const Tensor& seed) const;

  Tensor grad;  ///< Of the output. Other ops may have it too, so it must not be changed.

 private:
  Tensor unbroadcast(const Tensor& full, std::size_t i) const;

  const std::shared_ptr<Node>& node_;
  const std::vector<bool>& wanted_;
};

namespace detail {
template <class D>
class OpFrom;
}  // namespace detail

/// Any op, as the tape and a graph hold it. A struct has those of these members that it has a use for.
class Op {
 public:
  virtual ~Op() = default;

  /// For errors, profiles and graphs.
  virtual std::string_view name() const = 0;
  /// The output. It depends on nothing but the attributes and the inputs.
  virtual Value value(const Inputs& in) const = 0;
  /// The inputs' gradients. Written in ops, they have gradients in their turn.
  virtual Grads gradient(const Backprop& b) const = 0;
  /// The value again, in other ops, or empty. It serves for export and second derivatives, and where `gradient` is
  /// missing.
  virtual OpFormula formula() const = 0;
  /// What `gradient` needs. By default that is all inputs and the output.
  virtual Reads reads(const Outlines& in) const = 0;
  /// Like `gradient`, but it may add the first input's to `total`, where others wait, and leave that one out. For an op
  /// that takes one of n rows, that costs one step in backward, and not n.
  virtual Grads add_gradient(const Backprop& b, const Array& total) const = 0;

  // What a graph asks.

  /// The output's outline. Without it, the op ends a piece of graph.
  virtual std::optional<Inferred> infer(const Outlines& in) const = 0;
  /// Whether both are known to do the same. A struct with attributes needs an `operator==` for that.
  virtual bool equals(const Op& other) const = 0;
  /// The row of an elementwise table that the op is, if any.
  virtual std::optional<core::Formula> elementwise() const = 0;
  /// Whether `value` changes input `i` in place.
  virtual bool changes(std::size_t i) const = 0;
  /// `rank` is that of the first input. The default is `mixed`.
  virtual Samples samples(int rank) const = 0;

  /// The struct that the op was made of, or null if that is of another type.
  template <class Definition>
  const Definition* as() const {
    using Wrapped = detail::OpFrom<Definition>;
    return typeid(*this) == typeid(Wrapped) ? &static_cast<const Wrapped*>(this)->definition : nullptr;
  }
  /// For the tape or a graph to keep.
  virtual std::shared_ptr<const Op> move_to_heap() = 0;
};

namespace detail {

/// The formula's gradients where they have the values of an op's own, since loops in those have no derivative.
Grads with_history_of(const OpFormula& formula, Grads own, const Backprop& b);

// By name, so that a member with a wrong signature does not compile; and by use, for a template or an overload.
#define TARN_HAS(member, ...) \
  (                           \
      requires { &D::member; } || requires(const D& d) { d.member(__VA_ARGS__); })

/// Makes an Op of a struct.
template <class D>
class OpFrom final : public Op {
 public:
  explicit OpFrom(D&& given) : definition(std::move(given)) {}

  std::string_view name() const override { return definition.name; }
  Value value(const Inputs& in) const override { return definition.value(in); }
  Grads gradient(const Backprop& b) const override {
    if constexpr (has_gradient) {
      if (has_formula && b.creates_graph()) return with_history_of(formula(), definition.gradient(b), b);
      return definition.gradient(b);
    }
    if constexpr (has_formula) return b.through(formula(), b.grad);
    fail(name(), ": it has no gradient; give the op a `gradient` or a `formula`");
  }
  OpFormula formula() const override {
    if constexpr (has_formula) return [this](const std::vector<Tensor>& in) { return definition.formula(in); };
    return {};
  }
  Reads reads(const Outlines& in) const override {
    Reads kept{.output = has_gradient, .all_inputs = has_gradient};
    if constexpr (TARN_HAS(reads, in)) kept = definition.reads(in);
    kept.all_inputs |= has_formula;
    return kept;
  }
  Grads add_gradient(const Backprop& b, const Array& total) const override {
    if constexpr (TARN_HAS(add_gradient, b, total)) return definition.add_gradient(b, total);
    return gradient(b);
  }
  std::optional<Inferred> infer(const Outlines& in) const override {
    if constexpr (TARN_HAS(infer, in)) return definition.infer(in);
    return {};
  }
  bool equals(const Op& other) const override {
    const D* same_kind = other.as<D>();
    // One that is inherited would compare only a part.
    using OwnEquality = bool (D::*)(const D&) const;
    if constexpr (requires { static_cast<OwnEquality>(&D::operator==); })
      return same_kind != nullptr && definition == *same_kind;
    return same_kind != nullptr && std::is_empty_v<D>;
  }
  std::optional<core::Formula> elementwise() const override {
    if constexpr (requires { definition.elementwise(); }) return definition.elementwise();
    return {};
  }
  bool changes(std::size_t i) const override {
    if constexpr (TARN_HAS(changes, i)) return definition.changes(i);
    return false;
  }
  Samples samples(int rank) const override {
    if constexpr (TARN_HAS(samples, rank)) return definition.samples(rank);
    return elementwise() ? Samples::broadcast : Samples::mixed;
  }
  std::shared_ptr<const Op> move_to_heap() override { return std::make_shared<OpFrom>(std::move(definition)); }

  D definition;

 private:
  static constexpr bool has_gradient = TARN_HAS(gradient, std::declval<const Backprop&>());
  static constexpr bool has_formula = TARN_HAS(formula, std::declval<const std::vector<Tensor>&>());
};

#undef TARN_HAS

/// Every op goes through here: it is noted for later, or else timed, computed and recorded.
Tensor apply(Op&& op, const Inputs& in, Tensor* extra);
/// The same for an op that a graph has noted.
Tensor apply_noted(const std::shared_ptr<const Op>& op, const Inputs& in, Tensor* extra = nullptr);

}  // namespace detail

/// Runs an op, and records it if an input requires a gradient. `extra`, if it is given, gets that of the Value, which
/// must then be int64 and of the output's shape.
template <class Definition>
Tensor apply(Definition op, std::initializer_list<Tensor> inputs, Tensor* extra = nullptr) {
  return detail::apply(detail::OpFrom<Definition>(std::move(op)), Inputs{inputs}, extra);
}
template <class Definition>
Tensor apply(Definition op, const Inputs& inputs) {
  return detail::apply(detail::OpFrom<Definition>(std::move(op)), inputs, nullptr);
}

}  // namespace tarn
