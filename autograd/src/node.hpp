#pragma once

#include <tarn/autograd/op.hpp>
#include <tarn/autograd/owners.hpp>
#include <tarn/core/snapshot.hpp>

#include <string>

namespace tarn {

/// An array that a gradient needs, with the version that it had.
class Saved {
 public:
  Saved() = default;
  /// With `private_copy`, the tape has this array apart from any tensor, which may therefore move on to other data.
  explicit Saved(const Array& values, bool private_copy = true);
  Saved(Saved&& other) noexcept = default;
  Saved& operator=(Saved&& other) = delete;
  ~Saved();

  /// Whether it has been changed in place.
  bool has_changed() const { return array_.defined() && array_.storage()->version != version_; }
  /// Throws if so, naming `op`.
  void check_unchanged(std::string_view op) const;
  /// From now on it may be changed in place, and `array` still has the values of before.
  void allow_changes();

  const Array& array() const { return snapshot_ != nullptr ? snapshot_->values() : array_; }

 private:
  void let_go();

  Array array_;
  std::unique_ptr<core::Snapshot> snapshot_;
  std::uint64_t version_ = 0;
  bool counted_ = false;
};

/// One call of a function, such as a loss, that runs several ops under an OpTimer. Number 0 is none.
struct OpGroup {
  std::uint64_t number = 0;
  std::array<char, 40> name{};
};
/// That of the op which is running.
OpGroup current_group();

/// One op on the tape, or a leaf that collects a gradient. Outputs own their nodes and nodes own their inputs' nodes,
/// so a graph lasts as long as its result does. A node holds no value but those that its gradient reads.
struct Node {
  /// What is freed once the gradient has been worked out.
  struct Step {
    std::shared_ptr<const Op> op;
    std::vector<Saved> inputs;
    Saved output, extra;
    std::any notes;
  };

  Node(std::string_view op, const Array& value);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  bool is_leaf() const { return inputs.empty(); }

  /// A tensor of `value` whose history is `node`.
  static Tensor attach(const Array& value, std::shared_ptr<Node> node);
  /// Whether nothing but `tensor` can see its data, so that it may be kept or changed without a copy.
  static bool owns_data(const Tensor& tensor);
  /// Makes `tensor` and all its copies stand for the data and history of `other`.
  static void replace(const Tensor& tensor, const Tensor& other);
  /// Whether `tensor` is the result of an op that has been put off.
  static bool is_pending(const Tensor& tensor) { return tensor.defined() && tensor.is_pending(); }

  std::string name;
  OpGroup group;
  std::uint64_t sequence;  ///< Greater than that of each input.
  Shape shape, order;      ///< A gradient that needs new memory takes the value's order of axes.
  DType dtype;
  std::vector<std::shared_ptr<Node>> inputs;  ///< Null where an input needs no gradient.
  std::unique_ptr<Step> step;
  detail::HookList<std::function<Tensor(const Tensor&)>> hooks;
  bool keeps_grad = false;
  Tensor grad;
  std::unique_ptr<detail::Owner> owner;  ///< Only a parameter has one.
};

/// Throws if one of the leaves that a backward pass has reached is a forgotten parameter, and names the first; see
/// owners.hpp.
void check_none_forgotten(const std::vector<const Node*>& leaves);

/// Whether a defined, floating tensor holds a NaN.
bool has_nan(const Tensor& tensor);

}  // namespace tarn
