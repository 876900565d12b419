#pragma once

#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// For `BatchNorm1d` to `BatchNorm3d`.
struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;  ///< std::nullopt averages all batches equally.
  bool affine = true;                    ///< Learn a weight and a bias.
  bool track_running_stats = true;       ///< If false, eval mode uses the batch's moments too.
  bool bias = true;                      ///< If false, `affine` learns only the weight.
};

/// Batch norm of any rank, on (N, num_features, spatial...). Rank 1 also takes (N, num_features).
class BatchNorm : public Layer {
 public:
  BatchNorm(int rank, Index num_features, const BatchNormOptions& options);
  TARN_DECLARE_SPECIAL_MEMBERS(BatchNorm);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 private:
  int rank_;
  std::string name_;
  Index features_;
  BatchNormOptions options_;
};

/// A BatchNorm with `Rank` spatial axes.
template <int Rank>
struct BatchNormNd : BatchNorm {
  explicit BatchNormNd(Index num_features, const BatchNormOptions& options = {})
      : BatchNorm(Rank, num_features, options) {}
};
/// PyTorch's names for them.
using BatchNorm1d = BatchNormNd<1>;
using BatchNorm2d = BatchNormNd<2>;
using BatchNorm3d = BatchNormNd<3>;

/// For `GroupNorm`. With `affine` it learns a weight and a bias.
struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  bool bias = true;  ///< If false, `affine` learns only the weight.
};

/// `group_norm` as a layer, on (N, num_channels, ...).
class GroupNorm : public Layer {
 public:
  GroupNorm(Index num_groups, Index num_channels, const GroupNormOptions& options = {});
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override { return text("GroupNorm(", groups_, ", ", channels_, ')'); }

  Tensor weight, bias;

 private:
  Index groups_, channels_;
  double eps_;
};

/// For `InstanceNorm1d` to `InstanceNorm3d`.
struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;               ///< Learn a weight and a bias.
  bool track_running_stats = false;  ///< Keep running moments, for eval mode.
  bool bias = true;                  ///< If false, `affine` learns only the weight.
};

/// `instance_norm` of any rank, on (N, num_features, spatial...) or that without N.
class InstanceNorm : public Layer {
 public:
  InstanceNorm(int rank, Index num_features, const InstanceNormOptions& options);
  TARN_DECLARE_SPECIAL_MEMBERS(InstanceNorm);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 private:
  int rank_;
  Index features_;
  InstanceNormOptions options_;
};

/// An InstanceNorm with `Rank` spatial axes.
template <int Rank>
struct InstanceNormNd : InstanceNorm {
  explicit InstanceNormNd(Index num_features, const InstanceNormOptions& options = {})
      : InstanceNorm(Rank, num_features, options) {}
};
/// PyTorch's names for them.
using InstanceNorm1d = InstanceNormNd<1>;
using InstanceNorm2d = InstanceNormNd<2>;
using InstanceNorm3d = InstanceNormNd<3>;

/// For `LayerNorm`.
struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;  ///< Learn a weight,
  bool bias = true;                ///< and with it a bias.
  std::optional<Index> dim{};      ///< Normalise along this one axis, such as 1 for the channels, and not the last.
};

/// `layer_norm` as a layer.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const Size& normalized_shape, const LayerNormOptions& options = {});
  TARN_DECLARE_SPECIAL_MEMBERS(LayerNorm);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor weight, bias;

 private:
  Size shape_;
  LayerNormOptions options_;
};

/// A LayerNorm of each pixel's channels, under torchvision's name.
struct LayerNorm2d : LayerNorm {
  explicit LayerNorm2d(Index channels, const LayerNormOptions& options = {})
      : LayerNorm(channels, {options.eps, options.elementwise_affine, options.bias, options.dim.value_or(1)}) {}
};

}  // namespace tarn::nn
