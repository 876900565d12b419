// The optimisers, with PyTorch's formulas and defaults.
#pragma once

#include <tarn/optim/optimizer.hpp>

namespace tarn::optim {

struct SGDOptions {
  double lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false;

  static constexpr const char* name = "SGD";
  void validate() const;
};

class SGD : public OptimizerWith<SGDOptions> {
  using OptimizerWith::OptimizerWith;
  void update(Slot& slot, const Tensor& grad) override;
};

/// `Decoupled` is AdamW's weight decay, which shrinks the weights instead of adding to the gradient.
template <bool Decoupled>
struct AdamFamilyOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8, weight_decay = Decoupled ? 1e-2 : 0;

  static constexpr const char* name = Decoupled ? "AdamW" : "Adam";
  void validate() const;
};

template <bool Decoupled>
class AdamFamily : public OptimizerWith<AdamFamilyOptions<Decoupled>> {
  using OptimizerWith<AdamFamilyOptions<Decoupled>>::OptimizerWith;
  void update(Optimizer::Slot& slot, const Tensor& grad) override;
};

using AdamOptions = AdamFamilyOptions<false>;
using AdamWOptions = AdamFamilyOptions<true>;
using Adam = AdamFamily<false>;
using AdamW = AdamFamily<true>;

struct RMSpropOptions {
  double lr = 1e-2, alpha = 0.99, eps = 1e-8, weight_decay = 0, momentum = 0;
  bool centered = false;

  static constexpr const char* name = "RMSprop";
  void validate() const;
};

class RMSprop : public OptimizerWith<RMSpropOptions> {
  using OptimizerWith::OptimizerWith;
  void update(Slot& slot, const Tensor& grad) override;
};

struct AdadeltaOptions {
  double lr = 1, rho = 0.9, eps = 1e-6, weight_decay = 0;

  static constexpr const char* name = "Adadelta";
  void validate() const;
};

class Adadelta : public OptimizerWith<AdadeltaOptions> {
  using OptimizerWith::OptimizerWith;
  void update(Slot& slot, const Tensor& grad) override;
};

/// Scales all gradients by one factor, so that their joint Euclidean norm is at most `max_norm`. Returns the norm
/// before.
double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm);
/// Keeps each element of each gradient within [-limit, limit].
void clip_grad_value_(const std::vector<Tensor>& parameters, double limit);

}  // namespace tarn::optim
