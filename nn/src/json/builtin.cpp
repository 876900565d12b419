// Arguments are read inside braces, which fixes their order: that of the errors, and of the random numbers drawn.
#include <tarn/nn/attention.hpp>
#include <tarn/nn/conv.hpp>
#include <tarn/nn/layers.hpp>
#include <tarn/nn/norm.hpp>
#include <tarn/nn/pooling.hpp>
#include <tarn/nn/recurrent.hpp>
#include <tarn/nn/sound.hpp>
#include <tarn/nn/whiten.hpp>

#include "values.hpp"

namespace tarn::nn {
namespace {

template <class Make>
void add(Factories& all, const std::string& type, Make make) {
  all[type] = [make](LayerArgs& args) -> std::unique_ptr<Layer> {
    return std::make_unique<decltype(make(args))>(make(args));
  };
}

// Keys that PyTorch's layers have, and that change nothing here.
void allow_inplace(LayerArgs& a) { a.get("inplace", false); }
void allow_return_indices(LayerArgs& a) {
  check(!a.get("return_indices", false),
        "\"return_indices\" must be false, since a layer has one output; call forward_with_indices instead");
}

std::optional<Index> optional_index(LayerArgs& a, const char* key) {
  return a.has(key) ? std::optional(a.get<Index>(key)) : std::nullopt;
}
std::optional<double> optional_number(LayerArgs& a, const char* key) {
  return a.has(key) ? std::optional(a.get<double>(key)) : std::nullopt;
}
Size kernel(LayerArgs& a) { return a.get<Size>("kernel_size"); }
Size stride(LayerArgs& a) { return a.get<Size>("stride", {}); }
Padding padding(LayerArgs& a) { return a.get<Padding>("padding", 0); }
Size dilation(LayerArgs& a) { return a.get<Size>("dilation", 1); }

MaxPoolOptions max_options(LayerArgs& a) {
  allow_return_indices(a);
  return {.stride = stride(a), .padding = padding(a), .dilation = dilation(a), .ceil_mode = a.get("ceil_mode", false)};
}

AvgPoolOptions avg_options(LayerArgs& a) {
  const auto divisor = optional_index(a, "divisor_override");
  return {.stride = stride(a),
          .padding = padding(a),
          .ceil_mode = a.get("ceil_mode", false),
          .count_include_pad = a.get("count_include_pad", true),
          .divisor_override = divisor,
          .dilation = dilation(a)};
}

LPPoolOptions lp_options(LayerArgs& a) {
  return {.stride = stride(a),
          .ceil_mode = a.get("ceil_mode", false),
          .padding = padding(a),
          .dilation = dilation(a),
          .absolute = a.get("absolute", false),
          .rescale_partial = a.get("rescale_partial", true)};
}

FractionalMaxPoolOptions fractional_options(LayerArgs& a) {
  allow_return_indices(a);
  return {.output_size = a.get<Size>("output_size", {}),
          .output_ratio = a.get<Ratio>("output_ratio", {}),
          .random_samples = a.get<Tensor>(a.has("_random_samples") ? "_random_samples" : "random_samples", {}),
          .sequence = static_cast<Sequence>(a.choice("sequence", {"pseudorandom", "random"})),
          .overlap = a.get("overlap", true),
          .share_channels = a.get("share_channels", false),
          .deterministic_eval = a.get("deterministic_eval", false)};
}

MaxUnpoolOptions unpool_options(LayerArgs& a) {
  return {.stride = stride(a),
          .padding = padding(a),
          .output_size = a.get<Size>("output_size", {}).values,
          .dilation = dilation(a)};
}

ConvOptions conv_options(LayerArgs& a) {
  const auto mode = static_cast<PadMode>(a.choice("padding_mode", {"zeros", "reflect", "replicate", "circular"}));
  return {.stride = a.get<Size>("stride", 1),
          .padding = padding(a),
          .dilation = dilation(a),
          .groups = a.get<Index>("groups", 1),
          .bias = a.get("bias", true),
          .padding_mode = mode};
}

ConvTransposeOptions transpose_options(LayerArgs& a) {
  a.choice("padding_mode", {"zeros"});
  return {.stride = a.get<Size>("stride", 1),
          .padding = a.get<Size>("padding", 0),
          .output_padding = a.get<Size>("output_padding", 0),
          .groups = a.get<Index>("groups", 1),
          .bias = a.get("bias", true),
          .dilation = dilation(a)};
}

// As in PyTorch, a momentum of null leaves the running moments as they are.
InstanceNormOptions instance_options(LayerArgs& a) {
  const double momentum = a.is_null("momentum") ? 0 : a.get("momentum", 0.1);
  return {a.get("eps", 1e-5), momentum, a.get("affine", false), a.get("track_running_stats", false),
          a.get("bias", true)};
}

LayerNormOptions layer_norm_options(LayerArgs& a) {
  return {a.get("eps", 1e-5), a.get("elementwise_affine", true), a.get("bias", true), optional_index(a, "dim")};
}

BatchNormOptions norm_options(LayerArgs& a) {
  const auto momentum = a.is_null("momentum") ? std::nullopt : std::optional(a.get("momentum", 0.1));
  return {a.get("eps", 1e-5), momentum, a.get("affine", true), a.get("track_running_stats", true), a.get("bias", true)};
}

template <int R>
void add_rank(Factories& all) {
  const std::string d = text(R, 'd');
  add(all, "Conv" + d, [](LayerArgs& a) {
    return ConvNd<R>{a.get<Index>("in_channels"), a.get<Index>("out_channels"), kernel(a), conv_options(a)};
  });
  add(all, "ConvTranspose" + d, [](LayerArgs& a) {
    return ConvTransposeNd<R>{a.get<Index>("in_channels"), a.get<Index>("out_channels"), kernel(a),
                              transpose_options(a)};
  });
  add(all, "InstanceNorm" + d, [](LayerArgs& a) {
    return InstanceNormNd<R>{a.get<Index>("num_features"), instance_options(a)};
  });
  add(all, "BatchNorm" + d, [](LayerArgs& a) { return BatchNormNd<R>{a.get<Index>("num_features"), norm_options(a)}; });
  add(all, "MaxPool" + d, [](LayerArgs& a) { return MaxPool<R>{kernel(a), max_options(a)}; });
  add(all, "AvgPool" + d, [](LayerArgs& a) { return AvgPool<R>{kernel(a), avg_options(a)}; });
  add(all, "LPPool" + d, [](LayerArgs& a) { return LPPool<R>{a.get<double>("norm_type"), kernel(a), lp_options(a)}; });
  add(all, "AdaptiveMaxPool" + d, [](LayerArgs& a) {
    allow_return_indices(a);
    return AdaptiveMaxPool<R>(a.get<Size>("output_size"));
  });
  add(all, "AdaptiveAvgPool" + d, [](LayerArgs& a) { return AdaptiveAvgPool<R>(a.get<Size>("output_size")); });
  add(all, "MaxUnpool" + d, [](LayerArgs& a) { return MaxUnpool<R>{kernel(a), unpool_options(a)}; });
  if constexpr (R > 1) {
    add(all, "FractionalMaxPool" + d, [](LayerArgs& a) {
      return FractionalMaxPool<R>{kernel(a), fractional_options(a)};
    });
  }
}

void add_activations(Factories& all) {
  add(all, "ReLU", [](LayerArgs& a) { return allow_inplace(a), ReLU(); });
  add(all, "ReLU6", [](LayerArgs& a) { return allow_inplace(a), ReLU6(); });
  add(all, "LeakyReLU", [](LayerArgs& a) { return allow_inplace(a), LeakyReLU(a.get("negative_slope", 0.01)); });
  add(all, "PReLU", [](LayerArgs& a) { return PReLU{a.get("num_parameters", 1), a.get("init", 0.25)}; });
  add(all, "ELU", [](LayerArgs& a) { return allow_inplace(a), ELU(a.get("alpha", 1.0)); });
  add(all, "Hardtanh", [](LayerArgs& a) {
    return allow_inplace(a), Hardtanh{a.get("min_val", -1.0), a.get("max_val", 1.0)};
  });
  add(all, "Hardsigmoid", [](LayerArgs& a) { return allow_inplace(a), Hardsigmoid(); });
  add(all, "Hardswish", [](LayerArgs& a) { return allow_inplace(a), Hardswish(); });
  add(all, "Softplus", [](LayerArgs& a) { return Softplus{a.get("beta", 1.0), a.get("threshold", 20.0)}; });
  add(all, "Mish", [](LayerArgs& a) { return allow_inplace(a), Mish(); });
  add(all, "GELU", [](LayerArgs& a) {
    return GELU(static_cast<Approximate>(a.choice("approximate", {"none", "tanh"})));
  });
  add(all, "SiLU", [](LayerArgs& a) { return allow_inplace(a), SiLU(); });
  add(all, "Tanh", [](LayerArgs&) { return Tanh(); });
  add(all, "Sigmoid", [](LayerArgs&) { return Sigmoid(); });
  add(all, "Softmax", [](LayerArgs& a) { return Softmax(a.get<Index>("dim")); });
  add(all, "LogSoftmax", [](LayerArgs& a) { return LogSoftmax(a.get<Index>("dim")); });
}

void add_dropouts(Factories& all) {
  add(all, "Dropout", [](LayerArgs& a) { return allow_inplace(a), Dropout(a.get("p", 0.5)); });
  add(all, "Dropout1d", [](LayerArgs& a) { return allow_inplace(a), Dropout1d(a.get("p", 0.5)); });
  add(all, "Dropout2d", [](LayerArgs& a) { return allow_inplace(a), Dropout2d(a.get("p", 0.5)); });
  add(all, "Dropout3d", [](LayerArgs& a) { return allow_inplace(a), Dropout3d(a.get("p", 0.5)); });
  add(all, "StochasticDepth", [](LayerArgs& a) {
    return StochasticDepth{a.get<double>("p"), static_cast<DepthMode>(a.choice("mode", {"row", "batch"}))};
  });
}

Nonlinearity nonlinearity(LayerArgs& a) {
  return static_cast<Nonlinearity>(a.choice("nonlinearity", {"tanh", "relu"}));
}

template <class Options>
Options recurrent_options(LayerArgs& a) {
  Options options{.num_layers = a.get("num_layers", 1),
                  .bias = a.get("bias", true),
                  .batch_first = a.get("batch_first", false),
                  .dropout = a.get("dropout", 0.0),
                  .bidirectional = a.get("bidirectional", false)};
  if constexpr (std::is_same_v<Options, RNNOptions>) options.nonlinearity = nonlinearity(a);
  if constexpr (std::is_same_v<Options, LSTMOptions>) options.proj_size = a.get("proj_size", 0);
  return options;
}

template <class Recurrent, class ReadOptions>
void add_recurrent(Factories& all, const std::string& type, ReadOptions options) {
  add(all, type, [options](LayerArgs& a) {
    return Recurrent{a.get<Index>("input_size"), a.get<Index>("hidden_size"), options(a)};
  });
}

void add_sequences(Factories& all) {
  const auto cell_options = [](LayerArgs& a) { return CellOptions{a.get("bias", true)}; };
  add_recurrent<RNN>(all, "RNN", recurrent_options<RNNOptions>);
  add_recurrent<GRU>(all, "GRU", recurrent_options<GRUOptions>);
  add_recurrent<LSTM>(all, "LSTM", recurrent_options<LSTMOptions>);
  add_recurrent<RNNCell>(all, "RNNCell", [](LayerArgs& a) {
    return RNNCellOptions{a.get("bias", true), nonlinearity(a)};
  });
  add_recurrent<GRUCell>(all, "GRUCell", cell_options);
  add_recurrent<LSTMCell>(all, "LSTMCell", cell_options);
  add(all, "MultiheadAttention", [](LayerArgs& a) {
    return MultiheadAttention{
        a.get<Index>("embed_dim"),
        a.get<Index>("num_heads"),
        {a.get("dropout", 0.0), a.get("bias", true), a.get("add_bias_kv", false), a.get("add_zero_attn", false),
         optional_index(a, "kdim"), optional_index(a, "vdim"), a.get("batch_first", false)}};
  });
  add(all, "TransformerEncoderLayer", [](LayerArgs& a) {
    return TransformerEncoderLayer{
        a.get<Index>("d_model"),
        a.get<Index>("nhead"),
        {a.get("dim_feedforward", 2048), a.get("dropout", 0.1),
         a.choice("activation", {"relu", "gelu"}) == 0 ? "relu" : "gelu", a.get("layer_norm_eps", 1e-5),
         a.get("batch_first", false), a.get("norm_first", false), a.get("bias", true)}};
  });
  add(all, "PositionalEmbedding", [](LayerArgs& a) {
    return PositionalEmbedding{a.get<Index>("num_positions"), a.get<Index>("embedding_dim")};
  });
  add(all, "Permute", [](LayerArgs& a) { return Permute(a.get<Size>("dims").values); });
  add(all, "Select", [](LayerArgs& a) { return Select{a.get<Index>("dim"), a.get<Index>("index")}; });
}

void add_sound(Factories& all) {
  add(all, "Spectrogram", [](LayerArgs& a) {
    return Spectrogram(
        {a.get("n_fft", 400), optional_index(a, "win_length"), optional_index(a, "hop_length"), a.get("center", true)});
  });
  add(all, "MelSpectrogram", [](LayerArgs& a) {
    return MelSpectrogram({a.get("sample_rate", 16000), a.get("n_fft", 400), optional_index(a, "win_length"),
                           optional_index(a, "hop_length"), a.get("f_min", 0.0), optional_number(a, "f_max"),
                           a.get("n_mels", 128), a.get("center", true)});
  });
  add(all, "AmplitudeToDB", [](LayerArgs& a) { return AmplitudeToDB({optional_number(a, "top_db")}); });
  add(all, "FrequencyMasking", [](LayerArgs& a) { return FrequencyMasking(a.get<Index>("freq_mask_param")); });
  add(all, "TimeMasking", [](LayerArgs& a) { return TimeMasking(a.get<Index>("time_mask_param")); });
}

}  // namespace

Factories builtin_layers() {
  Factories all;
  add_rank<1>(all);
  add_rank<2>(all);
  add_rank<3>(all);
  add_activations(all);
  add_dropouts(all);
  add_sequences(all);
  add_sound(all);
  add(all, "SpatialPyramidPool2d", [](LayerArgs& a) {
    const SpatialPyramidOptions options{static_cast<PoolMode>(a.choice("mode", {"max", "avg"}))};
    return SpatialPyramidPool2d(a.get<std::vector<Size>>("levels"), options);
  });
  add(all, "Whiten2d", [](LayerArgs& a) {
    return Whiten2d{a.get<Index>("in_channels"), a.get("kernel_size", 2), a.get("stride", 1)};
  });
  add(all, "Sequential", [](LayerArgs& a) { return a.get<Sequential>("layers"); });
  add(all, "Residual", [](LayerArgs& a) {
    return Residual{a.get<Sequential>("body"), a.get("shortcut", Sequential())};
  });
  add(all, "Multiply", [](LayerArgs& a) { return Multiply(a.get<Sequential>("branches")); });
  add(all, "Concat", [](LayerArgs& a) { return Concat{a.get<Sequential>("branches"), a.get<Index>("dim", 1)}; });
  add(all, "Linear", [](LayerArgs& a) {
    return Linear{a.get<Index>("in_features"), a.get<Index>("out_features"), {a.get("bias", true)}};
  });
  add(all, "Flatten", [](LayerArgs& a) { return Flatten{a.get<Index>("start_dim", 1), a.get<Index>("end_dim", -1)}; });
  add(all, "Unflatten", [](LayerArgs& a) {
    return Unflatten{a.get<Index>("dim"), a.get<Size>("unflattened_size").values};
  });
  add(all, "PixelShuffle", [](LayerArgs& a) { return PixelShuffle(a.get<Index>("upscale_factor")); });
  add(all, "PixelUnshuffle", [](LayerArgs& a) { return PixelUnshuffle(a.get<Index>("downscale_factor")); });
  add(all, "Identity", [](LayerArgs&) { return Identity(); });
  add(all, "GroupNorm", [](LayerArgs& a) {
    return GroupNorm{a.get<Index>("num_groups"),
                     a.get<Index>("num_channels"),
                     {a.get("eps", 1e-5), a.get("affine", true), a.get("bias", true)}};
  });
  add(all, "LayerNorm", [](LayerArgs& a) { return LayerNorm{a.get<Size>("normalized_shape"), layer_norm_options(a)}; });
  add(all, "LayerNorm2d", [](LayerArgs& a) {
    return LayerNorm2d{a.get<Index>("normalized_shape"), layer_norm_options(a)};
  });
  add(all, "Embedding", [](LayerArgs& a) {
    return Embedding{a.get<Index>("num_embeddings"), a.get<Index>("embedding_dim"), {optional_index(a, "padding_idx")}};
  });
  add(all, "Upsample", [](LayerArgs& a) {
    const bool linear = a.choice("mode", {"nearest", "linear", "bilinear", "trilinear"}) > 0;
    return Upsample({.size = a.get<Size>("size", {}),
                     .scale_factor = a.get<Ratio>("scale_factor", {}),
                     .mode = linear ? Interpolation::linear : Interpolation::nearest,
                     .align_corners = a.get("align_corners", false)});
  });
  return all;
}

}  // namespace tarn::nn
