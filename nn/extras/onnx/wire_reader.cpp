// From protobuf's bytes to a Model.
#include <charconv>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "fields.hpp"
#include "model.hpp"

namespace tarn::onnx {
namespace {

using protozero::pbf_wire_type;

// An entry takes two bytes in a file and a hundred in memory.
constexpr std::size_t most_entries = 4'000'000;

constexpr int deepest_branch = 16;

// A message's fields by their numbers. Of one that should come once, the last counts.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  template <class Visit>
  void each_string(std::uint32_t tag, Visit visit) const {
    for (auto in = reader(); in.next(tag, pbf_wire_type::length_delimited);) visit(view(in));
  }
  std::optional<std::string_view> find(std::uint32_t tag) const {
    std::optional<std::string_view> last;
    each_string(tag, [&](std::string_view bytes) { last = bytes; });
    return last;
  }
  std::string string(std::uint32_t tag) const { return std::string(find(tag).value_or("")); }
  Message message(std::uint32_t tag) const { return Message(find(tag).value_or("")); }

  // Lists may be packed or not.
  Ints integers(std::uint32_t tag) const {
    Ints values;
    for (auto in = reader(); in.next(tag);) {
      if (in.has_wire_type(pbf_wire_type::varint)) {
        values.push_back(in.get_int64());
      } else if (in.has_wire_type(pbf_wire_type::length_delimited)) {
        for (const Index value : in.get_packed_int64()) values.push_back(value);
      } else {
        in.skip();
      }
    }
    return values;
  }
  template <class Real>
  std::vector<Real> reals(std::uint32_t tag) const {
    constexpr bool single = sizeof(Real) == 4;
    std::vector<Real> values;
    const auto append = [&](const auto& packed) { values.insert(values.end(), packed.begin(), packed.end()); };
    for (auto in = reader(); in.next(tag);) {
      if (in.has_wire_type(single ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64)) {
        values.push_back(static_cast<Real>(single ? in.get_float() : in.get_double()));
      } else if (in.has_wire_type(pbf_wire_type::length_delimited)) {
        single ? append(in.get_packed_float()) : append(in.get_packed_double());
      } else {
        in.skip();
      }
    }
    return values;
  }
  Index integer(std::uint32_t tag, Index otherwise = 0) const {
    const Ints values = integers(tag);
    return values.empty() ? otherwise : values.back();
  }

 private:
  protozero::pbf_reader reader() const { return {bytes_.data(), bytes_.size()}; }
  static std::string_view view(protozero::pbf_reader& in) {
    const protozero::data_view bytes = in.get_view();
    return {bytes.data(), bytes.size()};
  }

  std::string_view bytes_;
};

template <class T>
std::string_view bytes_in(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// The values of a tensor that has a list for its type, as `raw_data` would have them.
std::string typed_values(const Message& tensor, core::StoredType type) {
  namespace f = field::tensor;
  if (type.kind == core::StoredType::floating && type.size > 2) {
    return type.size == 4 ? std::string(bytes_in(tensor.reals<float>(f::floats)))
                          : std::string(bytes_in(tensor.reals<double>(f::doubles)));
  }
  const bool wide_unsigned = type.kind == core::StoredType::unsigned_integer && type.size >= 4;
  std::string bytes;
  for (const Index value : tensor.integers(wide_unsigned ? f::uint64s : type.size == 8 ? f::int64s : f::int32s))
    bytes.append(reinterpret_cast<const char*>(&value), static_cast<std::size_t>(type.size));
  return bytes;
}

// The names that a branch uses and does not make.
std::set<std::string> taken_from_outside(const Model& branch) {
  std::set<std::string> names;
  for (const Port& output : branch.outputs) names.insert(output.name);
  for (const Node& node : branch.nodes) names.insert(node.inputs.begin(), node.inputs.end());
  for (const Node& node : branch.nodes) {
    for (const std::string& name : node.outputs) names.erase(name);
  }
  names.erase("");
  return names;
}

class ModelReader {
 public:
  ModelReader(std::string source, const ExternalData& external) : external_(external) {
    model_.source = std::move(source);
  }

  Model read(const Message& file) {
    namespace f = field::model;
    check(file.find(f::graph).has_value(), model_.source, ": the file has no graph, so it is not an ONNX model");
    model_.producer = file.string(f::producer);
    model_.doc = file.string(f::doc);
    model_.metadata = entries(file, f::metadata);
    each(file, f::opset, [&](const Message& opset) {
      if (is_standard(opset.string(field::opset::domain))) model_.opset = opset.integer(field::opset::version);
    });
    read_graph(file.message(f::graph), model_);
    return std::move(model_);
  }

 private:
  static bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

  template <class Visit>
  void each_string(const Message& parent, std::uint32_t tag, Visit visit) {
    parent.each_string(tag, [&](std::string_view bytes) {
      check(++entries_ <= most_entries, model_.source, ": the graph has more than ", most_entries,
            " nodes, names and attributes");
      visit(bytes);
    });
  }
  template <class Visit>
  void each(const Message& parent, std::uint32_t tag, Visit visit) {
    each_string(parent, tag, [&](std::string_view bytes) { visit(Message(bytes)); });
  }

  Metadata entries(const Message& parent, std::uint32_t tag) {
    Metadata all;
    each(parent, tag, [&](const Message& e) { all[e.string(field::entry::key)] = e.string(field::entry::value); });
    return all;
  }

  void read_graph(const Message& graph, Model& into) {
    namespace f = field::graph;
    if (graph.find(f::sparse)) model_.unsupported.emplace_back("sparse initializers");
    std::set<std::string> weights;
    each(graph, f::initializer, [&](const Message& tensor) {
      const std::string name = tensor.string(field::tensor::name);
      into.initializers.push_back({name, read_tensor(tensor, name)});
      weights.insert(name);
    });
    each(graph, f::input, [&](const Message& port) {
      if (!weights.contains(port.string(field::port::name))) into.inputs.push_back(read_port(port));
    });
    each(graph, f::output, [&](const Message& port) { into.outputs.push_back(read_port(port)); });
    each(graph, f::node, [&](const Message& node) { into.nodes.push_back(read_node(node)); });
  }

  // Its weights join the model's, under names that no other branch has.
  Branch read_branch(const Message& graph) {
    check(++depth_ <= deepest_branch, model_.source, ": branches are nested more than ", deepest_branch, " deep");
    Model branch{.source = model_.source, .producer = model_.producer, .opset = model_.opset};
    read_graph(graph, branch);
    --depth_;
    for (const Initializer& tensor : std::exchange(branch.initializers, {})) {
      model_.initializers.push_back({text(tensor.name, '#', model_.initializers.size()), tensor.value});
      branch.nodes.push_back({"Identity", {model_.initializers.back().name}, {tensor.name}});
    }
    branch.inputs.clear();
    for (const std::string& name : taken_from_outside(branch)) branch.inputs.push_back({name});
    return std::make_shared<const Model>(std::move(branch));
  }

  Node read_node(const Message& message) {
    namespace f = field::node;
    const std::string domain = message.string(f::domain);
    Node node{.op = (is_standard(domain) ? "" : domain + '.') + message.string(f::op), .name = message.string(f::name)};
    each_string(message, f::input, [&](std::string_view name) { node.inputs.emplace_back(name); });
    each_string(message, f::output, [&](std::string_view name) { node.outputs.emplace_back(name); });
    each(message, f::attribute, [&](const Message& attribute) {
      node.attributes[attribute.string(field::attribute::name)] = read_attribute(attribute, node.name);
    });
    for (const Branch& branch : branches_of(node)) {
      node.inputs.resize(std::max<std::size_t>(node.inputs.size(), 1));
      for (const Port& input : branch->inputs) node.inputs.push_back(input.name);
    }
    return node;
  }

  Attribute read_attribute(const Message& attribute, const std::string& node) {
    namespace f = field::attribute;
    const auto reals = [&](std::uint32_t tag) {
      const std::vector<float> values = attribute.reals<float>(tag);
      return Floats(values.begin(), values.end());
    };
    switch (attribute.integer(f::type)) {
      case field::holds::f: return reals(f::f).empty() ? 0.0 : reals(f::f).back();
      case field::holds::i: return attribute.integer(f::i);
      case field::holds::s: return attribute.string(f::s);
      case field::holds::t: return read_tensor(attribute.message(f::t), node);
      case field::holds::g: return read_branch(attribute.message(f::g));
      case field::holds::floats: return reals(f::floats);
      case field::holds::ints: return attribute.integers(f::ints);
      case field::holds::strings: {
        Strings all;
        each_string(attribute, f::strings, [&](std::string_view one) { all.emplace_back(one); });
        return all;
      }
      default: return {};
    }
  }

  Shape as_shape(const Ints& sizes, const std::string& name) {
    if (sizes.size() <= max_rank) return sizes;
    fail(model_.source, ": '", name, "' has ", sizes.size(), " axes, but a tensor can have ", max_rank);
  }

  Tensor read_tensor(const Message& tensor, const std::string& name) {
    namespace f = field::tensor;
    const std::optional<core::StoredType> type = stored_type(tensor.integer(f::type));
    if (!type) {
      model_.unsupported.push_back(text("tensors of element type ", tensor.integer(f::type)));
      return Tensor(Array::full({}, 0, float32));
    }
    const std::string source = text(model_.source, ": tensor '", name, "'");
    const Shape shape = as_shape(tensor.integers(f::dims), name);
    const auto decoded = [&](std::string_view bytes) { return Tensor(core::decode(source, bytes, shape, *type)); };
    Metadata place = entries(tensor, f::external);
    if (place.empty())
      return tensor.find(f::raw) ? decoded(*tensor.find(f::raw)) : decoded(typed_values(tensor, *type));

    const auto number = [&](const char* key, Index value) {
      if (!place.contains(key)) return value;
      const std::string& digits = place[key];
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
      check(error == std::errc() && *end == '\0' && value >= 0, source, ": its ", key, " is '", digits, "'");
      return value;
    };
    const Index length = number("length", core::stored_size(source, shape, *type));
    return decoded(external_(place["location"], number("offset", 0), length));
  }

  Port read_port(const Message& message) {
    Port port{message.string(field::port::name)};
    const Message type = message.message(field::port::type);
    const Message tensor = type.message(field::type::tensor);
    if (const auto element = stored_type(tensor.integer(field::tensor_type::element))) {
      port.dtype = widened(*element);
    } else if (message.find(field::port::type)) {
      model_.unsupported.push_back(text("'", port.name, "', which is not a tensor of a type that tarn reads"));
    }
    if (!tensor.find(field::tensor_type::shape)) return port;
    Ints sizes;
    each(tensor.message(field::tensor_type::shape), field::shape::dim,
         [&](const Message& dim) { sizes.push_back(std::max<Index>(dim.integer(field::dim::value, -1), -1)); });
    port.shape = as_shape(sizes, port.name);
    return port;
  }

  const ExternalData& external_;
  Model model_;
  std::size_t entries_ = 0;
  int depth_ = 0;
};

}  // namespace

Model read_model(std::string_view bytes, const std::string& source, const ExternalData& external) {
  try {
    return ModelReader(source, external).read(Message(bytes));
  } catch (const protozero::exception& error) {
    check(!bytes.starts_with("version https://git-lfs"), source, ": this is a Git LFS pointer; run git lfs pull");
    fail(source, ": the file is cut off or damaged, or is not ONNX (", error.what(), ")");
  }
}

}  // namespace tarn::onnx
