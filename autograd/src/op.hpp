// An op is a small struct of attributes, with its name, its value and its gradient:
//
//   struct Reshape {
//     static constexpr const char* name = "reshape";
//     Shape shape;
//     Value value(const Inputs& in) const { return in[0].reshape(shape); }
//     Grads gradient(const Backprop& b) const { return {b.grad.reshape(b.shape(0))}; }
//   };
//   apply(Reshape{shape}, {x});
//
// The value is computed on arrays. The gradient is written in ops on tensors, so it has a gradient in its turn. If it
// needs inputs or the output, the op says so in a third member, `reads`, and only those are kept. A compiled model
// can put an op off, and fuse it, if `infer` tells the result's outline beforehand.
#pragma once

#include <tarn/autograd/meaning.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/core/elementwise.hpp>

#include <any>
#include <span>

namespace tarn {

using graph::Meaning;

/// One gradient for each input. Those that are not wanted, or are zero everywhere, may be undefined or left off.
using Grads = std::vector<Tensor>;

/// An op's inputs.
struct Inputs {
  const Array& operator[](std::size_t i) const { return tensors[i].array(); }
  /// For one that may be left out, such as a bias: the array is then undefined.
  Array optional(std::size_t i) const { return tensors[i].defined() ? tensors[i].array() : Array(); }
  bool needs_grad(std::size_t i) const { return tarn::needs_grad(tensors[i]); }

  std::span<const Tensor> tensors;
};

/// The same before their values are known.
struct Outlines {
  const Array& operator[](std::size_t i) const { return tensors[i].outline(); }

  std::span<const Tensor> tensors;
};

/// What an op will give. An `extra` that the user gets is int64, and lies as the output does.
struct Inferred {
  Inferred(Array result) : output(std::move(result)) {}
  static Inferred view(Array result) {
    Inferred inferred(std::move(result));
    inferred.is_view = true;
    return inferred;
  }

  Array output;                ///< An outline.
  bool is_view = false;        ///< It shares the memory of the first input.
  bool checks_values = false;  ///< The op may throw because of them, which must not be put off.
};

/// What an op computes: its output, and perhaps by-products for its gradient.
struct Value {
  Value(Array result, Array second = {}, std::any rest = {})
      : output(std::move(result)), extra(std::move(second)), notes(std::move(rest)) {}

  Array output;
  Array extra;  ///< It is watched for changes, so a user may be given it.
  std::any notes;
};

/// Which of the first inputs a gradient reads, and whether it reads the output.
struct Reads {
  std::array<bool, 48> inputs{};
  bool output = false;
};

/// For a graph, which may run an op on a few samples at a time: which inputs it would then cut along axis 0. The op's
/// value must take any length of that axis.
enum class Samples {
  mixed,  ///< None, since its outputs depend on other samples.
  first_input,
  all_inputs,
  broadcast,  ///< Those that are not repeated along it.
};

/// What an op's gradient is worked out from.
class Backprop {
 public:
  Backprop(Tensor output_grad, const std::shared_ptr<Node>& node, const std::vector<bool>& wanted)
      : grad(std::move(output_grad)), node_(node), wanted_(wanted) {}

  bool wants(std::size_t i) const { return wanted_[i]; }
  /// The shape of a wanted input, and the order of its axes in memory.
  const Shape& shape(std::size_t i) const;
  const Shape& order(std::size_t i) const;
  /// These two are undefined unless the op reads them. Under create_graph they have their history again.
  Tensor input(std::size_t i) const;
  Tensor output() const;
  const Array& extra() const;
  const std::any& notes() const;

  /// formula() if input `i` is wanted, summed over the axes along which that input was broadcast.
  template <class Formula>
  Tensor for_input(std::size_t i, Formula formula) const {
    return wants(i) ? unbroadcast(formula(), i) : Tensor();
  }

  /// The gradients of the first `count` inputs under create_graph, for an op whose kernels have none of their own:
  /// `formula` gives the value again from other ops, and the tape runs back over those from `seed`.
  Grads through(std::size_t count, const std::function<Tensor(const Grads& inputs)>& formula, const Tensor& seed) const;

  Tensor grad;  ///< Of the output.

 private:
  Tensor unbroadcast(const Tensor& full, std::size_t i) const;

  const std::shared_ptr<Node>& node_;
  const std::vector<bool>& wanted_;
};

/// Any op, as the tape holds it.
class Op {
 public:
  virtual ~Op() = default;
  virtual std::string_view name() const = 0;
  virtual Value value(const Inputs& in) const = 0;
  virtual Reads reads(const Inputs& in) const = 0;
  virtual Grads gradient(const Backprop& b) const = 0;
  /// An op that takes a part of its first input may add its gradient to that part of `total`. Taking each of n rows
  /// then costs n steps in backward, and not n * n. Returns false if it does not.
  virtual bool add_gradient(const Backprop& b, const Array& total) const = 0;
  virtual std::shared_ptr<const Op> move_to_heap() = 0;

  // What a graph asks.

  /// Nothing if the op cannot tell without running. Throws as `value` would for inputs of a wrong shape or dtype.
  virtual std::optional<Inferred> infer(const Outlines& in) const = 0;
  /// Whether both are known to do the same. An op with attributes needs an `operator==` for that.
  virtual bool equals(const Op& other) const = 0;
  /// The formula, if the op is a row of an elementwise table.
  virtual std::optional<core::Formula> formula() const = 0;
  /// Whether `value` changes input `i` in place.
  virtual bool changes(std::size_t i) const = 0;
  /// `rank` is that of the first input.
  virtual Samples samples(int rank) const = 0;
  /// For export. An op without one cannot leave tarn.
  virtual Meaning meaning() const = 0;
};

/// Makes an Op of a struct like the one above, which needs only the members that it has a use for.
template <class Definition>
class OpFrom final : public Op {
 public:
  explicit OpFrom(Definition definition) : op_(std::move(definition)) {}

  std::string_view name() const override { return op_.name; }
  Value value(const Inputs& in) const override { return op_.value(in); }
  Reads reads(const Inputs& in) const override {
    if constexpr (requires { op_.reads(in); }) return op_.reads(in);
    return {};
  }
  Grads gradient(const Backprop& b) const override {
    if constexpr (requires { op_.gradient(b); }) return op_.gradient(b);
    fail(name(), ": it has no gradient");
  }
  bool add_gradient(const Backprop& b, const Array& total) const override {
    if constexpr (requires { op_.add_gradient(b, total); }) return op_.add_gradient(b, total), true;
    return false;
  }
  std::shared_ptr<const Op> move_to_heap() override { return std::make_shared<OpFrom>(std::move(op_)); }
  std::optional<Inferred> infer(const Outlines& in) const override {
    if constexpr (requires { op_.infer(in); }) return op_.infer(in);
    return {};
  }
  bool equals(const Op& other) const override {
    if (typeid(other) != typeid(OpFrom)) return false;
    // One that is inherited would compare only a part.
    using OwnEquality = bool (Definition::*)(const Definition&) const;
    if constexpr (requires { static_cast<OwnEquality>(&Definition::operator==); })
      return op_ == static_cast<const OpFrom&>(other).op_;
    return std::is_empty_v<Definition>;
  }
  std::optional<core::Formula> formula() const override {
    if constexpr (requires { op_.formula(); }) return op_.formula();
    return {};
  }
  bool changes(std::size_t i) const override {
    if constexpr (requires { op_.changes(i); }) return op_.changes(i);
    return false;
  }
  Samples samples(int rank) const override {
    if constexpr (requires { op_.samples(rank); }) return op_.samples(rank);
    return formula() ? Samples::broadcast : Samples::mixed;
  }
  Meaning meaning() const override {
    if constexpr (requires { op_.meaning(); }) return op_.meaning();
    return {};
  }
  const Definition& definition() const { return op_; }

 private:
  Definition op_;
};

/// The struct that `op` was made of, or null if that is of another type.
template <class Definition>
const Definition* definition_of(const Op& op) {
  return typeid(op) == typeid(OpFrom<Definition>) ? &static_cast<const OpFrom<Definition>&>(op).definition() : nullptr;
}

/// Every op goes through here: it is timed, computed, checked for NaN if that is asked for, and recorded. `extra`, if
/// it is given, gets the value's.
Tensor apply(Op&& op, const Inputs& in, Tensor* extra = nullptr);
/// The same for an op that a graph holds.
Tensor apply_again(const std::shared_ptr<const Op>& op, const Inputs& in, Tensor* extra = nullptr);

template <class Definition>
Tensor apply(Definition definition, std::initializer_list<Tensor> inputs, Tensor* extra = nullptr) {
  return apply(OpFrom(std::move(definition)), Inputs{inputs}, extra);
}

}  // namespace tarn
