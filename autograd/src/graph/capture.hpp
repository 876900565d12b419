// While a function is captured, an op computes nothing. It is noted in a graph, and gives a pending tensor, which has
// its shape and strides but no values. The graph runs when the function ends, or before anything could notice that it
// has not: when a pending tensor's values or history are asked for, or memory that a noted op uses is reached. The
// function then goes on with a new piece of graph.
#pragma once

#include <tarn/autograd/graph.hpp>
#include <tarn/core/parallel.hpp>

#include <mutex>

#include "node.hpp"

namespace tarn::graph {

class Capture : public core::Deferred {
 public:
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// This thread's, or null.
  static Capture* current();

  /// Calls the function, and runs what is left of its graph, also if it throws. The arguments are its data.
  void call(std::span<const Tensor> arguments, core::Callback<> function);

  /// Gives a pending tensor, or an undefined one if the op must run at once.
  virtual Tensor note(Op& op, const Inputs& in, Tensor* extra);
  /// Whether the function has made `tensor`, and no other tensor shares its memory.
  bool is_private(const Tensor& tensor);
  /// Makes such a tensor and its copies stand for `result`.
  void replace(const Tensor& tensor, const Tensor& result);

 protected:
  /// In a trace, whatever depends on an argument or a weight is noted, even where a call would be better off without.
  explicit Capture(bool is_trace) : is_trace_(is_trace) {}
  ~Capture() = default;

  /// Gives the values of a piece's outputs. `reason` says why it ends, and is empty if that is because the function
  /// has.
  virtual std::vector<Tensor> run(const Graph& piece, const std::string& reason) = 0;
  /// Makes room for a graph of this size.
  void reserve(std::size_t variables, std::size_t steps);
  /// A pending tensor for a variable.
  Tensor pending(Id id);
  /// The variable of a tensor, or none unless it is pending.
  static Id variable_of(const Tensor& tensor) {
    return Node::is_pending(tensor) ? tensor.state_->variable : no_variable;
  }
  /// A reason, with the key of the layer that is running.
  static std::string in_current_layer(const std::string& reason);

  Graph graph_;
  bool has_checks_ = false;  ///< A trace has noted an op that may throw because of its inputs' values.

 private:
  void finish(const char* reason) override;
  void finish_if_using(const core::Storage& storage) override;
  void run_piece(const std::string& reason);

  bool is_new(const Array& array) const { return array.storage()->birth >= number; }
  std::size_t argument_with(const Array& array) const;
  bool is_argument(const Array& array) const { return argument_with(array) < arguments_.size(); }
  bool varies(const Array& array) const;
  bool is_constant(const Tensor& tensor) const;
  bool can_wait(const Op& op, const Inputs& in, const Inferred& result) const;
  void add_step(Op& op, const Inputs& in, const Inferred& result, bool has_extra);
  Id add_input(const Tensor& tensor, bool may_copy);
  std::shared_ptr<Tensor::State> holder_of(Id id) const;

  const bool is_trace_;
  std::mutex mutex_;  // The function may hand a pending tensor to another thread.
  std::vector<const core::Storage*> arguments_;
  std::vector<std::weak_ptr<Tensor::State>> pending_;  // By variable.
  std::vector<Id> data_inputs_, changed_inputs_;
  Index fixed_bytes_ = 0, held_bytes_ = 0;
};

}  // namespace tarn::graph
