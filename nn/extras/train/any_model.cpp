#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/predictor.hpp>

namespace tarn::nn {

TensorList AnyModel::operator()(const TensorList& inputs) const {
  const std::vector<Tensor> parameters = module().parameters();
  TensorList converted;
  for (const Tensor& x : inputs)
    converted.push_back(is_floating(x.dtype()) && !parameters.empty() ? x.to(parameters[0].dtype()) : x);
  TensorList outputs = forward_(converted);
  // A forward that gives a pair has no other way to leave out an auxiliary output.
  while (!outputs.empty() && !outputs.back().defined()) outputs.pop_back();
  if (outputs.empty()) fail(module().describe(), ": its forward gave no output");
  return outputs;
}

CompiledModel::CompiledModel(const AnyModel& model) : AnyModel(model) {
  forward_ = compile(forward_);
  if (layer() == nullptr) return;
  // A compiled Layer can predict without noting its ops again.
  forward_ = [of_one = compile(*layer()), of_several = forward_](const std::vector<Tensor>& inputs) {
    return inputs.size() == 1 ? std::vector{of_one(inputs[0])} : of_several(inputs);
  };
}

Tensor mirror_average(const AnyModel& model, const Tensor& pictures) {
  const TensorList plain = model(pictures);
  check(plain.size() == 1 && plain[0].dim() == 2, "mirror_average: the model must give one row for each picture, got ",
        plain.size(), " outputs, the first of shape ", plain[0].shape());
  return (plain[0] + model(flip(pictures, {-1}))[0]) / 2;
}

}  // namespace tarn::nn
