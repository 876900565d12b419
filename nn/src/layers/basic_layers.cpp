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
    : convolver_(text("Conv", rank, 'd'), rank, kernel, {o.stride, o.padding, o.dilation, o.groups}) {
  check(in_channels > 0 && out_channels > 0 && in_channels % o.groups == 0 && out_channels % o.groups == 0,
        convolver_.rule().op(), ": in_channels and out_channels must be positive multiples of groups=", o.groups,
        ", got ", in_channels, " and ", out_channels);
  Shape shape{out_channels, in_channels / o.groups};
  for (int i = 0; i < rank; ++i) shape.push_back(kernel.values[kernel.values.size() > 1 ? i : 0]);
  shape.numel(convolver_.rule().op());
  weight = parameter("weight", initial(shape, shape));
  bias = parameter("bias", o.bias ? initial({out_channels}, shape) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(Conv);

Tensor Conv::forward(const Tensor& x) const { return convolver_(x, weight, bias); }

std::string Conv::describe() const {
  const Index groups = convolver_.groups();
  return text(convolver_.rule().op(), '(', weight.size(1) * groups, ", ", weight.size(0), ", ",
              convolver_.rule().describe(), groups > 1 ? text(", groups=", groups) : "",
              bias.defined() ? ")" : ", bias=false)");
}

Embedding::Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options) {
  check(num_embeddings > 0 && embedding_dim > 0, "Embedding: num_embeddings and embedding_dim must be positive, got ",
        num_embeddings, " and ", embedding_dim);
  weight = parameter("weight", randn({num_embeddings, embedding_dim}));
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

}  // namespace tarn::nn
