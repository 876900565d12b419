#include <tarn/autograd/create.hpp>
#include <tarn/core/finally.hpp>
#include <tarn/nn/module.hpp>

namespace tarn {
namespace {

GradcheckReport in_float64(decltype(gradcheck_leaves) check_leaves, const nn::Layer& layer, const Tensor& input,
                           const GradcheckOptions& options) {
  // For the length of the check, each of the layer's tensors stands for a copy.
  std::vector<std::pair<Tensor, Array>> originals;
  const core::Finally restore([&] {
    for (; !originals.empty(); originals.pop_back()) originals.back().first.set_data(originals.back().second);
  });
  for (const auto& [name, tensor] : layer.named_tensors()) {
    originals.emplace_back(tensor, tensor.array());
    tensor.set_data(tensor.array().to(is_floating(tensor.dtype()) ? float64 : tensor.dtype()).clone().contiguous());
  }
  NamedTensors leaves = layer.named_parameters();
  std::erase_if(leaves, [](const auto& entry) { return !entry.second.requires_grad(); });
  Tensor x = input;
  if (is_floating(x.dtype())) {
    x = zeros(x.shape(), float64).copy_(x.detach()).requires_grad_();
    leaves.emplace_back("input", x);
  }
  return check_leaves([&] { return layer(x); }, leaves, options);
}

}  // namespace

GradcheckReport gradcheck(const nn::Layer& layer, const Tensor& input, const GradcheckOptions& options) {
  return in_float64(gradcheck_leaves, layer, input, options);
}

GradcheckReport gradgradcheck(const nn::Layer& layer, const Tensor& input, const GradcheckOptions& options) {
  return in_float64(gradgradcheck_leaves, layer, input, options);
}

}  // namespace tarn
