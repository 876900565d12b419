#include "builder.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>

namespace tarn::onnx {

Wire Wire::number(double value) const { return graph->constant(full({}, value, dtype)); }

Wire Wire::into(const std::string& op, const std::vector<Wire>& more, const Attributes& attributes) const {
  std::vector<Wire> inputs{*this};
  inputs.insert(inputs.end(), more.begin(), more.end());
  while (!inputs.back().defined()) inputs.pop_back();
  return graph->add(op, inputs, attributes, {dtype})[0];
}

Wire Wire::to(DType target) const {
  return dtype == target ? *this : into("Cast", {}, {{"to", code_of(target)}}).known_as(target);
}

Wire Wire::reshape(const Shape& shape) const {
  const bool has_zero = std::count(shape.begin(), shape.end(), 0) > 0;
  return into("Reshape", {graph->integers(ints_of(shape))}, has_zero ? Attributes{{"allowzero", 1}} : Attributes());
}

Wire Wire::expand(const Shape& shape) const { return into("Expand", {graph->integers(ints_of(shape))}); }

Wire Wire::permute(const Shape& axes) const {
  return std::is_sorted(axes.begin(), axes.end()) ? *this : into("Transpose", {}, {{"perm", ints_of(axes)}});
}

Wire Wire::slice(Index axis, Index start, Index stop, Index step) const {
  return into("Slice",
              {graph->integers({start}), graph->integers({stop}), graph->integers({axis}), graph->integers({step})});
}

Wire Wire::reduce(const std::string& op, const Shape& axes, bool keepdim) const {
  if (axes.empty()) return *this;
  if (op == "ReduceSum") return into(op, {graph->integers(ints_of(axes))}, {{"keepdims", Index{keepdim}}});
  return into(op, {}, {{"axes", ints_of(axes)}, {"keepdims", Index{keepdim}}});
}

Wire operator+(const Wire& x, const Wire& y) { return x.into("Add", {y}); }
Wire operator-(const Wire& x, const Wire& y) { return x.into("Sub", {y}); }
Wire operator*(const Wire& x, const Wire& y) { return x.into("Mul", {y}); }
Wire operator/(const Wire& x, const Wire& y) { return x.into("Div", {y}); }
Wire operator+(const Wire& x, double y) { return y == 0 ? x : x + x.number(y); }
Wire operator*(const Wire& x, double y) { return y == 1 ? x : x * x.number(y); }

Wire power_of(const Wire& x, double exponent) {
  if (exponent == 1) return x;
  return exponent == 2 ? x * x : exponent == 0.5 ? x.into("Sqrt") : x.into("Pow", {x.number(exponent)});
}

// ONNX Runtime has no Where for bool.
Wire choose(const Wire& condition, const Wire& yes, const Wire& no) {
  if (yes.dtype == boolean) return choose(condition, yes.to(int64), no.to(int64)).to(boolean);
  return condition.into("Where", {yes, no}).known_as(yes.dtype);
}

Tensor without_repeats(Tensor values) {
  for (int axis = 0; axis < values.dim(); ++axis) {
    if (values.size(axis) > 1 && (values == values.slice(axis, 0, 1)).all().item<bool>())
      values = values.slice(axis, 0, 1);
  }
  return values;
}

std::string Builder::new_name(const std::string& wanted) {
  const Index earlier = uses_[wanted]++;
  return earlier == 0 ? wanted : new_name(text(wanted, '_', earlier));
}

std::vector<Wire> Builder::add(const std::string& op, const std::vector<Wire>& inputs, const Attributes& attributes,
                               const std::vector<DType>& outputs) {
  Node node{
      .op = op, .attributes = attributes, .name = new_name(layer.empty() ? op : layer + '/' + op), .layers = {layer}};
  for (const Wire& input : inputs) node.inputs.push_back(input.name);
  std::vector<Wire> wires;
  for (const DType dtype : outputs) {
    node.outputs.push_back(wires.empty() ? node.name : new_name(node.name + "/more"));
    wires.push_back({this, node.outputs.back(), dtype});
  }
  model.nodes.push_back(std::move(node));
  return wires;
}

Wire Builder::constant(const Tensor& value, const std::string& name) {
  Wire wire = add("Constant", {}, {{"value", value}}, {value.dtype()})[0];
  if (!name.empty()) wire.name = model.nodes.back().outputs[0] = new_name(name);
  return wire;
}

Wire Builder::integers(const Ints& values) { return constant(from_vector(values, {std::ssize(values)})); }

Wire Builder::weight(const std::string& key, const Tensor& value) {
  model.initializers.push_back({new_name(key), value});
  return {this, model.initializers.back().name, value.dtype()};
}

}  // namespace tarn::onnx
