// An expression, a step at a time on whole arrays. All have the expression's rank, so broadcasting lines them up.
#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {

using Kind = Expression::Kind;

Shape shape_along(const Expression& expression, AxisSet axes) {
  Shape shape = expression.sizes;
  for (int axis = 0; axis < shape.size(); ++axis) shape[axis] = axes[static_cast<std::size_t>(axis)] ? shape[axis] : 1;
  return shape;
}

// For each element that an access sees, its row-major place in the array, or -1 in the padding.
std::vector<Index> places_of(const Expression& expression, const Access& access) {
  const Shape seen = shape_along(expression, set_of(access.axes));
  const Shape steps = dense_strides(seen, order_of(Layout::planar, seen.size()));
  const Shape shape = expression.shape_of(access);
  std::vector<Index> places;
  for (Index element = 0; element < seen.numel(); ++element) {
    Shape at;
    for (const Index axis : access.axes) at.push_back(element / steps[axis] % seen[axis]);
    for (std::size_t i = 3; access.windows && i-- > 0 && access.spatial_axis(i) >= 2;) {
      const Axis& window = access.windows->axes[i];
      Index& position = at[access.spatial_axis(i)];
      position = position * window.stride - window.before + at[-1] % window.kernel * window.dilation;
      at[-1] /= window.kernel;
    }
    Index place = 0;
    for (int axis = 0; axis < shape.size() && place >= 0; ++axis)
      place = at[axis] >= 0 && at[axis] < shape[axis] ? place * shape[axis] + at[axis] : -1;
    places.push_back(place);
  }
  return places;
}

Array load(const Expression& expression, const Access& access, const Array& array) {
  const Doubles source(array);
  Array values = Array::empty(shape_along(expression, set_of(access.axes)), float64);
  auto* out = values.writable<double>();
  for (const Index place : places_of(expression, access))
    *out++ = place >= 0 ? source[place] : access.windows.value().fill;
  return values;
}

void add_to(const Array& total, const Expression& expression, const Access& access, const Array& values) {
  const Doubles terms(values.expand(shape_along(expression, set_of(access.axes))));
  auto* out = total.writable<double>();
  for (Index i = 0; const Index place : places_of(expression, access)) {
    if (place >= 0) out[place] += terms[i];
    ++i;
  }
}

Array step(const Expression::Node& node, const Shape& shape, Operands in) {
  switch (node.kind) {
    case Kind::map: return core::map(node.formula, in, in[0].dtype());
    case Kind::where: return where(in[0].to(boolean), in[1], in[2]);
    case Kind::reduce: return reduce_to(node.reduce, in[0], shape);
    case Kind::copy: return in[0].expand(shape);
    default: return Array::full(shape, node.number, float64);
  }
}

}  // namespace

void evaluate(const Expression& expression, DType dtype, std::span<const Array> inputs,
              std::span<const Array> outputs) {
  const std::vector<int> uses = expression.count_uses();
  std::vector<Array> values(uses.size());
  for (std::size_t v = 0; v < values.size(); ++v) {
    if (uses[v] == 0) continue;
    const Expression::Node& node = expression.nodes[v];
    Operands operands;
    std::ranges::transform(node.operands, operands.begin(), [&](std::size_t operand) { return values[operand]; });
    const Array value = node.kind == Kind::load ? load(expression, node.access, inputs[node.access.array])
                                                : step(node, shape_along(expression, node.axes), operands);
    values[v] = value.to(dtype);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined()) continue;
    const Array total = Array::full(outputs[i].shape(), 0, float64);
    for (const auto& [access, value] : expression.stores) {
      if (access.array == i) add_to(total, expression, access, values[value]);
    }
    outputs[i].copy_from(total);
  }
}

}  // namespace tarn::core::reference
