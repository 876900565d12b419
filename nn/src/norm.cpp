#include <tarn/autograd/create.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/nn/norm.hpp>

namespace tarn::nn {

BatchNorm::BatchNorm(int rank, Index num_features, const BatchNormOptions& options)
    : rank_(rank), name_(text("BatchNorm", rank, 'd')), features_(num_features), options_(options) {
  check(num_features > 0, name_, ": num_features must be positive, got ", num_features);
  const double momentum = options.momentum.value_or(0);
  check(options.eps >= 0 && momentum >= 0 && momentum <= 1, name_, ": needs eps >= 0 and a momentum in [0, 1], got ",
        options.eps, " and ", momentum);
  if (options.affine) {
    weight = parameter("weight", ones({num_features}));
    bias = parameter("bias", zeros({num_features}));
  }
  if (options.track_running_stats) {
    running_mean = buffer("running_mean", zeros({num_features}));
    running_var = buffer("running_var", ones({num_features}));
    num_batches_tracked = buffer("num_batches_tracked", zeros({}, int64));
  }
}

Tensor BatchNorm::run(const Tensor& x, bool relu) const {
  check((x.dim() == rank_ + 2 || (rank_ == 1 && x.dim() == 2)) && x.size(1) == features_, name_,
        ": the input must have shape (N, ", features_,
        rank_ == 1   ? ") or that and L"
        : rank_ == 2 ? ", H, W)"
                     : ", D, H, W)",
        ", got ", x.shape());
  const bool tracks = is_training() && options_.track_running_stats;
  const double momentum = !tracks             ? 0
                          : options_.momentum ? *options_.momentum
                                              : 1 / (num_batches_tracked.item<double>() + 1);
  Tensor y = batch_norm(
      x, running_mean, running_var, weight, bias,
      {.training = tracks || !options_.track_running_stats, .momentum = momentum, .eps = options_.eps, .relu = relu});
  if (tracks) ++*num_batches_tracked.array().mutable_data<Index>();
  return y;
}

bool BatchNorm::folds_into(const Conv& conv, const Tensor& x) const {
  return !is_training() && options_.track_running_stats && conv.weight.dim() == rank_ + 2 && x.dim() == rank_ + 2 &&
         conv.weight.size(0) == features_ && running_mean.dtype() == x.dtype();
}

core::Normalizer BatchNorm::normalizer(bool relu) const {
  check(options_.track_running_stats, name_, ": has no running statistics");
  const core::Moments moments{running_mean.array(), running_var.array()};
  if (!options_.affine) return {moments, {}, {}, options_.eps, relu};
  return {moments, weight.array(), bias.array(), options_.eps, relu};
}

GroupNorm::GroupNorm(Index num_groups, Index num_channels, const GroupNormOptions& options)
    : groups_(num_groups), channels_(num_channels), eps_(options.eps) {
  check(num_groups > 0 && num_channels > 0 && num_channels % num_groups == 0,
        "GroupNorm: num_channels must be a positive multiple of num_groups, got ", num_channels, " and ", num_groups);
  check(eps_ >= 0, "GroupNorm: eps must not be negative, got ", eps_);
  if (!options.affine) return;
  weight = parameter("weight", ones({num_channels}));
  bias = parameter("bias", zeros({num_channels}));
}

Tensor GroupNorm::forward(const Tensor& x) const {
  check(x.dim() >= 2 && x.size(1) == channels_, "GroupNorm: the input must have shape (N, ", channels_, ", ...), got ",
        x.shape());
  return group_norm(x, groups_, weight, bias, eps_);
}

}  // namespace tarn::nn
