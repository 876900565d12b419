// An ONNX file as plain structs. wire_reader.cpp and wire_writer.cpp turn bytes into them and back; in/ runs them, and
// out/ makes them from a trace.
#pragma once

#include <tarn/core/file.hpp>
#include <tarn/core/stored.hpp>
#include <tarn/nn/onnx.hpp>

#include <set>
#include <variant>

namespace tarn::onnx {

using Ints = std::vector<Index>;
using Floats = std::vector<double>;
using Strings = std::vector<std::string>;
using Port = nn::OnnxPort;

/// In the shape of a port that is written: a free size that is the batch's.
constexpr Index batch_size = -2;

/// The layer that the nodes of the data's normalisation belong to.
constexpr const char* normalization_key = "normalization";

struct Model;
/// A branch of an If. Its inputs are what it takes from outside. The node lists those too, after its condition.
using Branch = std::shared_ptr<const Model>;

/// The first stands for the kinds that no supported operator has.
using Attribute = std::variant<std::monostate, Index, double, std::string, Ints, Floats, Tensor, Branch, Strings>;
using Attributes = std::map<std::string, Attribute>;

struct Node {
  std::string op;                                ///< With its domain before it, unless that is the standard one.
  std::vector<std::string> inputs{}, outputs{};  ///< An empty name is one that is left out.
  Attributes attributes{};
  std::string name{};
  Strings layers{};  ///< In a traced model, the keys of those that it stands for.
};

/// For messages. A node need not have a name.
inline std::string name_of(const Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

inline bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

template <class T>
T attribute_of(const Node& node, const char* name, const T& otherwise) {
  const T* value = node.attributes.contains(name) ? std::get_if<T>(&node.attributes.at(name)) : nullptr;
  return value != nullptr ? *value : otherwise;
}

std::vector<Branch> branches_of(const Node& node);

/// False for an input of which only the shape or the type counts.
bool reads_values(const Node& node, std::size_t input);

struct Initializer {
  std::string name;
  Tensor value;
  std::string location{};  ///< If there is one, the writer puts it in place of the values.
  Index narrowed_to = 0;   ///< If it is not 0, the code of the integer type in which the writer stores int64 values.
};

struct Model {
  std::string source{};  ///< For messages.
  std::string producer{}, doc{};
  Index opset = 0;
  std::vector<Port> inputs{}, outputs{};
  std::vector<Initializer> initializers{};
  std::vector<Node> nodes{};
  Metadata metadata{};
  std::vector<std::string> unsupported{};  ///< What the reader had to leave out.
  std::set<std::string> stored_weights{};  ///< Those of a checkpoint, which stay weights whatever their values.
};

/// Which tensors depend on the inputs' values, and the layers among the nodes that make them.
class Flow {
 public:
  explicit Flow(const Model& model);

  /// The node's inputs that do.
  std::vector<std::string> data_of(const Node& node) const;
  /// Whether it is a convolution or a product of data and weights.
  bool is_layer(const Node& node) const;

 private:
  std::set<std::string> varying_;
};

/// Protobuf's limit, for a file without the weights that lie beside it.
constexpr std::size_t largest_file = (std::size_t{1} << 31) - 1;

/// Gives the bytes of a tensor that the file does not hold.
using ExternalData = std::function<std::string_view(const std::string& location, Index offset, Index length)>;

Model read_model(std::string_view bytes, const std::string& source, const ExternalData& external);
/// With the weights that it keeps in files of its own folder.
Model read_model_file(const std::filesystem::path& path);
std::string write_model(const Model& model);

/// For each gate of a recurrent operator that has so many, its place among tarn's gates.
inline Ints gate_order(Index gates) { return gates == 4 ? Ints{0, 3, 1, 2} : gates == 3 ? Ints{1, 0, 2} : Ints{0}; }

/// ONNX's number for an element type, and what such a number stands for, if tarn can read that type.
Index code_of(DType dtype);
constexpr Index int8_code = 3, int32_code = 6;
std::optional<core::StoredType> stored_type(Index code);
DType widened(core::StoredType type);

/// Puts each node after those that it needs. Throws for a cycle, and for a name that is made twice or never.
void sort_nodes(Model& model);
/// Drops the nodes and initializers of a sorted model that no output needs.
void drop_unused(Model& model);

}  // namespace tarn::onnx
