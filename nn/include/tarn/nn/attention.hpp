#pragma once

#include <tarn/nn/layers.hpp>
#include <tarn/nn/norm.hpp>

#include <variant>

namespace tarn::nn {

/// For `MultiheadAttention`.
struct MultiheadAttentionOptions {
  double dropout = 0;  ///< On the weights.
  bool bias = true;
  bool add_bias_kv = false;             ///< Learn one more key and value.
  bool add_zero_attn = false;           ///< Append a key and a value of zeros.
  std::optional<Index> kdim{}, vdim{};  ///< The features of keys and values, if they are not `embed_dim`.
  bool batch_first = false;             ///< Inputs and outputs are (batch, steps, features).
};

/// For a call of `MultiheadAttention`. A bool mask holds where a query may not attend, and a floating one is added to
/// the scores.
struct AttendOptions {
  Tensor key_padding_mask{};  ///< (batch, S).
  bool need_weights = true;
  Tensor attn_mask{};                ///< (L, S), or (batch * num_heads, L, S).
  bool average_attn_weights = true;  ///< Over the heads.
  bool is_causal = false;            ///< Without an `attn_mask`, query i attends only to the keys up to i.
};

/// Attention in several heads, between projections. `forward` is a sequence's attention to itself, without the weights.
class MultiheadAttention : public Layer {
 public:
  MultiheadAttention(Index embed_dim, Index num_heads, const MultiheadAttentionOptions& options = {});
  /// From a query (L, batch, embed_dim), a key (S, batch, kdim) and a value (S, batch, vdim), or all without the batch:
  /// the output, in the query's shape, and the weights (batch, L, S) or (batch, num_heads, L, S). A query that may
  /// attend to nothing gives NaN with `need_weights`, as in PyTorch, and else the bias of `out_proj`.
  std::pair<Tensor, Tensor> operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                       const AttendOptions& options = {}) const;
  /// The output alone, as a Sequential needs it.
  Tensor forward(const Tensor& x) const final { return attend(x, x, x, {.need_weights = false}).first; }
  std::string describe() const override;

  /// The projections of queries, keys and values: one above the other, or apart if `kdim` or `vdim` differs.
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight;
  Tensor in_proj_bias, bias_k, bias_v;
  Linear& out_proj;

 private:
  std::pair<Tensor, Tensor> attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const AttendOptions& options) const;
  Tensor batch_first(const Tensor& x) const;
  Tensor heads_of(const Tensor& x, Index part, const Tensor& own_weight, const Tensor& learned_step) const;
  Tensor mask_for(const Tensor& query, const Tensor& key, const AttendOptions& options) const;
  bool is_a_model() const override { return false; }  // A key or a mask may be another module's parameter.

  Index embed_dim_, heads_;
  MultiheadAttentionOptions options_;
};

/// For `TransformerEncoderLayer`.
struct TransformerEncoderLayerOptions {
  Index dim_feedforward = 2048;
  double dropout = 0.1;
  /// "relu", "gelu" or a function.
  std::variant<std::string, std::function<Tensor(const Tensor&)>> activation = "relu";
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;  ///< Normalise the input of each block, and not the sum after it.
  bool bias = true;
};

/// For a call of `TransformerEncoderLayer`: the `attn_mask`, `key_padding_mask` and `is_causal` of its attention.
struct EncodeOptions {
  Tensor src_mask{}, src_key_padding_mask{};
  bool is_causal = false;
};

/// Self-attention and then two linear layers, each block with a shortcut and a layer norm.
class TransformerEncoderLayer : public Layer {
 public:
  TransformerEncoderLayer(Index d_model, Index nhead, const TransformerEncoderLayerOptions& options = {});
  /// From (steps, batch, d_model), or that without the batch, to the same shape.
  Tensor operator()(const Tensor& src, const EncodeOptions& options = {}) const;
  Tensor forward(const Tensor& x) const override { return encode(x, {}); }

  MultiheadAttention& self_attn;
  Linear& linear1;
  Dropout& dropout;
  Linear& linear2;
  LayerNorm &norm1, &norm2;
  Dropout &dropout1, &dropout2;

 private:
  Tensor encode(const Tensor& src, const EncodeOptions& options) const;
  bool is_a_model() const override { return false; }

  std::function<Tensor(const Tensor&)> activation_;
  bool norm_first_;
};

/// Adds a learned vector to each step of (..., steps, embedding_dim), since attention does not see their order.
class PositionalEmbedding : public Layer {
 public:
  /// A sequence may have up to `num_positions` steps. The vectors start normal, with a deviation of 0.02.
  PositionalEmbedding(Index num_positions, Index embedding_dim);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override { return text("PositionalEmbedding", weight.shape()); }

  Tensor weight;
};

}  // namespace tarn::nn
