// The framework's guards, as they are met through the extras.
#include "support.hpp"

TEST_CASE("fit notices a layer outside the model") {
  const nn::Linear captured(4, 2);
  nn::Sequential with_lambda(nn::Linear(3, 4), [captured](const Tensor& x) { return captured(x); });
  const data::TensorDataset examples(randn({8, 3}), randint(0, 2, {8}));
  CHECK_ERROR(nn::fit(with_lambda, examples, {.epochs = 1, .quiet = true}), "Linear(4, 2)", "add");
}

TEST_CASE("an ONNX model outside the model is noticed too") {
  const auto body = nn::load_onnx(sample_files / "onnx/script.onnx");
  const nn::Sequential model([&](const Tensor& x) { return (*body)(x); }, nn::ReLU());
  CHECK_ERROR(model(randn({2, 3, 12, 12})).sum().backward(), "OnnxModel", "add");
}

TEST_CASE("fit does not flip images whose targets may be coordinates") {
  nn::Sequential model(nn::Flatten(), nn::Linear(16, 2));
  const data::TensorDataset examples(rand({4, 1, 4, 4}), rand({4, 2}));
  CHECK_ERROR(nn::fit(model, examples, {.augmentation = data::Augmentation{.flip = true}}), "coordinates");
}
