// Layers that have no family of their own.
#pragma once

#include <tarn/autograd/activations.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

struct LinearOptions {
  bool bias = true;
};

/// (..., in_features) to (..., out_features).
class Linear : public Layer {
 public:
  Linear(Index in_features, Index out_features, const LinearOptions& options = {});
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor weight, bias;
};

struct ReLU : Layer {
  Tensor forward(const Tensor& x) const override { return relu(x); }
};

/// Merges the axes from `start_dim` to `end_dim`, in logical order whatever the layout.
class Flatten : public Layer {
 public:
  explicit Flatten(Index start_dim = 1, Index end_dim = -1) : first_(start_dim), last_(end_dim) {}
  Tensor forward(const Tensor& x) const override { return x.flatten(first_, last_); }

 private:
  Index first_, last_;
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

}  // namespace tarn::nn
