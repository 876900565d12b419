// The cases of reference/sequence_cases.py, for the tests and for export.
#pragma once

#include <tarn/tarn.hpp>

struct SequenceCase {
  using Tensor = tarn::Tensor;
  using Tensors = std::vector<Tensor>;

  /// Its outputs, with `x` and the floating arguments as they are in `in`.
  Tensors run(const tarn::TensorMap& in) const {
    using namespace tarn;
    const auto tensor = [&](const char* key) { return in.contains(key) ? in.at(key) : Tensor(); };
    const auto option = [&](const char* key, auto otherwise) {
      return options.contains(key) ? options.at(key).item<decltype(otherwise)>() : otherwise;
    };
    const Tensor x = in.at("x");
    if (spec.starts_with("einsum ")) {
      Tensors operands;
      for (const auto& entry : in) operands.push_back(entry.second);
      return {einsum(spec.substr(spec.find(' ')), operands)};
    }
    if (spec == "ctc_loss") {
      return {ctc_loss(
          x, tensor("targets"), tensor("input_lengths"), tensor("target_lengths"),
          {option("blank", 0), static_cast<Reduction>(option("reduction", 0)), option("zero_infinity", false)})};
    }
    if (layer == nullptr) {
      const auto scale = options.contains("scale") ? std::optional(option("scale", 1.0)) : std::nullopt;
      return {scaled_dot_product_attention(
          x, tensor("key"), tensor("value"),
          {tensor("attn_mask"), 0, option("is_causal", false), scale, option("enable_gqa", false)})};
    }
    if (const auto* attention = as<nn::MultiheadAttention>()) {
      const auto [y, weights] =
          (*attention)(x, tensor("key"), tensor("value"),
                       {tensor("key_padding_mask"), option("need_weights", true), tensor("attn_mask"),
                        option("average_attn_weights", true), option("is_causal", false)});
      return weights.defined() ? Tensors{y, weights} : Tensors{y};
    }
    if (const auto* encoder = as<nn::TransformerEncoderLayer>())
      return {(*encoder)(x, {tensor("src_mask"), tensor("src_key_padding_mask"), option("is_causal", false)})};
    const nn::LSTM::State state{tensor("h"), tensor("c")};
    if (const auto* cell = as<nn::RNNCell>()) return {(*cell)(x, state.first)};
    if (const auto* cell = as<nn::GRUCell>()) return {(*cell)(x, state.first)};
    if (const auto* cell = as<nn::LSTMCell>()) return detail::as_list((*cell)(x, state));
    if (const auto* lstm = as<nn::LSTM>()) return recur(*lstm, x, state, tensor("lengths"));
    return recur(*as<nn::RNN>(), x, state.first, tensor("lengths"));
  }

  /// Those of `run`, in one vector.
  static Tensor flat(Tensors tensors) {
    for (Tensor& each : tensors) each = each.flatten();
    return tarn::cat(tensors);
  }

  std::string spec, keys;
  std::shared_ptr<tarn::nn::Layer> layer{};
  tarn::TensorMap arguments{}, options{};
  Tensors outputs{};  ///< These two are PyTorch's.
  Tensor grads{};

 private:
  template <class Class>
  const Class* as() const {
    return dynamic_cast<const Class*>(layer.get());
  }

  template <class Recurrent, class State>
  Tensors recur(const Recurrent& recurrent, const Tensor& x, const State& first, const Tensor& lengths) const {
    const auto listed = [](const Tensor& y, const State& last) {
      Tensors all = tarn::detail::as_list(last);
      all.insert(all.begin(), y);
      return all;
    };
    if (!lengths.defined()) return std::apply(listed, recurrent(x, first));
    const bool batch_first = spec.find("batch_first") != std::string::npos;
    const auto [packed, last] = recurrent(tarn::nn::pack_padded_sequence(x, lengths, {batch_first}), first);
    return listed(tarn::nn::pad_packed_sequence(packed, {batch_first, 7, {}}).first, last);
  }
};

/// Layers have the fixture's weights.
inline std::vector<SequenceCase> sequence_cases(tarn::DType dtype) {
  using namespace tarn;
  Metadata specs;
  const TensorMap stored = load_safetensors(TARN_SOURCE_DIR "/tests/reference/sequences.safetensors", &specs);
  std::vector<SequenceCase> cases;
  for (int number = 0; specs.contains(text(number)); ++number) {
    const std::string prefix = text(number, '/');
    SequenceCase each{specs[text(number)], specs[prefix + "keys"]};
    for (const auto& [key, value] : stored) {
      if (key.starts_with(prefix + 'y')) each.outputs.push_back(value);
      if (!key.starts_with(prefix + "in/")) continue;
      const std::string name = key.substr(prefix.size() + 3);
      const bool is_option = value.dim() == 0 && name != "x" && !name.ends_with("lengths");
      (is_option ? each.options : each.arguments)[name] = is_floating(value.dtype()) ? value.to(dtype) : value;
    }
    each.grads = stored.at(prefix + "grads");
    if (each.spec.starts_with('{')) {
      each.layer = nn::from_json(each.spec);
      each.layer->to(dtype);
      for (Index start = 0; const Tensor& weight : each.layer->parameters()) {
        weight.detach().copy_(
            stored.at(prefix + "weights").slice(0, start, start + weight.numel()).reshape(weight.shape()));
        start += weight.numel();
      }
    }
    cases.push_back(std::move(each));
  }
  return cases;
}
