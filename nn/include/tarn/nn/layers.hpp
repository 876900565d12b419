// Layers that have no family of their own.
#pragma once

#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/nn/activations.hpp>

namespace tarn::nn {

/// For `Linear`.
struct LinearOptions {
  bool bias = true;
};

/// (..., in_features) to (..., out_features).
class Linear : public Layer {
 public:
  Linear(Index in_features, Index out_features, const LinearOptions& options = {});
  TARN_DECLARE_SPECIAL_MEMBERS(Linear);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor weight, bias;
};

/// For `Embedding`.
struct EmbeddingOptions {
  std::optional<Index> padding_idx{};  ///< This row starts as zeros, and gets no gradient.
};

/// A table of vectors: int64 (...) to (..., embedding_dim).
class Embedding : public Layer {
 public:
  Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& x) const override;
  Shape output_shape(const Shape& input) const override { return input.with(input.size(), weight.size(1)); }
  std::string describe() const override { return text("Embedding", weight.shape()); }

  Tensor weight;

 private:
  std::optional<Index> padding_;
};

/// Gives its input.
struct Identity : Layer {
  Tensor forward(const Tensor& x) const override { return x; }
};

/// `interpolate` as a layer.
class Upsample : public Layer {
 public:
  explicit Upsample(InterpolateOptions options) : options_(std::move(options)) { options_.validate("Upsample"); }
  Tensor forward(const Tensor& x) const override { return interpolate(x, options_); }

 private:
  InterpolateOptions options_;
};

/// Merges the axes from `start_dim` to `end_dim`, in logical order whatever the layout.
class Flatten : public Layer {
 public:
  explicit Flatten(Index start_dim = 1, Index end_dim = -1) : first_(start_dim), last_(end_dim) {}
  Tensor forward(const Tensor& x) const override { return x.flatten(first_, last_); }

 private:
  Index first_, last_;
};

/// Splits axis `dim` into several, of which one size may be -1.
class Unflatten : public Layer {
 public:
  Unflatten(Index dim, const Shape& unflattened_size) : axis_(dim), sizes_(unflattened_size) {}
  Tensor forward(const Tensor& x) const override { return x.unflatten(axis_, sizes_); }

 private:
  Index axis_;
  Shape sizes_;
};

/// Reorders the axes, as torchvision's does. `Permute({0, 2, 1})` turns a convolution's channels into features of
/// steps.
class Permute : public Layer {
 public:
  explicit Permute(const Shape& dims) : axes_(dims) {}
  Tensor forward(const Tensor& x) const override { return x.permute(axes_); }

 private:
  Shape axes_;
};

/// One position along an axis, without that axis. `Select(1, -1)` takes the last step of (batch, steps, features).
class Select : public Layer {
 public:
  Select(Index dim, Index index) : axis_(dim), position_(index) {}
  Tensor forward(const Tensor& x) const override { return x.select(axis_, position_); }

 private:
  Index axis_, position_;
};

/// (..., C * r * r, H, W) to (..., C, H * r, W * r).
class PixelShuffle : public Layer {
 public:
  explicit PixelShuffle(Index upscale_factor);
  Tensor forward(const Tensor& x) const override { return pixel_shuffle(x, factor_); }

 private:
  Index factor_;
};

/// The other way round.
class PixelUnshuffle : public Layer {
 public:
  explicit PixelUnshuffle(Index downscale_factor);
  Tensor forward(const Tensor& x) const override { return pixel_unshuffle(x, factor_); }

 private:
  Index factor_;
};

/// In training mode, zeroes each element with probability p and scales up the others.
class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) const override { return dropout(x, p_, is_training()); }
  std::string describe() const override { return text(Layer::describe(), "(p=", p_, ")"); }

 protected:
  double p_;
};

/// The same for whole planes of (N, C, H, W).
struct Dropout2d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) const override { return dropout2d(x, p_, is_training()); }
};

/// The same for whole channels of (N, C, L) or (C, L).
struct Dropout1d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) const override { return dropout1d(x, p_, is_training()); }
};

/// The same for whole volumes of (N, C, D, H, W) or (C, D, H, W).
struct Dropout3d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) const override { return dropout3d(x, p_, is_training()); }
};

/// The same for whole samples, or the whole batch, at the end of a residual branch.
class StochasticDepth : public Dropout {
 public:
  StochasticDepth(double p, DepthMode mode) : Dropout(p), mode_(mode) {}
  Tensor forward(const Tensor& x) const override { return stochastic_depth(x, p_, mode_, is_training()); }

 private:
  DepthMode mode_;
};

}  // namespace tarn::nn
