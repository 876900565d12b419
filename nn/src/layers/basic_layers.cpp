#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/conv.hpp>
#include <tarn/nn/init.hpp>
#include <tarn/nn/layers.hpp>

#include <cmath>

namespace tarn::nn {
namespace {

// PyTorch's default for weights and biases alike: uniform within 1 / sqrt(the inputs to each output).
Tensor initial(const Shape& shape, const Shape& weight) {
  const double bound = 1 / std::sqrt(static_cast<double>(weight.without(0).numel()));
  return init::uniform_(zeros(shape), -bound, bound);
}

Shape weight_shape(const Convolver& convolver, Index in_channels, Index out_channels, const Size& kernel,
                   bool transposed) {
  const core::WindowRule& rule = convolver.rule();
  const Index groups = convolver.groups();
  check(in_channels > 0 && out_channels > 0 && in_channels % groups == 0 && out_channels % groups == 0, rule.op(),
        ": in_channels and out_channels must be positive multiples of groups=", groups, ", got ", in_channels, " and ",
        out_channels);
  if (transposed) std::swap(in_channels, out_channels);
  const Shape shape = rule.per_axis("kernel_size", kernel, 1).with(0, in_channels / groups).with(0, out_channels);
  shape.numel(rule.op());
  return shape;
}

std::string describe_conv(const Convolver& convolver, Index in_channels, Index out_channels, const std::string& more,
                          const Tensor& bias) {
  const Index groups = convolver.groups();
  return text(convolver.rule().op(), '(', in_channels, ", ", out_channels, ", ", convolver.rule().describe(), more,
              groups > 1 ? text(", groups=", groups) : "", bias.defined() ? ")" : ", bias=false)");
}

}  // namespace

Linear::Linear(Index in_features, Index out_features, const LinearOptions& options) {
  check(in_features > 0 && out_features > 0, "Linear: in_features and out_features must be positive, got ", in_features,
        " and ", out_features);
  const Shape shape{out_features, in_features};
  weight = parameter("weight", initial(shape, shape));
  bias = parameter("bias", options.bias ? initial({out_features}, shape) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(Linear);

Tensor Linear::forward(const Tensor& x) const { return linear(x, weight, bias); }

std::string Linear::describe() const {
  return text("Linear(", weight.size(1), ", ", weight.size(0), bias.defined() ? ")" : ", bias=false)");
}

Conv::Conv(int rank, Index in_channels, Index out_channels, const Size& kernel, const ConvOptions& o)
    : convolver_(text("Conv", rank, 'd'), rank, kernel,
                 {.stride = o.stride,
                  .padding = o.padding,
                  .dilation = o.dilation,
                  .groups = o.groups,
                  .padding_mode = o.padding_mode}) {
  const Shape shape = weight_shape(convolver_, in_channels, out_channels, kernel, false);
  weight = parameter("weight", initial(shape, shape));
  bias = parameter("bias", o.bias ? initial({out_channels}, shape) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(Conv);

Tensor Conv::forward(const Tensor& x) const { return convolver_(x, weight, bias); }

std::string Conv::describe() const {
  constexpr std::array modes{"", ", padding_mode=reflect", ", padding_mode=replicate", ", padding_mode=circular"};
  return describe_conv(convolver_, weight.size(1) * convolver_.groups(), weight.size(0),
                       modes.at(static_cast<std::size_t>(convolver_.padding_mode())), bias);
}

ConvTranspose::ConvTranspose(int rank, Index in_channels, Index out_channels, const Size& kernel,
                             const ConvTransposeOptions& o)
    : transposed_(text("ConvTranspose", rank, 'd'), rank, kernel,
                  {.stride = o.stride,
                   .padding = o.padding,
                   .output_padding = o.output_padding,
                   .groups = o.groups,
                   .dilation = o.dilation}) {
  const Shape shape = weight_shape(transposed_.convolver(), in_channels, out_channels, kernel, true);
  weight = parameter("weight", initial(shape, shape));
  bias = parameter("bias", o.bias ? initial({out_channels}, shape) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(ConvTranspose);

Tensor ConvTranspose::forward(const Tensor& x) const { return transposed_(x, weight, bias); }

std::string ConvTranspose::describe() const {
  const Shape& extra = transposed_.output_padding();
  const bool has_extra = *std::max_element(extra.begin(), extra.end()) > 0;
  return describe_conv(transposed_.convolver(), weight.size(0), weight.size(1) * transposed_.convolver().groups(),
                       has_extra ? text(", output_padding=", Size(extra)) : "", bias);
}

Embedding::Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options) {
  check(num_embeddings > 0 && embedding_dim > 0, "Embedding: num_embeddings and embedding_dim must be positive, got ",
        num_embeddings, " and ", embedding_dim);
  weight = parameter("weight", init::normal_(zeros({num_embeddings, embedding_dim})));
  if (!options.padding_idx) return;
  const Index row = *options.padding_idx;
  check(row >= -num_embeddings && row < num_embeddings, "Embedding: padding_idx ", row, " is outside the ",
        num_embeddings, " rows");
  padding_ = row < 0 ? row + num_embeddings : row;
  weight.detach()[row].copy_(0);
}

Tensor Embedding::forward(const Tensor& x) const {
  const Tensor rows = embedding(x, weight);
  return padding_ ? where((x == *padding_).unsqueeze(-1), rows.detach(), rows) : rows;
}

Dropout::Dropout(double p) : p_(p) { check(p >= 0 && p <= 1, "Dropout: p must lie in [0, 1], got ", p); }

PReLU::PReLU(Index num_parameters, double init) {
  check(num_parameters > 0, "PReLU: num_parameters must be positive, got ", num_parameters);
  weight = parameter("weight", full({num_parameters}, init));
}

Hardtanh::Hardtanh(double low, double high) : min_val(low), max_val(high) {
  check(low < high, "Hardtanh: needs min_val < max_val, got ", low, " and ", high);
}

PixelShuffle::PixelShuffle(Index upscale_factor) : factor_(upscale_factor) {
  check(factor_ > 0, "PixelShuffle: upscale_factor must be positive, got ", factor_);
}

PixelUnshuffle::PixelUnshuffle(Index downscale_factor) : factor_(downscale_factor) {
  check(factor_ > 0, "PixelUnshuffle: downscale_factor must be positive, got ", factor_);
}

}  // namespace tarn::nn
