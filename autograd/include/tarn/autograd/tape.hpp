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

/// Puts an op on the tape, and returns `value` with that history. Nothing is recorded under NoGrad, if no input
/// requires a gradient, or if the value is not floating. Backward throws if an input or the value was changed in place.
Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value, Backward backward);

/// The same for a `backward` that reads only `saved`. Other tensors may then be freed or changed.
Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value,
              const std::vector<Tensor>& saved, Backward backward);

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

/// The tape behind `output` as Graphviz text, with each op's name and shape. Tensors in `names` are labelled.
std::string to_dot(const Tensor& output, const NamedTensors& names = {});

}  // namespace tarn
