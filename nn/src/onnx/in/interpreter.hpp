// Runs a Model's nodes as tarn's own ops, so the tape and `compile` see an ordinary forward.
#pragma once

#include <mutex>

#include "operators.hpp"
#include "weights.hpp"

namespace tarn::onnx {

/// The newest opset whose changes the table of operators follows.
constexpr Index newest_opset = 29;

class Interpreter {
 public:
  /// Throws with all that is unsupported.
  explicit Interpreter(Model given);
  /// Puts in the tensors that a module has for the weights.
  void bind(const std::map<std::string, Tensor>& by_key);

  /// Hears of each node that depends on the input, with its first output and the weights behind it.
  using Listener = std::function<void(const Node&, const Tensor& output, std::vector<Tensor> weights)>;
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, bool training, const Listener& listener = {}) const;

  const Model& model() const { return model_; }
  const std::map<std::string, Weight>& weights() const { return weights_; }

 private:
  using Id = std::size_t;  // 0 is a tensor that is left out.
  struct Step {
    const Node* node;  // Null for an initializer that is no weight.
    Kernel kernel;
    std::vector<Id> inputs{}, outputs{}, last_uses{};
    bool varies = false, first_varies = false;  // With the graph's inputs.
  };

  void make_steps();
  void check_input(const Port& port, const Tensor& x, bool any_batch) const;
  std::vector<Tensor> run_steps(const std::vector<Tensor>& inputs, const Args& call, const Listener& listener) const;
  std::vector<Tensor> run_in_pieces(const Tensor& x, const Args& call, const Listener& listener) const;
  bool takes_any_batch(const Tensor& x) const;

  Model model_;
  std::map<std::string, Weight> weights_;
  std::map<std::string, Id> ids_{{"", 0}};
  std::vector<Tensor> given_;
  std::vector<Step> steps_;
  mutable std::once_flag batch_is_tried_;
  mutable bool takes_any_batch_ = false;
};

}  // namespace tarn::onnx
