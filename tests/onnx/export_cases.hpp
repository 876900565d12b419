// Each op, pooling case and sequence case of the fixtures as a layer to export, for the tests and for check.py.
#pragma once

#include "op_table.hpp"
#include "sequence_cases.hpp"

struct ExportCase {
  std::string name;
  std::shared_ptr<tarn::nn::Layer> layer;
  tarn::Tensor x, y;  ///< PyTorch's y.
};

/// An op's further inputs become constants. Losses, random ops and those that take no input are left out, and so is
/// what a trace cannot follow. ONNX leaves open what pooling does with NaN and infinities.
inline std::vector<ExportCase> export_cases() {
  using namespace tarn;
  const std::string folder = TARN_SOURCE_DIR "/tests/reference/";
  std::vector<ExportCase> cases;
  const TensorMap ops = load_safetensors(folder + "ops.safetensors");
  for (const auto& [name, op] : op_table()) {
    const auto left_out = {"loss",   "entropy",  "kl_div", "dropout", "stochastic",    "rand", "zeros_like",
                           "arange", "linspace", "eye",    "one_hot", "masked_select", "cdist"};
    const std::string& row = name;
    if (std::any_of(left_out.begin(), left_out.end(),
                    [&](const char* word) { return row.find(word) != std::string::npos; }))
      continue;
    std::vector<Tensor> inputs;
    while (ops.contains(text(name, "/x", inputs.size()))) {
      const Tensor& stored = ops.at(text(name, "/x", inputs.size()));
      inputs.push_back(is_floating(stored.dtype()) ? stored.to(float32) : stored);
    }
    const auto forward = [inputs, function = op](const Tensor& x) {
      std::vector<Tensor> all = inputs;
      all[0] = x;
      return function(all);
    };
    cases.push_back({name, std::make_shared<nn::Lambda>(forward), inputs.at(0), ops.at(name + "/y")});
  }
  Metadata layers;
  const TensorMap pooling = load_safetensors(folder + "pooling.safetensors", &layers);
  for (const auto& [name, json] : layers) {
    const Tensor& x = pooling.at(name + "/x");
    if (json.find("Unpool") != std::string::npos || x.numel() == 0 || !isfinite(x).all().item<bool>()) continue;
    const std::shared_ptr<nn::Layer> layer = nn::from_json(json);
    const Tensor input = is_floating(x.dtype()) && json.find("Fractional") == std::string::npos ? x.to(float32) : x;
    cases.push_back({text(name, ' ', layer->describe()), layer, input, pooling.at(name + "/y")});
    const auto* const max = dynamic_cast<const nn::PoolWithIndices*>(layer.get());
    if (max == nullptr) continue;
    const auto indices = [layer, max](const Tensor& v) { return max->forward_with_indices(v).indices; };
    cases.push_back({"indices of " + cases.back().name, std::make_shared<nn::Lambda>(indices), input,
                     pooling.at(name + "/indices")});
  }
  for (const SequenceCase& each : sequence_cases(float32)) {
    const Tensor y = SequenceCase::flat(each.outputs);
    if (each.spec == "ctc_loss" || each.spec.find("dropout\":1") != std::string::npos || isnan(y).any().item<bool>())
      continue;
    const auto forward = [each](const Tensor& x) {
      TensorMap arguments = each.arguments;
      arguments["x"] = x;
      return SequenceCase::flat(each.run(arguments));
    };
    if (each.layer != nullptr) each.layer->eval();
    cases.push_back({each.spec, std::make_shared<nn::Lambda>(forward), each.arguments.at("x"), y});
  }
  return cases;
}
