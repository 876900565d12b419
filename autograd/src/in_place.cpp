// Tensor's members that change it in place.
#include <tarn/autograd/math.hpp>
#include <tarn/core/elementwise.hpp>

#include "node.hpp"

namespace tarn {
namespace {

void refuse_weight(std::string_view op, const Tensor& target) {
  check(!needs_grad(target) || !is_leaf(target), op, ": the tensor of shape ", target.shape(),
        " is a leaf that requires a gradient, so a change in place cannot be recorded; to update a weight, use "
        "tarn::NoGrad");
}

// A change in place, for a tracer to list. Its inputs are the target and the operand.
struct Update {
  static constexpr const char* name = "update";
  core::Binary op;
  Value value(const Inputs& in) const {
    core::binary_in_place(op, in[0], in[1]);
    return Array::full({}, 0, boolean);
  }
  static bool changes(std::size_t i) { return i == 0; }
};

// Whether, for a tracer, `x += y` may become `x = x + y`, which a graph can improve.
bool may_replace(const Tracer& tracer, const Tensor& x) {
  return tracer.has_made(x) && !x.requires_grad() && x.array().storage().use_count() == 1 && is_floating(x.dtype()) &&
         x.array().is_dense();
}

}  // namespace

const Tensor& Tensor::copy_(const Operand& source) const {
  const Tensor& values = source.exact();
  refuse_weight("copy_", *this);
  check(!needs_grad(*this) && !needs_grad(values), "copy_: it is not recorded, but the tensor of shape ",
        needs_grad(values) ? values.shape() : shape(),
        " requires a gradient; make a new tensor with where or cat, or detach() both sides if no gradient is to flow");
  array().copy_from(values.array());
  return *this;
}

const Tensor& Tensor::update(char symbol, const Operand& other) const {
  using core::Binary;
  const Binary op = symbol == '+'   ? Binary::add
                    : symbol == '-' ? Binary::sub
                    : symbol == '*' ? Binary::mul
                                    : Binary::div;
  const Tensor operand = other.promoted_for(*this);
  Tracer* const tracer = Tracer::current();
  if (!needs_grad(*this) && !needs_grad(operand) && (tracer == nullptr || !may_replace(*tracer, *this))) {
    tracer != nullptr ? void(apply(Update{op}, {*this, operand})) : core::binary_in_place(op, array(), operand.array());
    return *this;
  }

  // What is recorded is a new tensor, which takes this one's place. The old values stay, for the ops that saved them,
  // so no one else may be looking at them.
  const std::string name = text(core::name_of(op), '_');
  refuse_weight(name, *this);
  check(state().frozen == nullptr, name, ": the tensor of shape ", shape(),
        " is a frozen weight, and would become the result of an op; detach() the other side");
  check(is_floating(dtype()), name, ": a result of ", operand.dtype(), " cannot be stored in ", dtype());
  check(core::broadcast(name, shape(), operand.shape()) == shape(), name, ": shape ", operand.shape(),
        " does not fit into ", shape());
  const auto& storage = array().storage();
  check(storage.use_count() - storage->saved == 1, name, ": the tensor of shape ", shape(),
        " shares its data with a view, a detached tensor or an op of your own, whose gradient would go wrong; write x "
        "= x ",
        symbol, " y, and join changed parts with cat or where");
  const Tensor& x = *this;
  const Tensor result = (symbol == '+'   ? x + operand
                         : symbol == '-' ? x - operand
                         : symbol == '*' ? x * operand
                                         : x / operand)
                            .to(dtype());
  if (requires_grad()) result.node()->keeps_grad = std::exchange(node()->keeps_grad, false);
  if (tracer != nullptr) tracer->rename(*this, result);
  Node::replace(*this, result);
  return *this;
}

const Tensor& Tensor::operator+=(const Operand& other) const { return update('+', other); }
const Tensor& Tensor::operator-=(const Operand& other) const { return update('-', other); }
const Tensor& Tensor::operator*=(const Operand& other) const { return update('*', other); }
const Tensor& Tensor::operator/=(const Operand& other) const { return update('/', other); }

}  // namespace tarn
