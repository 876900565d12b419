// Tensor's members that change it in place.
#include <tarn/autograd/math.hpp>
#include <tarn/core/elementwise.hpp>

#include "graph/capture.hpp"

namespace tarn {
namespace {

void refuse_weight(std::string_view op, const Tensor& target) {
  check(!needs_grad(target) || !is_leaf(target), op, ": the tensor of shape ", target.shape(),
        " is a leaf that requires a gradient, so a change in place cannot be recorded; to update a weight, use "
        "tarn::NoGrad");
}

}  // namespace

const Tensor& Tensor::copy_(const Operand& source) const {
  const Tensor& values = source.exact();
  refuse_weight("copy_", *this);
  check(!needs_grad(*this) && !needs_grad(values), "copy_: it is not recorded, but the tensor of shape ",
        needs_grad(values) ? values.shape() : shape(),
        " requires a gradient; make a new tensor with where or cat, or detach() both sides if no gradient is to flow");
  const Array& target = array();
  const Array& given = values.array();
  const OpTimer timer("copy_");
  target.copy_from(given);
  return *this;
}

const Tensor& Tensor::update(char symbol, const Operand& other) const {
  using core::Binary;
  const Binary op = symbol == '+'   ? Binary::add
                    : symbol == '-' ? Binary::sub
                    : symbol == '*' ? Binary::mul
                                    : Binary::div;
  const Tensor operand = other.promoted_for(*this);
  const auto result = [&] {
    const Tensor& x = *this;
    return (symbol == '+'   ? x + operand
            : symbol == '-' ? x - operand
            : symbol == '*' ? x * operand
                            : x / operand)
        .to(dtype());
  };
  // In a compiled model, `x += y` becomes `x = x + y` where nobody can tell, so that the graph can go on.
  graph::Capture* const capture = graph::Capture::current();
  const bool keeps_history = !requires_grad() || grad_enabled();
  if (capture != nullptr && (is_pending() || operand.is_pending()) && keeps_history && is_floating(dtype()) &&
      capture->is_private(*this) && core::broadcast(core::name_of(op), shape(), operand.shape()) == shape()) {
    capture->replace(*this, result());
    return *this;
  }
  if (!needs_grad(*this) && !needs_grad(operand)) {
    const Array& target = array();
    const Array& given = operand.array();
    const OpTimer timer("update in place");
    const Array changed = target.is_borrowed() ? target.clone() : target;  // Kernels read past an array's end.
    core::binary_in_place(op, changed, given.is_borrowed() ? given.clone() : given);
    if (target.is_borrowed()) target.copy_from(changed);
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
  storage->settle(true);
  check(storage.use_count() - storage->saved == 1, name, ": the tensor of shape ", shape(),
        " shares its data with a view, a detached tensor or an op of your own, whose gradient would go wrong; write x "
        "= x ",
        symbol, " y, and join changed parts with cat or where");
  const Tensor updated = result();
  if (requires_grad()) updated.node()->keeps_grad = std::exchange(node()->keeps_grad, false);
  Node::replace(*this, updated);
  return *this;
}

const Tensor& Tensor::operator+=(const Operand& other) const { return update('+', other); }
const Tensor& Tensor::operator-=(const Operand& other) const { return update('-', other); }
const Tensor& Tensor::operator*=(const Operand& other) const { return update('*', other); }
const Tensor& Tensor::operator/=(const Operand& other) const { return update('/', other); }

}  // namespace tarn
