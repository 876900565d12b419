// tarn's side of check.py.
//   run MODEL INPUTS OUTPUTS   The outputs, eager and compiled, for inputs under their names.
//   export FOLDER              N.onnx for each case, and N.safetensors with inputs and tarn's outputs.
#include <tarn/core/file.hpp>

#include <iostream>
#include <nlohmann/json.hpp>

#include "export_cases.hpp"

using namespace tarn;

namespace {

void run(const std::string& file, const std::string& input_file, const std::string& output_file) {
  const NoGrad no_grad;
  const auto model = nn::load_onnx(file);
  const TensorMap given = load_safetensors(input_file);
  std::vector<Tensor> inputs;
  for (const nn::OnnxPort& port : model->inputs()) inputs.push_back(given.at(port.name));
  const nn::Compiled compiled(*model);
  const TensorMap outputs{{"eager", model->run(inputs).at(0)}, {"compiled", compiled(inputs.at(0))}};
  save_safetensors(output_file, outputs, {{"why_eager", compiled.why_eager()}});
}

// Fractional pooling goes out with the regions of deterministic_eval, so those are what it is compared on.
std::vector<ExportCase> networks() {
  const std::string root = TARN_SOURCE_DIR;
  std::vector<ExportCase> cases;
  for (const auto& network : nlohmann::json::parse(core::read_file(root + "/tests/bench/networks.json"))) {
    const std::string name = network["name"];
    auto layers = nlohmann::json::parse(core::read_file(text(root, "/examples/models/", name, ".json")));
    for (auto& layer : layers) {
      if (layer["type"].get<std::string>().starts_with("Fractional")) layer["deterministic_eval"] = true;
    }
    const std::shared_ptr<nn::Layer> model = nn::from_json(layers.dump());
    const Tensor x = randn(Shape(network["shape"].get<std::vector<Index>>()).with(0, 4));
    for (int step = 0; step < 10; ++step) model->forward(x);  // For running moments that keep the signal alive.
    cases.push_back({name, model, x, {}});
  }
  return cases;
}

void export_all(const std::filesystem::path& folder) {
  const NoGrad no_grad;
  std::vector<ExportCase> cases = networks();
  const Tensor extremes = randn({2, 4, 4, 4}) * tensor({1e3F, 1e30F, 1e-30F, 0.0F}).reshape({4, 1, 1});
  for (const Tensor& x : split(extremes, 1, 1))
    cases.push_back({"LPPool2d(16, 2)", std::make_shared<nn::LPPool2d>(16, 2), x, {}});
  for (const ExportCase& more : export_cases()) cases.push_back(more);
  int number = 0;
  for (const auto& [name, layer, x, y] : cases) {
    layer->eval();
    const std::string notes = joined(nn::save_onnx(folder / text(++number, ".onnx"), *layer, x));
    TensorMap tensors{{"x", x}, {"y", layer->forward(x)}};
    if (notes.find("cannot be free") == std::string::npos) {
      tensors["more_x"] = index_select(x, 0, randint(0, x.size(0), {7}));
      tensors["more_y"] = layer->forward(tensors["more_x"]);
    }
    save_safetensors(folder / text(number, ".safetensors"), tensors, {{"name", name}, {"notes", notes}});
  }
}

}  // namespace

int main(int argc, char** argv) try {
  check(argc == 5 || argc == 3, "usage: onnx_worker run MODEL INPUTS OUTPUTS, or export FOLDER");
  argc == 5 ? run(argv[2], argv[3], argv[4]) : export_all(argv[2]);
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
