// One image through each 2-D family of pooling, and where the gradient lands. Writes pooling_gallery.svg.
#include "fashion.hpp"
#include "svg.hpp"

namespace {

Tensor max_then_unpool(const Tensor& x) {
  const auto [values, indices] = tarn::max_pool2d_with_indices(x, 2);
  return tarn::max_unpool2d(values, indices, 2);
}

struct Family {
  const char *name, *settings;
  std::function<Tensor(const Tensor&)> pool;
};

void draw(const std::string& folder) {
  const std::vector<Family> families{
      {"input", "28x28", nn::Identity()},
      {"max", "3x3", nn::MaxPool2d(3)},
      {"average", "3x3", nn::AvgPool2d(3)},
      {"LP", "3x3, p = 3", nn::LPPool2d(3, 3)},
      {"adaptive max", "to 5x8", nn::AdaptiveMaxPool2d({5, 8})},
      {"adaptive average", "to 5x8", nn::AdaptiveAvgPool2d({5, 8})},
      {"fractional max", "2x2, to 19x19", nn::FractionalMaxPool2d(2, {.output_size = 19})},
      {"max, then unpool", "2x2", max_then_unpool}};
  const Tensor image = fashion(folder, tarn::data::Split::test).batch(0).input.slice(0, 0, 1);
  constexpr double side = 112, gap = 8, margin = 80;
  svg::Picture picture(margin + 8 * (side + gap), 44 + 2 * (side + gap));
  picture.label(margin - gap, 104, "output", "end");
  picture.label(margin - gap, 216, "gradient", "end");
  picture.label(margin - gap, 232, "of its sum", "end");
  double left = margin;
  for (const auto& [name, settings, pool] : families) {
    const Tensor x = image.clone().requires_grad_();
    const Tensor y = pool(x);
    y.sum().backward();
    picture.label(left + side / 2, 18, name, "middle");
    picture.label(left + side / 2, 35, settings, "middle");
    // Black is 0. The greatest gradient is a light grey, so that an even one shows on the page.
    picture.image(left, 44, side, y[0][0] / y.max());
    picture.image(left, 44 + side + gap, side, 0.85 * x.grad()[0][0] / x.grad().max());
    left += side + gap;
  }
  picture.save("pooling_gallery.svg");
  std::cout << "wrote pooling_gallery.svg\n";
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, draw); }
