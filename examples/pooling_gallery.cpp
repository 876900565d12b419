// One image through each 2-D family of pooling, and where the gradient lands. Writes pooling_gallery.png.
#include "fashion.hpp"

namespace {

Tensor max_then_unpool(const Tensor& x) {
  const auto [values, indices] = tarn::max_pool2d_with_indices(x, 2);
  return tarn::max_unpool2d(values, indices, 2);
}

void draw(const std::string& folder) {
  const std::vector<std::pair<const char*, std::function<Tensor(const Tensor&)>>> families{
      {"input", nn::Identity()},
      {"max 3x3", nn::MaxPool2d(3)},
      {"average 3x3", nn::AvgPool2d(3)},
      {"LP 3x3, p = 3", nn::LPPool2d(3, 3)},
      {"adaptive max to 5x8", nn::AdaptiveMaxPool2d({5, 8})},
      {"adaptive average to 5x8", nn::AdaptiveAvgPool2d({5, 8})},
      {"fractional max to 19x19", nn::FractionalMaxPool2d(2, {.output_size = 19})},
      {"max 2x2, then unpool", max_then_unpool}};
  const Tensor image = fashion(folder, tarn::data::Split::test).batch(0).input.slice(0, 0, 1);
  const auto enlarged = [](const Tensor& map) { return tarn::interpolate(map, {.size = 112}); };
  std::vector<Tensor> outputs;
  std::vector<Tensor> gradients;
  std::cout << "pooling_gallery.png has each output above the gradient of its sum. From left to right:\n";
  for (const auto& [name, pool] : families) {
    const Tensor x = image.clone().requires_grad_();
    const Tensor y = pool(x);
    y.sum().backward();
    outputs.push_back(enlarged(y.detach()));
    gradients.push_back(enlarged(x.grad()));
    std::cout << "  " << name << '\n';
  }
  // Black is 0 everywhere, and white each picture's greatest value.
  const Tensor maps = tarn::cat({tarn::cat(outputs), tarn::cat(gradients)});
  tarn::save_png("pooling_gallery.png",
                 tarn::image_grid(maps / maps.amax({2, 3}, true), {.scale = 1, .shared_range = true}));
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, draw); }
