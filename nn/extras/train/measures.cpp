#include "measures.hpp"

#include <tarn/autograd/math.hpp>

namespace tarn::training {
namespace {

bool has_spare_axis(const Tensor& output, const Tensor& target) {
  return output.dim() == target.dim() + 1 && output.size(1) == 1;
}

}  // namespace

Tensor regression_loss(const Tensor& output, const Tensor& target) {
  return mse_loss(has_spare_axis(output, target) ? output.squeeze(1) : output, target.to(output.dtype()));
}

Index count_labelled(const Tensor& logits, const Tensor& labels) {
  const Tensor numbers = labels.to(int64);
  return ((numbers >= 0) & (numbers < logits.size(1))).sum().item<Index>();
}

Tensor measured(const char* what, const nn::Measure& measure, const Tensor& output, const Tensor& target) {
  const Tensor values = measure(output, target);
  check(values.defined() && values.numel() > 0, "the ", what, " gave no value for outputs of shape ", output.shape());
  check(!has_spare_axis(output, target) || values.numel() <= output.numel(), "the ", what, " gave shape ",
        values.shape(), ", as outputs ", output.shape(), " broadcast against targets ", target.shape(),
        "; use output.squeeze(1)");
  const Tensor numbers = is_floating(values.dtype()) ? values : values.to(float64);
  return numbers.dim() == 0 ? numbers : numbers.mean();
}

Tensor as_input_for(const nn::Layer& model, const Tensor& inputs) {
  if (!is_floating(inputs.dtype())) return inputs;
  const std::vector<Tensor> parameters = model.parameters();
  return parameters.empty() ? inputs : inputs.to(parameters[0].dtype());
}

}  // namespace tarn::training
