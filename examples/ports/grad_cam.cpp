// Grad-CAM (Selvaraju et al., arXiv 1610.02391): a map, from 0 to 1, of where each image supports its predicted class.
#include "compare.hpp"

Tensor grad_cam(const nn::Layer& model, const nn::Layer& watched, const Tensor& images) {
  Tensor maps;
  const auto hook = watched.register_forward_hook([&](const Tensor&, const Tensor& output) { maps = output; });
  const Tensor scores = model(images).amax(1);

  const Tensor slopes = tarn::grad(scores.sum(), {maps})[0];
  const Tensor weights = slopes.mean({2, 3}, true);
  const Tensor coarse = tarn::relu((weights * maps).sum(1, true));
  const Tensor fine =
      tarn::interpolate(coarse, {.size = {images.size(2), images.size(3)}, .mode = tarn::Interpolation::bilinear});
  return fine / tarn::clamp_min(fine.amax({2, 3}, true), 1e-12);
}

int main(int argc, char** argv) {
  nn::Sequential model(nn::Conv2d(3, 8, 3), nn::BatchNorm2d(8), nn::ReLU(), nn::MaxPool2d(2), nn::Conv2d(8, 16, 3),
                       nn::ReLU(), nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(16, 10));
  return compare(argc, argv, model, [&](const Tensor& images) { return grad_cam(model, model[5], images); });
}
