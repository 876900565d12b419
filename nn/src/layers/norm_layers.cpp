#include <tarn/autograd/create.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/nn/norm.hpp>

namespace tarn::nn {
namespace {

void check_options(const std::string& layer, Index num_features, double eps, double momentum) {
  check(num_features > 0, layer, ": num_features must be positive, got ", num_features);
  check(eps >= 0 && momentum >= 0 && momentum <= 1, layer, ": needs eps >= 0 and a momentum in [0, 1], got ", eps,
        " and ", momentum);
}

const char* spatial_axes(int rank) { return rank == 1 ? "L" : rank == 2 ? "H, W" : "D, H, W"; }

}  // namespace

BatchNorm::BatchNorm(int rank, Index num_features, const BatchNormOptions& options)
    : rank_(rank), name_(text("BatchNorm", rank, 'd')), features_(num_features), options_(options) {
  check_options(name_, num_features, options.eps, options.momentum.value_or(0));
  weight = parameter("weight", options.affine ? ones({num_features}) : Tensor());
  bias = parameter("bias", options.affine && options.bias ? zeros({num_features}) : Tensor());
  const bool tracks = options.track_running_stats;
  running_mean = buffer("running_mean", tracks ? zeros({num_features}) : Tensor());
  running_var = buffer("running_var", tracks ? ones({num_features}) : Tensor());
  num_batches_tracked = buffer("num_batches_tracked", tracks ? zeros({}, int64) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(BatchNorm);

std::string BatchNorm::describe() const { return text(name_, '(', features_, ')'); }

Tensor BatchNorm::forward(const Tensor& x) const {
  check((x.dim() == rank_ + 2 || (rank_ == 1 && x.dim() == 2)) && x.size(1) == features_, name_,
        ": the input must have shape (N, ", features_,
        rank_ == 1   ? ") or that and L"
        : rank_ == 2 ? ", H, W)"
                     : ", D, H, W)",
        ", got ", x.shape());
  const bool tracks = options_.track_running_stats && num_batches_tracked.defined() && is_training();
  double momentum = options_.momentum.value_or(0);
  if (tracks && !options_.momentum) momentum = 1 / (num_batches_tracked.item<double>() + 1);
  // Without running moments, eval mode uses the batch's too.
  const bool from_batch = !running_mean.defined() || is_training();
  const bool skips_running = from_batch && !options_.track_running_stats;
  Tensor y = batch_norm(x, skips_running ? Tensor() : running_mean, skips_running ? Tensor() : running_var, weight,
                        bias, {.training = from_batch, .momentum = momentum, .eps = options_.eps});
  if (tracks) num_batches_tracked += 1;
  return y;
}

GroupNorm::GroupNorm(Index num_groups, Index num_channels, const GroupNormOptions& options)
    : groups_(num_groups), channels_(num_channels), eps_(options.eps) {
  check(num_groups > 0 && num_channels > 0 && num_channels % num_groups == 0,
        "GroupNorm: num_channels must be a positive multiple of num_groups, got ", num_channels, " and ", num_groups);
  check(eps_ >= 0, "GroupNorm: eps must not be negative, got ", eps_);
  weight = parameter("weight", options.affine ? ones({num_channels}) : Tensor());
  bias = parameter("bias", options.affine && options.bias ? zeros({num_channels}) : Tensor());
}

Tensor GroupNorm::forward(const Tensor& x) const {
  check(x.dim() >= 2 && x.size(1) == channels_, "GroupNorm: the input must have shape (N, ", channels_, ", ...), got ",
        x.shape());
  return group_norm(x, groups_, weight, bias, eps_);
}

InstanceNorm::InstanceNorm(int rank, Index num_features, const InstanceNormOptions& options)
    : rank_(rank), features_(num_features), options_(options) {
  check_options(text("InstanceNorm", rank, 'd'), num_features, options.eps, options.momentum);
  const auto by_feature = [&](bool wanted, double value) { return wanted ? full({num_features}, value) : Tensor(); };
  weight = parameter("weight", by_feature(options.affine, 1));
  bias = parameter("bias", by_feature(options.affine && options.bias, 0));
  running_mean = buffer("running_mean", by_feature(options.track_running_stats, 0));
  running_var = buffer("running_var", by_feature(options.track_running_stats, 1));
  // PyTorch stores this count, and never raises it.
  num_batches_tracked = buffer("num_batches_tracked", options.track_running_stats ? zeros({}, int64) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(InstanceNorm);

std::string InstanceNorm::describe() const { return text("InstanceNorm", rank_, "d(", features_, ')'); }

Tensor InstanceNorm::forward(const Tensor& x) const {
  check((x.dim() == rank_ + 1 || x.dim() == rank_ + 2) && x.size(-rank_ - 1) == features_, "InstanceNorm", rank_,
        "d: the input must have shape (N, ", features_, ", ", spatial_axes(rank_), ") or that without N, got ",
        x.shape());
  if (x.dim() == rank_ + 1) return InstanceNorm::forward(x.unsqueeze(0)).squeeze(0);
  return instance_norm(x, running_mean, running_var, weight, bias,
                       {.use_input_stats = !running_mean.defined() || is_training(),
                        .momentum = options_.momentum,
                        .eps = options_.eps});
}

LayerNorm::LayerNorm(const Size& normalized_shape, const LayerNormOptions& options)
    : shape_(normalized_shape), options_(options) {
  const Shape& sizes = shape_.values;
  check(!sizes.empty() && sizes.numel("LayerNorm") > 0, "LayerNorm: normalized_shape must have positive sizes, got ",
        sizes);
  check(!options.dim || sizes.size() == 1, "LayerNorm: with dim, normalized_shape must be one size, got ", sizes);
  check(options.eps >= 0, "LayerNorm: eps must not be negative, got ", options.eps);
  weight = parameter("weight", options.elementwise_affine ? ones(sizes) : Tensor());
  bias = parameter("bias", options.elementwise_affine && options.bias ? zeros(sizes) : Tensor());
}

TARN_DEFINE_SPECIAL_MEMBERS(LayerNorm);

std::string LayerNorm::describe() const {
  return text("LayerNorm(", shape_, options_.dim ? text(", dim=", *options_.dim) : "", ')');
}

Tensor LayerNorm::forward(const Tensor& x) const {
  if (!options_.dim) return layer_norm(x, shape_, weight, bias, options_.eps);
  const int axis = core::wrap_axis("LayerNorm", *options_.dim, x.shape());
  check(x.size(axis) == shape_.values[0], "LayerNorm: axis ", axis, " of the input must have size ", shape_,
        ", got shape ", x.shape());
  return layer_norm(x.transpose(axis, -1), shape_, weight, bias, options_.eps).transpose(axis, -1);
}

}  // namespace tarn::nn
