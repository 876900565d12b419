// A classifier with a second head in its middle, as in Inception. That head only helps the early layers to learn, so
// the model leaves it out in eval mode. Usage: auxiliary_head [FOLDER with the Fashion-MNIST files]. It writes
// auxiliary_head.onnx.
#include "fashion.hpp"

namespace {

nn::Sequential block(Index in, Index out) {
  return nn::Sequential(nn::Conv2d(in, out, 3, {.padding = 1}), nn::MaxPool2d(2), nn::BatchNorm2d(out), nn::ReLU());
}

nn::Sequential classifier(Index channels) {
  return nn::Sequential(nn::AdaptiveAvgPool2d(7), nn::Flatten(), nn::Linear(channels * 7 * 7, 10));
}

struct Network : nn::Module {
  nn::Sequential& early = add("early", block(1, 16));
  nn::Sequential& late = add("late", block(16, 32));
  nn::Sequential& head = add("head", classifier(32));
  nn::Sequential& auxiliary = add("auxiliary", classifier(16));

  std::vector<Tensor> forward(const Tensor& x) const {
    const Tensor features = early(x);
    const Tensor logits = head(late(features));
    if (!is_training()) return {logits};
    return {logits, auxiliary(features)};
  }
};

Tensor loss(const tarn::TensorList& outputs, const Tensor& labels) {
  const Tensor of_head = tarn::cross_entropy(outputs[0], labels);
  return outputs.size() == 1 ? of_head : of_head + 0.4 * tarn::cross_entropy(outputs[1], labels);
}

void classify(const std::string& folder) {
  Network model;
  const tarn::data::TensorDataset test = tarn::data::load_mnist(folder, tarn::data::Split::test);
  const nn::FitResult trained = nn::fit(model, tarn::data::load_mnist(folder, tarn::data::Split::train),
                                        {.epochs = 2, .test_data = &test, .normalize = true, .loss = loss});
  // The file is of the model in eval mode, and so has one output.
  nn::save_onnx("auxiliary_head.onnx", model, tarn::zeros({1, 1, 28, 28}),
                {.normalization = trained.predictor.about().normalization});
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, classify); }
