#include <tarn/core/expression.hpp>

namespace tarn::core {

using Value = Expression::Value;

AxisSet set_of(const Shape& axes) {
  AxisSet set;
  for (const Index axis : axes) set.set(static_cast<std::size_t>(axis));
  return set.reset(0);
}

Value Expression::add(Node node) {
  const auto found = static_cast<Value>(std::ranges::find(nodes, node) - nodes.begin());
  if (found == nodes.size()) nodes.push_back(std::move(node));
  return found;
}

Value Expression::load(const Access& access) {
  return add({.kind = Kind::load, .axes = set_of(access.axes), .access = access});
}

Value Expression::constant(double number) { return add({.kind = Kind::constant, .number = number}); }

Value Expression::map(const Formula& formula, std::vector<Value> operands) {
  AxisSet axes;
  for (const Value x : operands) axes |= nodes[x].axes;
  return add({Kind::map, axes, std::move(operands), formula});
}

Value Expression::repeated(Value x, AxisSet axes) {
  return (axes & ~nodes[x].axes).none() ? x : add({Kind::copy, nodes[x].axes | axes, {x}});
}

Value Expression::where(Value condition, Value yes, Value no) {
  return add({Kind::where, nodes[condition].axes | nodes[yes].axes | nodes[no].axes, {condition, yes, no}});
}

Value Expression::reduce(Reduce op, Value x, AxisSet over) {
  if (over.none()) return x;
  x = repeated(x, over);
  return add({.kind = Kind::reduce, .axes = nodes[x].axes & ~over, .operands = {x}, .reduce = op});
}

// A kernel that adds to windows can repeat a value for each tap.
void Expression::store(const Access& access, Value x) {
  stores.push_back({access, repeated(x, set_of(access.windows ? access.axes.without(-1) : access.axes))});
}

Shape Expression::shape_of(const Access& access) const {
  Shape shape;
  for (const Index axis : access.axes) shape.push_back(sizes[axis]);
  if (!access.windows) return shape;
  for (std::size_t i = 0; i < 3; ++i) {
    if (access.spatial_axis(i) >= 2) shape[access.spatial_axis(i)] = access.windows->axes[i].input;
  }
  return shape.without(-1);
}

std::vector<int> Expression::count_uses() const {
  std::vector<int> uses(nodes.size());
  for (const Store& stored : stores) ++uses[stored.value];
  for (Value v = nodes.size(); v-- > 0;) {
    if (uses[v] == 0) continue;
    for (const Value operand : nodes[v].operands) ++uses[operand];
  }
  return uses;
}

}  // namespace tarn::core
