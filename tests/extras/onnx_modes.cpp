#include "support.hpp"

TEST_CASE("fit trains the batch norm of an ONNX body, unless that was put in eval mode on purpose") {
  const data::TensorDataset examples(randn({8, 3, 12, 12}), arange(8, int64));
  for (const bool is_frozen : {false, true}) {
    nn::OnnxModel body = nn::load_onnx(sample_files / "onnx/script.onnx")->without_head();
    CHECK(!body.is_training());
    if (is_frozen) body.eval();
    nn::Sequential model(body, nn::Linear(32, 8));
    nn::Predictor(model, nn::Checkpoint())(examples.get(0).input.unsqueeze(0));
    const Tensor before = model.state_dict().at("0.norm.running_mean").clone();
    nn::fit(model, examples, {.epochs = 1, .validation = 0, .quiet = true});
    CHECK(allclose(model.state_dict().at("0.norm.running_mean"), before) == is_frozen);
  }
}
