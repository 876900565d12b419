#pragma once

#include <tarn/autograd/tape.hpp>

#include <string>

namespace tarn {

/// One op on the tape, or a leaf that collects a gradient. Outputs own their nodes and nodes own their inputs' nodes,
/// so a graph lasts as long as its result does. A node holds no value but those its backward function saved.
struct Node {
  Node(std::string_view op, const Array& value);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  bool is_leaf() const { return inputs.empty(); }

  /// A tensor of `value` whose history is `node`.
  static Tensor attach(const Array& value, std::shared_ptr<Node> node);
  /// Whether nothing but `tensor` can see its data, so that it may be kept or changed without a copy.
  static bool owns_data(const Tensor& tensor);

  struct Saved {
    Array array;
    std::uint64_t version;
  };

  std::string name;
  std::uint64_t sequence;  ///< Greater than that of each input.
  Shape shape;
  DType dtype;
  std::vector<std::shared_ptr<Node>> inputs;  ///< Null where an input needs no gradient.
  Backward backward;                          ///< Empty once it has run.
  std::vector<Saved> saved;
  /// For an op that takes a part of its only input: adds the gradient to that part of the input's total, in place.
  std::function<void(const Tensor& grad, const Array& total)> add_to;
  detail::HookList<std::function<Tensor(const Tensor&)>> hooks;
  bool keeps_grad = false;
  Tensor grad;
};

struct Arrival {
  std::shared_ptr<Node> node;
  Tensor grad;
};

/// Replays the tape from `output` backward, and returns the gradient of each node that keeps one.
std::vector<Arrival> propagate(const Tensor& output, const Tensor& seed, bool retain_graph);

/// total += more, where `total` may be undefined. It copies only data that others can see.
void accumulate(Tensor& total, const Tensor& more);

}  // namespace tarn
