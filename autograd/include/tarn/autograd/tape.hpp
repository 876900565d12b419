#pragma once

#include <tarn/autograd/tensor.hpp>

#include <functional>
#include <string>

namespace tarn {

/// Tensors with names, in an order that matters.
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Turns the gradient of an op's value into one for each input, of that input's shape. An entry may be undefined if its
/// input needs none.
using Backward = std::function<std::vector<Tensor>(const Tensor& grad)>;

/// For `record`.
struct RecordOptions {
  /// The backward function is made of ops on `grad` and the inputs, and does not use the value, which has no history.
  /// The op then has second derivatives. Otherwise asking for them throws.
  bool twice_differentiable = false;
};

/// Puts an op on the tape, and returns `value` with that history. Nothing is recorded under NoGrad, if no input
/// requires a gradient, or if the value is not floating. Backward throws if an input or the value was changed in place.
Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value, Backward backward,
              const RecordOptions& options = {});

/// The same for a `backward` that reads only `saved`. Other tensors may then be freed or changed.
Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value,
              const std::vector<Tensor>& saved, Backward backward, const RecordOptions& options = {});

/// For `grad`.
struct GradOptions {
  std::vector<Tensor> grad_outputs{};  ///< A seed for each output. One with a single element needs none.
  std::optional<bool> retain_graph{};  ///< Keep what the ops saved. The default is `create_graph`.
  bool create_graph = false;           ///< Record the gradients, so that they have gradients in their turn.
  bool allow_unused = false;           ///< Give an undefined tensor for an input that the outputs were not made from,
  bool materialize_grads = false;      ///< or give zeros. Without either, that is an error.
};

/// The gradient of the outputs' sum, weighted by the seeds, for each input. It runs only the ops between them, and
/// changes no tensor's `grad()`.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});
std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs, const GradOptions& options = {});

/// Whether `tensor` is not the recorded result of an op.
bool is_leaf(const Tensor& tensor);

/// Whether ops on this thread are recorded.
bool grad_enabled();

/// Whether `tensor` is defined and an op on it would be recorded.
inline bool needs_grad(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad() && grad_enabled(); }

/// While one exists, this thread records nothing.
class NoGrad {
 public:
  [[nodiscard]] NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_enabled_;
};

/// While one exists, the first op on this thread whose value or gradient holds a NaN throws an Error with its name.
class DetectAnomaly {
 public:
  [[nodiscard]] DetectAnomaly();
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;
  ~DetectAnomaly();

 private:
  bool was_detecting_;
};

/// The tape behind `output` as Graphviz text, with each op's name and shape. Tensors in `names` are labelled, and the
/// ops that make up one function, such as a loss, stand in a box with its name.
std::string to_dot(const Tensor& output, const NamedTensors& names = {});

}  // namespace tarn
