#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// For `scaled_dot_product_attention`.
struct AttentionOptions {
  /// It broadcasts to (..., L, S). A bool mask holds where a query may attend, and a floating one is added to the
  /// scores.
  Tensor attn_mask{};
  double dropout_p = 0;           ///< On the weights, whatever the mode.
  bool is_causal = false;         ///< Query i attends only to the keys up to i.
  std::optional<double> scale{};  ///< Of the scores. The default is 1 / sqrt(E).
  bool enable_gqa = false;        ///< Keys and values may have fewer heads, along axis -3, each for a group of queries.
};

/// softmax(query key^T * scale + mask) value: (..., L, E), (..., S, E) and (..., S, V) give (..., L, V), with the
/// leading axes broadcast. A query that may attend to nothing gives zeros.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

namespace detail {

/// A mask as a term of the scores. A bool one gives minus infinity where it is `hiding`, and 0 elsewhere.
Tensor additive_mask(std::string_view op, const Tensor& mask, bool hiding, DType dtype);
/// The term that hides from each query the keys after it.
Tensor causal_mask(Index queries, Index keys, DType dtype);
/// The sum of two such terms, each of which may be undefined.
Tensor both_masks(const Tensor& first, const Tensor& second);
/// The softmax of the scores. It is NaN for a query that may attend to nothing.
Tensor attention_weights(const Tensor& query, const Tensor& key, const Tensor& mask, std::optional<double> scale = {});

}  // namespace detail
}  // namespace tarn
