// From a Model to protobuf's bytes.
#include <protozero/pbf_writer.hpp>

#include "fields.hpp"
#include "model.hpp"

namespace tarn::onnx {
namespace {

using Writer = protozero::pbf_writer;

// protozero drops an inner message that is empty, but the empty shape of a scalar has a meaning.
template <class Fill>
void add_message(Writer& parent, std::uint32_t tag, Fill fill) {
  std::string bytes;
  Writer inner(bytes);
  fill(inner);
  parent.add_message(tag, bytes);
}

void add_entry(Writer& parent, std::uint32_t tag, const std::string& key, const std::string& value) {
  Writer entry(parent, tag);
  entry.add_string(field::entry::key, key);
  entry.add_string(field::entry::value, value);
}

void add_tensor(Writer& parent, std::uint32_t tag, const Initializer& tensor) {
  namespace f = field::tensor;
  Writer out(parent, tag);
  for (const Index size : tensor.value.shape()) out.add_int64(f::dims, size);
  out.add_int64(f::type, tensor.narrowed_to != 0 ? tensor.narrowed_to : code_of(tensor.value.dtype()));
  out.add_string(f::name, tensor.name);
  if (!tensor.location.empty()) return add_entry(out, f::external, "location", tensor.location);
  const Array values = tensor.value.array().contiguous();
  std::string_view bytes = core::bytes_of(values);
  std::string low_bytes;
  if (const auto narrow = stored_type(tensor.narrowed_to)) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Index))
      low_bytes += bytes.substr(at, static_cast<std::size_t>(narrow->size));
    bytes = low_bytes;
  }
  out.add_bytes(f::raw, bytes.empty() ? "" : bytes.data(), bytes.size());
}

void add_graph(Writer& parent, std::uint32_t tag, const Model& model, const std::vector<Port>& inputs);

void add_attribute(Writer& node, const std::string& name, const Attribute& value) {
  namespace f = field::attribute;
  namespace holds = field::holds;
  Writer out(node, field::node::attribute);
  out.add_string(f::name, name);
  if (const auto* integer = std::get_if<Index>(&value)) out.add_int64(f::i, *integer);
  if (const auto* real = std::get_if<double>(&value)) out.add_float(f::f, static_cast<float>(*real));
  if (const auto* string = std::get_if<std::string>(&value)) out.add_string(f::s, *string);
  if (const auto* tensor = std::get_if<Tensor>(&value)) add_tensor(out, f::t, {"", *tensor});
  if (const auto* branch = std::get_if<Branch>(&value)) add_graph(out, f::g, **branch, {});
  if (const auto* integers = std::get_if<Ints>(&value)) {
    for (const Index each : *integers) out.add_int64(f::ints, each);
  }
  if (const auto* reals = std::get_if<Floats>(&value)) {
    for (const double each : *reals) out.add_float(f::floats, static_cast<float>(each));
  }
  if (const auto* strings = std::get_if<Strings>(&value)) {
    for (const std::string& each : *strings) out.add_string(f::strings, each);
  }
  constexpr std::array<Index, 9> types{0,        holds::i, holds::f,      holds::s, holds::ints, holds::floats,
                                       holds::t, holds::g, holds::strings};
  out.add_int64(f::type, types.at(value.index()));
}

void add_node(Writer& graph, const Node& node) {
  namespace f = field::node;
  Writer out(graph, field::graph::node);
  const std::size_t listed = branches_of(node).empty() ? node.inputs.size() : 1;
  for (std::size_t i = 0; i < listed; ++i) out.add_string(f::input, node.inputs.at(i));
  for (const std::string& name : node.outputs) out.add_string(f::output, name);
  out.add_string(f::name, node.name);
  out.add_string(f::op, node.op);
  for (const auto& [name, value] : node.attributes) add_attribute(out, name, value);
}

void add_port(Writer& graph, std::uint32_t tag, const Port& port) {
  Writer out(graph, tag);
  out.add_string(field::port::name, port.name);
  Writer type(out, field::port::type);
  Writer tensor(type, field::type::tensor);
  tensor.add_int64(field::tensor_type::element, code_of(port.dtype));
  if (!port.shape) return;
  add_message(tensor, field::tensor_type::shape, [&](Writer& shape) {
    for (int axis = 0; axis < port.shape->size(); ++axis) {
      add_message(shape, field::shape::dim, [&](Writer& dim) {
        const Index size = (*port.shape)[axis];
        if (size >= 0) dim.add_int64(field::dim::value, size);
        if (size == batch_size) dim.add_string(field::dim::name, "batch");
      });
    }
  });
}

void add_graph(Writer& parent, std::uint32_t tag, const Model& model, const std::vector<Port>& inputs) {
  namespace f = field::graph;
  Writer graph(parent, tag);
  for (const Node& node : model.nodes) add_node(graph, node);
  graph.add_string(f::name, "model");
  for (const Initializer& tensor : model.initializers) add_tensor(graph, f::initializer, tensor);
  for (const Port& port : inputs) add_port(graph, f::input, port);
  for (const Port& port : model.outputs) add_port(graph, f::output, port);
}

}  // namespace

std::string write_model(const Model& model) {
  namespace f = field::model;
  const auto check_size = [&](std::size_t size) {
    check(size <= largest_file, model.source, ": the model takes ", size, " bytes, but an ONNX file can have 2 GiB");
  };
  std::size_t weights = 0;
  for (const auto& [name, value, location, narrowed_to] : model.initializers)
    weights += location.empty() ? static_cast<std::size_t>(value.numel() * size_of(value.dtype())) : 0;
  check_size(weights);

  std::string bytes;
  Writer file(bytes);
  file.add_int64(f::ir_version, 8);
  file.add_string(f::producer, model.producer);
  file.add_string(f::doc, model.doc);
  add_graph(file, f::graph, model, model.inputs);
  add_message(file, f::opset, [&](Writer& opset) { opset.add_int64(field::opset::version, model.opset); });
  for (const auto& [key, value] : model.metadata) add_entry(file, f::metadata, key, value);
  check_size(bytes.size());
  return bytes;
}

}  // namespace tarn::onnx
