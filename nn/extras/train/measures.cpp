#include "measures.hpp"

#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>

namespace tarn::training {
namespace {

bool has_spare_axis(const Tensor& output, const Tensor& target) {
  return output.dim() == target.dim() + 1 && output.size(1) == 1;
}

}  // namespace

bool is_classification(const TensorList& outputs, const TensorList& targets) {
  if (outputs.size() != 1 || targets.size() != 1 || is_floating(targets[0].dtype())) return false;
  const Shape& logits = outputs[0].shape();
  return logits.size() > 1 && logits[1] > 1 && logits.without(1) == targets[0].shape();
}

Tensor two_logits(const Tensor& lone) { return pad(lone.reshape({-1, 1}), {1, 0}); }

void check_default_loss_suits(const TensorList& outputs, const TensorList& targets) {
  check(outputs.size() == 1 && targets.size() == 1,
        "the default loss needs one output and one target, but the model gives ", outputs.size(),
        " and the examples have ", targets.size(), "; give a `loss` that takes a TensorList");
}

Tensor regression_loss(const Tensor& output, const Tensor& target) {
  return mse_loss(has_spare_axis(output, target) ? output.squeeze(1) : output, target.to(output.dtype()));
}

std::string shapes_in_words(const Tensor& output, const Tensor& target) {
  return text("the model gives ", output.shape().without(0), " for an example whose target is ", target.dtype(),
              " of shape ", target.shape().without(0));
}

Tensor measured(const char* what, const nn::Measure& measure, const TensorList& outputs, const TensorList& targets) {
  const Tensor values = measure(outputs, targets);
  const Tensor& output = outputs[0];
  check(values.defined() && values.numel() > 0, "the ", what, " gave no value for outputs of shape ", output.shape());
  if (!targets.empty() && has_spare_axis(output, targets[0])) {
    check(values.numel() <= output.numel(), "the ", what, " gave shape ", values.shape(), ", as outputs ",
          output.shape(), " broadcast against targets ", targets[0].shape(), "; use output.squeeze(1)");
  }
  const Tensor numbers = is_floating(values.dtype()) ? values : values.to(float64);
  return numbers.dim() == 0 ? numbers : numbers.mean();
}

TensorList twice(const TensorList& example) {
  TensorList batch;
  for (const Tensor& tensor : example) batch.push_back(stack({tensor, tensor}));
  return batch;
}

}  // namespace tarn::training
