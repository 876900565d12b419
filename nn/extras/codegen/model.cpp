// Goes through a model's nodes, and tries each in integers and then in floats.
#include "integers.hpp"

namespace tarn::codegen {

std::vector<Shape> translate(const onnx::Model& model, SymbolTable& table) {
  std::map<std::string, Operand> operands{{"", {}}};
  Index at = 0;
  for (const onnx::Port& port : model.inputs) {
    const Shape shape = port.shape.value_or(Shape());
    Symbol* const floats = add_symbol(table, {.kind = Symbol::input, .shape = shape, .type = Type::f32, .port_at = at});
    operands[port.name] = {port.dtype == boolean ? map("$0 != 0", {floats}, Type::u8)
                                                 : cast(floats, type_for(port.dtype))};
    at += shape.numel();
  }
  std::map<std::string, Tensor> constants;
  for (const onnx::Initializer& tensor : model.initializers) constants[tensor.name] = tensor.value;
  // A constant belongs to the first layer that uses it.
  const auto operand_for = [&](const std::string& name) {
    if (!operands.contains(name)) {
      const Tensor& values = constants.at(name);
      operands[name] = {.symbol = constant(table, values, type_for(values.dtype()), name), .constant = values};
    }
    return operands.at(name);
  };
  std::set<std::string> quantized_later;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (node->op == "QuantizeLinear" || quantized_later.contains(node->outputs[0]))
      quantized_later.insert(node->inputs.begin(), node->inputs.end());
  }
  for (const onnx::Node& node : model.nodes) {
    table.layers = node.layers;
    try {
      std::vector<Operand> inputs;
      inputs.reserve(node.inputs.size());
      for (const std::string& name : node.inputs) inputs.push_back(operand_for(name));
      if (const std::optional<Operand> output = in_integers(node, inputs, quantized_later.contains(node.outputs[0]))) {
        operands[node.outputs[0]] = *output;
        continue;
      }
      Call call{node, {}, {}};
      for (const Operand& x : inputs) {
        call.inputs.push_back(values_of(x));
        call.constants.push_back(x.constant);
      }
      const Symbols outputs = translate(call);
      outputs[0]->is_raw = node.layers == onnx::Strings{onnx::normalization_key};
      for (std::size_t i = 0; i < node.outputs.size(); ++i) operands[node.outputs[i]] = {outputs.at(i)};
    } catch (const Error& error) {
      fail(error.what(), node.layers.empty() || node.layers[0].empty() ? "" : " in layer " + node.layers[0]);
    }
  }
  table.layers = {};
  std::vector<Shape> shapes;
  at = 0;
  for (const onnx::Port& port : model.outputs) {
    Symbol* const y = values_of(operand_for(port.name));
    add_output(y, at);
    at += shapes.emplace_back(y->shape).numel();
  }
  return shapes;
}

}  // namespace tarn::codegen
