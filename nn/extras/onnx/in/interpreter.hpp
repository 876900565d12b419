// Runs a Model's nodes as tarn's own ops, so the tape and `compile` see an ordinary forward.
#pragma once

#include "batching.hpp"
#include "weights.hpp"

namespace tarn::onnx {

/// The newest opset whose changes the table of operators follows.
constexpr Index newest_opset = 29;

/// The tensors that a graph holds at once may have so many elements, and `room_per_input` more for each in its inputs.
constexpr Index least_room = Index{1} << 28, room_per_input = 1024;

/// Zeros as an input for a port. Throws if they are too many, since the file may be what says so.
Tensor blank_input(const Model& model, const Shape& shape);

class Interpreter {
 public:
  /// Throws with all that is unsupported.
  explicit Interpreter(Model given);
  /// Puts in the tensors that a module has for the weights.
  void bind(const std::map<std::string, Tensor>& by_key);

  /// Hears of each node that depends on the input's values, with its outputs and the weights behind it.
  using Listener = std::function<void(const Node&, const std::vector<Shape>& outputs, std::vector<Tensor> weights)>;
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, bool training, const Listener& listener = {}) const;

  /// Runs a graph with one input on zeros, for the listener's sake.
  void dry_run(const Shape& input, const Listener& listener) const;

  const Model& model() const { return model_; }
  const std::map<std::string, Weight>& weights() const { return weights_; }

 private:
  using Id = std::size_t;  // 0 is a tensor that is left out.
  struct Step {
    const Node* node;  // Null for an initializer that is no weight.
    Kernel kernel;
    std::vector<Id> inputs{}, outputs{}, last_uses{};
    bool varies = false;  // With the graph's inputs.
  };

  void make_steps();
  static Kernel conditional(const Node& node);
  void check_input(const Port& port, const Tensor& x, bool any_batch) const;
  Index room_for(const std::vector<Tensor>& inputs) const;
  std::vector<Batched> run_steps(const std::vector<Batched>& inputs, Args call, const Listener& listener) const;

  Model model_;
  std::map<std::string, Weight> weights_;
  std::map<std::string, Id> ids_{{"", 0}};
  std::vector<Batched> given_;
  std::vector<Step> steps_;
};

}  // namespace tarn::onnx
