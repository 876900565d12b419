// The whole tarn command, with a layer that tarn does not have.
#include <tarn/command.hpp>
#include <tarn/tarn.hpp>

struct Swish : tarn::nn::Layer {
  tarn::Tensor slope = parameter("slope", tarn::ones({1}));

  tarn::Tensor forward(const tarn::Tensor& x) const override { return x * tarn::sigmoid(slope * x); }
};

int main(int argc, char** argv) {
  tarn::nn::register_layer("Swish", [](tarn::nn::LayerArgs&) { return std::make_unique<Swish>(); });
  return tarn::run_command(argc, argv);
}
