// The table of operators. Each row reads a node's attributes when the model is loaded, and gives a function of tensors.
#pragma once

#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include <set>
#include <span>

#include "../model.hpp"

namespace tarn::onnx {

/// What a node is given in one call.
struct Args {
  /// Undefined if it is left out.
  Tensor operator[](std::size_t i) const { return i < tensors.size() ? tensors[i] : Tensor(); }
  /// The values of a setting, which are `otherwise` if it is left out.
  Ints ints(std::size_t i, const Ints& otherwise = {}) const;
  Floats floats(std::size_t i, const Floats& otherwise = {}) const;
  double number(std::size_t i, double otherwise) const;

  /// The first input's shape for a batch of the file's own size.
  Shape shape_in_file() const;
  /// The other way round: a shape that the file means for its own batch size, for the one in use.
  Shape for_batch(Shape shape) const;
  /// Throws unless `ok`, saying that the batch in use cannot be cut into the file's.
  void check_whole(bool ok) const;
  /// Throws if a tensor of this shape would be too large. For operators whose output can be far larger than their
  /// inputs.
  void check_room(const Shape& shape) const;

  std::span<const Tensor> tensors;
  bool training = false;
  Index room = 0;  ///< The elements that may yet be taken.
  /// The batch size that the file has fixed, and the one in use. They differ only if the first input has samples.
  Index fixed_batch = 1, batch = 1;
};

struct Outputs : std::vector<Tensor> {
  Outputs(const Tensor& only) : std::vector<Tensor>{only} {}
  Outputs(std::vector<Tensor> all) : std::vector<Tensor>(std::move(all)) {}
};

using Kernel = std::function<Outputs(const Args&)>;

/// A node's attributes, each with its default. One that no row asks for, or whose value does not do, is unsupported.
class Settings {
 public:
  Settings(const Node& of, const Model& in) : node(of), model(in), opset(in.opset) {}

  bool has(const char* name) const { return node.attributes.contains(name); }
  template <class T>
  T get(const char* name, const T& otherwise) {
    if (!has(name)) return otherwise;
    asked_.insert(name);
    const T* value = std::get_if<T>(&node.attributes.at(name));
    refuse_unless(value != nullptr, text("another type of ", name));
    return value != nullptr ? *value : otherwise;
  }
  Index integer(const char* name, Index otherwise) { return get(name, otherwise); }
  double real(const char* name, double otherwise) { return get(name, otherwise); }
  Ints ints(const char* name) { return get(name, Ints()); }
  bool flag(const char* name, bool otherwise = false) { return within(name, otherwise ? 1 : 0, 0, 1) == 1; }
  /// A default out of bounds makes the attribute a required one.
  Index within(const char* name, Index otherwise, Index least, Index most = largest_size);
  /// Sizes for spatial axes, `each` for an axis.
  Shape sizes(const char* name, Index least, int each = 1);
  /// The first is the default.
  std::string choice(const char* name, const std::vector<std::string>& values);
  /// For attributes that make no difference to the types that tarn has.
  void accept(std::initializer_list<const char*> names) { asked_.insert(names.begin(), names.end()); }
  void refuse_unless(bool ok, const std::string& what);
  /// Once the row has had its turn.
  std::vector<std::string> unsupported() const;

  static constexpr Index largest_size = Index{1} << 30;
  const Node& node;
  const Model& model;
  const Index opset;

 private:
  std::set<std::string> asked_;
  std::vector<std::string> refused_;
};

struct Operator {
  /// A letter for each input: x is data, w a weight, r a running moment, and s a setting, such as a shape. Those after
  /// | may be left out, and * stands for any more data.
  std::string_view inputs;
  Kernel (*make)(Settings&);
  std::size_t outputs = 1;  ///< That can be used.

  char role(std::size_t input) const;
  bool accepts(const Node& node) const;
};

using Operators = std::map<std::string, Operator>;

/// All rows. The parts have a file each.
const Operators& operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators layer_operators();
Operators making_operators();
Operators reducing_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shaping_operators();

/// Whether it gives other values each time.
inline bool is_random(const Node& node) { return node.op.starts_with("Random") || node.op == "Multinomial"; }

/// Gives a copy in each call. An export then takes it for a constant, and lets other operators read its values.
Kernel constant_kernel(const Tensor& value);
/// One of ONNX's axes, from -rank on, as a position.
inline int axis_of(const Tensor& x, Index axis) { return core::wrap_axis("axis", axis, x.shape()); }
/// The distinct axes, in order, of a tensor with the given rank.
std::set<int> positions(const Ints& axes, Index rank);
/// 0, 1, ... along one axis of a shape, with size 1 on the others.
Tensor positions_along(const Shape& shape, int axis);
/// All axes from one on.
Shape axes_from(const Tensor& x, int first);
inline Tensor tensor_of(const Ints& values) { return from_vector(values, {std::ssize(values)}); }

}  // namespace tarn::onnx
