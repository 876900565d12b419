#include "frozen.hpp"

#include <tarn/autograd/indexing.hpp>
#include <tarn/nn/containers.hpp>

namespace tarn::training {

nn::Layer& head_of(nn::Layer& model) {
  check(typeid(model) == typeid(nn::Sequential) && static_cast<nn::Sequential&>(model).size() > 1,
        "fit: `freeze` needs a Sequential of several layers, of which it trains the last; got ", model.describe());
  nn::Layer& head = static_cast<nn::Sequential&>(model)[-1];
  check(!head.parameters().empty(), "fit: `freeze` trains the last layer, but ", head.describe(), " has no parameters");
  return head;
}

data::Part features_of(nn::Layer& model, const nn::Checkpoint& about, const data::Part& part) {
  if (part.examples == nullptr) return part;
  nn::Sequential body = static_cast<nn::Sequential&>(model).slice(0, -1);
  nn::Predictor predictor(body, about);
  predictor.compiled.emplace(body);
  std::vector<Tensor> features, targets;
  predictor.each_batch(part, [&](Index, const Tensor& outputs, const Tensor& truth) {
    features.push_back(outputs);
    targets.push_back(truth);
  });
  data::Part result = part;
  result.examples = std::make_shared<const data::TensorDataset>(cat(features), cat(targets));
  return result;
}

}  // namespace tarn::training
