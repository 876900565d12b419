#include <tarn/nn/fit.hpp>

#include <nlohmann/json.hpp>

namespace tarn::nn {
namespace {

using nlohmann::json;

json linear(Index in, Index out) { return {{"type", "Linear"}, {"in_features", in}, {"out_features", out}}; }

// Adds blocks that halve the size and double the channels until the map is small. Returns the features left.
Index add_convolutions(const Shape& input, json& layers) {
  const int rank = input.size() - 1;
  check(rank <= 3, "there is no default model for examples of shape ", input, "; give one with --model");
  const auto type = [&](const char* name) { return text(name, rank, 'd'); };
  const Index shrink = rank == 1 ? 4 : 2;
  std::vector<Index> size(input.begin() + 1, input.end());
  const auto largest = [&] { return *std::max_element(size.begin(), size.end()); };
  Index channels = input[0];
  for (int block = 0; block < 2 || largest() > 2 * shrink; ++block) {
    const Index wider =
        std::min<Index>(Index{rank == 3 || Shape(size).numel() > 2048 ? 16 : 32} << std::min(block, 3), 128);
    const Index kernel = rank == 1 ? 9 : 3;
    layers.push_back({{"type", type("Conv")},
                      {"in_channels", channels},
                      {"out_channels", std::max(wider, block > 0 ? channels : 0)},
                      {"kernel_size", kernel},
                      {"padding", kernel / 2},
                      {"bias", false}});
    channels = layers.back()["out_channels"];
    std::vector<Index> pool;
    for (Index& length : size) length /= pool.emplace_back(length >= 2 * shrink ? shrink : 1);
    layers.push_back({{"type", type("MaxPool")}, {"kernel_size", pool}});
    layers.push_back({{"type", type("BatchNorm")}, {"num_features", channels}});
    layers.push_back({{"type", "ReLU"}});
  }
  layers.push_back({{"type", "Flatten"}});
  return channels * Shape(size).numel();
}

}  // namespace

std::string default_model(const Shape& input, Index classes, Index, bool) {
  json layers;
  if (input.size() == 1) layers = {linear(input[0], 128), {{"type", "ReLU"}}, linear(128, 64), {{"type", "ReLU"}}};
  const Index features = input.size() == 1 ? 64 : add_convolutions(input, layers);
  layers.push_back({{"type", "Dropout"}, {"p", 0.1}});
  layers.push_back(linear(features, classes));
  std::string lines;
  for (const json& layer : layers) lines += (lines.empty() ? "[\n  " : ",\n  ") + layer.dump();
  return lines + "\n]\n";
}

}  // namespace tarn::nn
