#include "array/broadcast.hpp"

namespace tarn::core {

Broadcast::Broadcast(std::string_view op, const Operands& operands) : shape(operands[0].shape()) {
  for (const Array& operand : operands) {
    if (operand.shape() != shape) shape = broadcast(op, shape, operand.shape());
  }
  // The operand with the most elements of its own leads. Those that it repeats say nothing of an order.
  const auto own_elements = [](const Array& operand) {
    Index count = operand.defined() ? 1 : 0;
    for (int axis = 0; axis < operand.rank(); ++axis) count *= operand.strides()[axis] > 0 ? operand.shape()[axis] : 1;
    return count;
  };
  const Array& leader = *std::max_element(operands.begin(), operands.end(), [&](const Array& a, const Array& b) {
    return own_elements(a) < own_elements(b);
  });
  order = leader.shape() == shape ? leader.memory_order() : leader.expand(shape).memory_order();
}

Walk Broadcast::walk(const Array& result, Operands& operands) const {
  const auto together = [&] { return Walk(shape, order, {&result, &operands[0], &operands[1], &operands[2]}); };
  Walk walk = together();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (walk.steps()[i + 1] <= 1) continue;
    operands[i] = operands[i].expand(with_rank(operands[i].shape(), shape.size())).in_order(order);
    walk = together();
  }
  return walk;
}

}  // namespace tarn::core
