// The loss and the metric that the trainer takes unless it is given others.
#pragma once

#include <tarn/autograd/losses.hpp>
#include <tarn/nn/predictor.hpp>

namespace tarn::training {

/// Whether outputs (N, C, ...) are the logits of targets (N, ...) that are class numbers.
inline bool is_classification(const Shape& output, const Tensor& target) {
  return !is_floating(target.dtype()) && output.size() > 1 && output[1] > 1 && output.without(1) == target.shape();
}

/// Mean squared error, which also takes outputs (N, 1, ...) for targets (N, ...).
Tensor regression_loss(const Tensor& output, const Tensor& target);

/// How many of the labels are classes of the logits. The others, such as -100, are left out of each score.
Index count_labelled(const Tensor& logits, const Tensor& labels);

/// The mean of what a user's measure gives. Throws, naming `what`, if that is nothing.
Tensor measured(const char* what, const nn::Measure& measure, const Tensor& output, const Tensor& target);

/// Floating inputs in the dtype of the model's parameters.
Tensor as_input_for(const nn::Layer& model, const Tensor& inputs);

/// A pointer that does not own what it points to.
template <class T>
std::shared_ptr<T> borrowed(T* object) {
  return {std::shared_ptr<T>(), object};
}

}  // namespace tarn::training
