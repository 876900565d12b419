#include <tarn/autograd/attention.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/activations.hpp>
#include <tarn/nn/attention.hpp>
#include <tarn/nn/forward.hpp>
#include <tarn/nn/init.hpp>

namespace tarn::nn {
namespace {

constexpr const char* multihead = "MultiheadAttention";

Linear output_projection(Index embed_dim, Index num_heads, const MultiheadAttentionOptions& o) {
  check(embed_dim > 0 && num_heads > 0 && embed_dim % num_heads == 0, multihead,
        ": embed_dim must be a positive multiple of num_heads, got ", embed_dim, " and ", num_heads);
  check(o.kdim.value_or(1) > 0 && o.vdim.value_or(1) > 0, multihead, ": kdim and vdim must be positive, got ",
        o.kdim.value_or(embed_dim), " and ", o.vdim.value_or(embed_dim));
  check(o.dropout >= 0 && o.dropout <= 1, multihead, ": dropout must lie in [0, 1], got ", o.dropout);
  return {embed_dim, embed_dim, {.bias = o.bias}};
}

std::function<Tensor(const Tensor&)> activation_of(const TransformerEncoderLayerOptions& options) {
  const std::string* name = std::get_if<std::string>(&options.activation);
  if (name == nullptr) return std::get<1>(options.activation);
  check(*name == "relu" || *name == "gelu",
        R"(TransformerEncoderLayer: the activation must be "relu", "gelu" or a function, got ")", *name, '"');
  return [is_relu = *name == "relu"](const Tensor& x) { return is_relu ? relu(x) : gelu(x); };
}

}  // namespace

MultiheadAttention::MultiheadAttention(Index embed_dim, Index num_heads, const MultiheadAttentionOptions& options)
    : out_proj(add("out_proj", output_projection(embed_dim, num_heads, options))),
      embed_dim_(embed_dim),
      heads_(num_heads),
      options_(options) {
  const Index kdim = options.kdim.value_or(embed_dim), vdim = options.vdim.value_or(embed_dim);
  const bool are_joined = kdim == embed_dim && vdim == embed_dim;
  const auto projection = [](bool wanted, const Shape& shape) {
    return wanted ? init::xavier_uniform_(zeros(shape)) : Tensor();
  };
  in_proj_weight = parameter("in_proj_weight", projection(are_joined, {3 * embed_dim, embed_dim}));
  q_proj_weight = parameter("q_proj_weight", projection(!are_joined, {embed_dim, embed_dim}));
  k_proj_weight = parameter("k_proj_weight", projection(!are_joined, {embed_dim, kdim}));
  v_proj_weight = parameter("v_proj_weight", projection(!are_joined, {embed_dim, vdim}));
  in_proj_bias = parameter("in_proj_bias", options.bias ? zeros({3 * embed_dim}) : Tensor());
  bias_k = parameter("bias_k", options.add_bias_kv ? init::xavier_normal_(zeros({1, 1, embed_dim})) : Tensor());
  bias_v = parameter("bias_v", options.add_bias_kv ? init::xavier_normal_(zeros({1, 1, embed_dim})) : Tensor());
  if (options.bias) init::constant_(out_proj.bias, 0);
}

std::pair<Tensor, Tensor> MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                                         const AttendOptions& options) const {
  Tensor weights;
  const Tensor output = call(query, [&](Tensor& y) { std::tie(y, weights) = attend(query, key, value, options); });
  return {output, weights};
}

// An input as (batch, steps, features).
Tensor MultiheadAttention::batch_first(const Tensor& x) const {
  return x.dim() == 2 ? x.unsqueeze(0) : options_.batch_first ? x : x.transpose(0, 1);
}

// The queries, keys or values, which are part 0, 1 or 2, as (batch, heads, steps, features).
Tensor MultiheadAttention::heads_of(const Tensor& x, Index part, const Tensor& own_weight,
                                    const Tensor& learned_step) const {
  const auto rows = [&](const Tensor& all) {
    return all.defined() ? all.slice(0, part * embed_dim_, (part + 1) * embed_dim_) : all;
  };
  Tensor y = batch_first(linear(x, own_weight.defined() ? own_weight : rows(in_proj_weight), rows(in_proj_bias)));
  if (learned_step.defined()) y = cat({y, learned_step.expand({y.size(0), 1, embed_dim_})}, 1);
  if (part > 0 && options_.add_zero_attn) y = pad(y, {0, 0, 0, 1});
  return y.unflatten(2, {heads_, -1}).transpose(1, 2);
}

// All masks as one term of the scores (batch, heads, L, S), or undefined.
Tensor MultiheadAttention::mask_for(const Tensor& query, const Tensor& key, const AttendOptions& options) const {
  const Index batch = batch_first(query).size(0), queries = batch_first(query).size(1), keys = batch_first(key).size(1);
  Tensor mask = detail::additive_mask(multihead, options.attn_mask, true, query.dtype());
  if (mask.defined()) {
    const Shape for_all{queries, keys}, for_each{batch * heads_, queries, keys};
    check(mask.shape() == for_all || mask.shape() == for_each, multihead, ": the attn_mask must have shape ", for_all,
          " or ", for_each, ", got ", mask.shape());
    if (mask.dim() == 3) mask = mask.unflatten(0, {batch, heads_});
  } else if (options.is_causal) {
    mask = detail::causal_mask(queries, keys, query.dtype());
  }
  if (const Tensor padding = detail::additive_mask(multihead, options.key_padding_mask, true, query.dtype());
      padding.defined()) {
    const Shape shape = query.dim() == 3 ? Shape{batch, keys} : Shape{keys};
    check(padding.shape() == shape, multihead, ": the key_padding_mask must have shape ", shape, ", got ",
          padding.shape());
    mask = detail::both_masks(mask, padding.reshape({batch, 1, 1, keys}));
  }
  const Index added_keys = (bias_k.defined() ? 1 : 0) + (options_.add_zero_attn ? 1 : 0);
  return mask.defined() && added_keys > 0 ? pad(mask, {0, added_keys}) : mask;
}

std::pair<Tensor, Tensor> MultiheadAttention::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                                     const AttendOptions& options) const {
  const Index kdim = options_.kdim.value_or(embed_dim_), vdim = options_.vdim.value_or(embed_dim_);
  const bool is_batched = query.dim() == 3;
  const Index batch_axis = options_.batch_first ? 0 : 1;
  check((is_batched || query.dim() == 2) && key.dim() == query.dim() && value.dim() == query.dim() &&
            query.size(-1) == embed_dim_ && key.size(-1) == kdim &&
            value.shape() == key.shape().without(-1).with(key.dim() - 1, vdim) &&
            (!is_batched || key.size(batch_axis) == query.size(batch_axis)),
        multihead, ": the query, key and value must have shape (",
        options_.batch_first ? "batch, steps" : "steps, batch", ", features) or (steps, features), with ", embed_dim_,
        ", ", kdim, " and ", vdim, " features, one batch, and as many values as keys, got ", query.shape(), ", ",
        key.shape(), " and ", value.shape());
  const Tensor mask = mask_for(query, key, options);
  const Tensor q = heads_of(query, 0, q_proj_weight, {});
  const Tensor k = heads_of(key, 1, k_proj_weight, bias_k);
  const Tensor v = heads_of(value, 2, v_proj_weight, bias_v);
  const double p = options_.dropout > 0 && is_training() ? options_.dropout : 0;
  const auto projected = [&](const Tensor& heads) {
    const Tensor steps = heads.transpose(1, 2);
    return out_proj((!is_batched ? steps[0] : options_.batch_first ? steps : steps.transpose(0, 1)).flatten(-2));
  };
  if (!options.need_weights) {
    // Here PyTorch takes is_causal in place of the attn_mask, so that it also hides the keys that were added.
    const bool is_causal = options.is_causal && !options.key_padding_mask.defined();
    return {projected(scaled_dot_product_attention(q, k, v, {is_causal ? Tensor() : mask, p, is_causal})), Tensor()};
  }
  const Tensor weights = dropout(detail::attention_weights(q, k, mask), p);
  const Tensor shown = options.average_attn_weights ? weights.mean(1) : weights;
  return {projected(matmul(weights, v)), is_batched ? shown : shown[0]};
}

std::string MultiheadAttention::describe() const {
  return text(multihead, '(', embed_dim_, ", ", heads_,
              options_.dropout > 0 ? text(", dropout=", options_.dropout) : "",
              options_.batch_first ? ", batch_first=true)" : ")");
}

TransformerEncoderLayer::TransformerEncoderLayer(Index d_model, Index nhead, const TransformerEncoderLayerOptions& o)
    : self_attn(add(
          "self_attn",
          MultiheadAttention(d_model, nhead, {.dropout = o.dropout, .bias = o.bias, .batch_first = o.batch_first}))),
      linear1(add("linear1", Linear(d_model, o.dim_feedforward, {.bias = o.bias}))),
      dropout(add("dropout", Dropout(o.dropout))),
      linear2(add("linear2", Linear(o.dim_feedforward, d_model, {.bias = o.bias}))),
      norm1(add("norm1", LayerNorm(d_model, {.eps = o.layer_norm_eps, .bias = o.bias}))),
      norm2(add("norm2", LayerNorm(d_model, {.eps = o.layer_norm_eps, .bias = o.bias}))),
      dropout1(add("dropout1", Dropout(o.dropout))),
      dropout2(add("dropout2", Dropout(o.dropout))),
      activation_(activation_of(o)),
      norm_first_(o.norm_first) {
  check(activation_ != nullptr, "TransformerEncoderLayer: the activation is an empty function");
  if (const auto* learned = activation_.target<PReLU>()) activation_ = std::cref(add("activation", *learned));
}

Tensor TransformerEncoderLayer::operator()(const Tensor& src, const EncodeOptions& options) const {
  const bool has_masks = options.src_mask.defined() || options.src_key_padding_mask.defined() || options.is_causal;
  return call(src, [&](Tensor& y) { y = has_masks ? encode(src, options) : forward(src); });
}

Tensor TransformerEncoderLayer::encode(const Tensor& src, const EncodeOptions& options) const {
  const AttendOptions masks{.key_padding_mask = options.src_key_padding_mask,
                            .need_weights = false,
                            .attn_mask = options.src_mask,
                            .is_causal = options.is_causal};
  const auto attention = [&](const Tensor& x) { return dropout1(self_attn(x, x, x, masks).first); };
  const auto feed_forward = [&](const Tensor& x) {
    Tensor y = linear1(x);
    // An activation may hold parameters that this layer does not list, and that would never be trained.
    detail::call_as_model(*this, {}, [&] { y = activation_(y); });
    return dropout2(linear2(dropout(y)));
  };
  const Tensor x = norm_first_ ? src + attention(norm1(src)) : norm1(src + attention(src));
  return norm_first_ ? x + feed_forward(norm2(x)) : norm2(x + feed_forward(x));
}

PositionalEmbedding::PositionalEmbedding(Index num_positions, Index embedding_dim) {
  check(num_positions > 0 && embedding_dim > 0,
        "PositionalEmbedding: num_positions and embedding_dim must be positive, got ", num_positions, " and ",
        embedding_dim);
  weight = parameter("weight", init::normal_(zeros({num_positions, embedding_dim}), 0, 0.02));
}

Tensor PositionalEmbedding::forward(const Tensor& x) const {
  check(x.dim() >= 2 && x.size(-2) <= weight.size(0) && x.size(-1) == weight.size(1),
        "PositionalEmbedding: the input must have shape (..., steps, ", weight.size(1), ") with up to ", weight.size(0),
        " steps, got ", x.shape());
  return x + weight.slice(0, 0, x.size(-2));
}

}  // namespace tarn::nn
