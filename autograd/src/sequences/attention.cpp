#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/attention.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/shared.hpp>

#include <cmath>

namespace tarn {
namespace {

constexpr const char* attention_name = "scaled_dot_product_attention";

// Repeats each head of keys or values for its group of the query's heads.
Tensor for_each_head(const Tensor& x, const Tensor& query) {
  check(x.dim() > 2 && query.dim() > 2 && x.size(-3) > 0 && query.size(-3) % x.size(-3) == 0, attention_name,
        ": with enable_gqa, the heads along axis -3 of ", x.shape(), " must divide those of the query ", query.shape());
  return x.unsqueeze(-3).expand(x.shape().with(x.dim() - 2, query.size(-3) / x.size(-3))).flatten(-4, -3);
}

Shape leading_axes(const Tensor& x) { return x.shape().sub(0, x.dim() - 2); }

}  // namespace

Tensor detail::additive_mask(std::string_view op, const Tensor& mask, bool hiding, DType dtype) {
  if (!mask.defined()) return mask;
  if (is_floating(mask.dtype())) return mask.to(dtype);
  check(mask.dtype() == boolean, op, ": a mask must be bool or floating, got ", mask.dtype());
  const Tensor hidden = full({}, -HUGE_VAL, dtype), shown = zeros({}, dtype);
  return hiding ? where(mask, hidden, shown) : where(mask, shown, hidden);
}

Tensor detail::causal_mask(Index queries, Index keys, DType dtype) {
  return additive_mask(attention_name, arange(keys) > arange(queries).unsqueeze(1), true, dtype);
}

Tensor detail::both_masks(const Tensor& first, const Tensor& second) {
  return !first.defined() ? second : !second.defined() ? first : first + second;
}

Tensor detail::attention_weights(const Tensor& query, const Tensor& key, const Tensor& mask,
                                 std::optional<double> scale) {
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const Tensor scores = matmul(factor == 1 ? query : query * factor, key.transpose(-1, -2));
  return softmax(mask.defined() ? scores + mask : scores, -1);
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const char* op = attention_name;
  core::check_floating(op, query.dtype());
  ops::check_same_dtype(op, query, "key", key);
  ops::check_same_dtype(op, query, "value", value);
  check(std::min({query.dim(), key.dim(), value.dim()}) >= 2 && query.size(-1) == key.size(-1) &&
            key.size(-2) == value.size(-2),
        op, ": needs a query (..., L, E), a key (..., S, E) and a value (..., S, V), got ", query.shape(), ", ",
        key.shape(), " and ", value.shape());
  check(options.dropout_p >= 0 && options.dropout_p <= 1, op, ": dropout_p must lie in [0, 1], got ",
        options.dropout_p);
  const Tensor keys = options.enable_gqa ? for_each_head(key, query) : key;
  const Tensor values = options.enable_gqa ? for_each_head(value, query) : value;
  Shape scores = core::broadcast(op, leading_axes(query), leading_axes(keys));
  core::broadcast(op, scores, leading_axes(values));
  scores.push_back(query.size(-2));
  scores.push_back(key.size(-2));
  const auto attend = [&](const Tensor& mask) {
    return matmul(dropout(detail::attention_weights(query, keys, mask, options.scale), options.dropout_p), values);
  };

  const Tensor causal = options.is_causal ? detail::causal_mask(scores[-2], scores[-1], query.dtype()) : Tensor();
  if (!options.attn_mask.defined()) return attend(causal);
  check(core::broadcast(op, scores, options.attn_mask.shape()) == scores, op, ": the attn_mask ",
        options.attn_mask.shape(), " must broadcast to the scores ", scores);
  const Tensor mask = detail::both_masks(detail::additive_mask(op, options.attn_mask, false, query.dtype()), causal);
  // The softmax of a row that is all hidden would be NaN, in the gradients too. So it is shown, and its result dropped.
  const Tensor sees_nothing = (mask == -HUGE_VAL).all(-1, true);
  return where(sees_nothing, 0, attend(where(sees_nothing, 0, mask)));
}

}  // namespace tarn
