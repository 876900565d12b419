// `uniform_` and `normal_`, which the others draw with, are in first_values.cpp.
#include <tarn/autograd/create.hpp>
#include <tarn/nn/init.hpp>

#include <cmath>

namespace tarn::nn::init {
namespace {

double fan(std::string_view op, const Tensor& weight, Fan mode) {
  check(weight.dim() >= 2 && weight.numel() > 0, op, ": needs a weight of shape (out, in, ...), got ", weight.shape());
  return static_cast<double>(weight.shape().without(mode == Fan::in ? 0 : 1).numel());
}

double xavier(const Tensor& weight, double gain) {
  return gain * std::sqrt(2 / (fan("xavier", weight, Fan::in) + fan("xavier", weight, Fan::out)));
}

double kaiming(const Tensor& weight, const KaimingOptions& o) {
  return std::sqrt(2 / (1 + o.a * o.a) / fan("kaiming", weight, o.mode));
}

Tensor uniform_with_deviation(const Tensor& weight, double std) {
  return uniform_(weight, -std::sqrt(3) * std, std::sqrt(3) * std);
}

}  // namespace

Tensor constant_(const Tensor& tensor, double value) {
  tensor.detach().copy_(value);
  return tensor;
}

Tensor dirac_(const Tensor& weight, Index groups) {
  check(weight.dim() >= 3 && weight.dim() <= 5 && groups > 0 && weight.size(0) % groups == 0,
        "dirac_: needs a weight of shape (out, in, kernel...) whose outputs divide into ", groups, " groups, got ",
        weight.shape());
  Tensor centres = constant_(weight, 0).detach();
  if (weight.numel() == 0) return weight;
  while (centres.dim() > 2) centres = centres.select(2, centres.size(2) / 2);
  const Index outs = weight.size(0) / groups;
  for (Index group = 0; group < groups; ++group)
    centres.slice(0, group * outs, (group + 1) * outs).copy_(eye(outs, weight.size(1)));
  return weight;
}

Tensor xavier_uniform_(const Tensor& weight, double gain) {
  return uniform_with_deviation(weight, xavier(weight, gain));
}
Tensor xavier_normal_(const Tensor& weight, double gain) { return normal_(weight, 0, xavier(weight, gain)); }
Tensor kaiming_uniform_(const Tensor& weight, const KaimingOptions& options) {
  return uniform_with_deviation(weight, kaiming(weight, options));
}
Tensor kaiming_normal_(const Tensor& weight, const KaimingOptions& options) {
  return normal_(weight, 0, kaiming(weight, options));
}

}  // namespace tarn::nn::init
