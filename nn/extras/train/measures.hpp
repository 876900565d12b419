// The loss and the metric that the trainer takes unless it is given others.
#pragma once

#include <tarn/autograd/losses.hpp>
#include <tarn/nn/predictor.hpp>

namespace tarn::training {

/// Whether there is just one output (N, C, ...), with the logits of one target (N, ...) of class numbers.
bool is_classification(const TensorList& outputs, const TensorList& targets);

/// Whether an output has one number for each example, which may be a logit for the second of two classes.
inline bool is_lone_logit(const Tensor& output) { return output.dim() <= 2 && output.numel() == output.size(0); }
/// Such an output as two logits, of which the first is 0.
Tensor two_logits(const Tensor& lone);

/// Throws unless there is one output and one target.
void check_default_loss_suits(const TensorList& outputs, const TensorList& targets);

/// Mean squared error, which also takes outputs (N, 1, ...) for targets (N, ...).
Tensor regression_loss(const Tensor& output, const Tensor& target);

/// For a message: what the model gives for an example, and what its target is.
std::string shapes_in_words(const Tensor& output, const Tensor& target);

/// The mean of what a user's measure gives. Throws, naming `what`, if that is nothing.
Tensor measured(const char* what, const nn::Measure& measure, const TensorList& outputs, const TensorList& targets);

/// A batch of two of one example, as a norm may refuse it alone.
TensorList twice(const TensorList& example);

/// A pointer that does not own what it points to.
template <class T>
std::shared_ptr<T> borrowed(T* object) {
  return {std::shared_ptr<T>(), object};
}

}  // namespace tarn::training
