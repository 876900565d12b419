// The optimisers, with PyTorch's formulas and defaults.
#pragma once

#include <tarn/optim/optimizer.hpp>

namespace tarn::optim {

/// For `SGD`. Nesterov's method needs momentum, and no dampening.
struct SGDOptions {
  double lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false;

  static constexpr const char* name = "SGD";
  /// Throws if a value is out of its range.
  void validate() const;
};

/// For `add_group`.
template <>
struct GroupOptions<SGDOptions> {
  std::optional<double> lr{}, momentum{}, dampening{}, weight_decay{};
  std::optional<bool> nesterov{};

  /// `o`, with those that are set here in their place.
  SGDOptions over(const SGDOptions& o) const {
    return {lr.value_or(o.lr), momentum.value_or(o.momentum), dampening.value_or(o.dampening),
            weight_decay.value_or(o.weight_decay), nesterov.value_or(o.nesterov)};
  }
};

extern template class OptimizerWith<SGDOptions>;

/// Stochastic gradient descent, with momentum if asked.
class SGD : public OptimizerWith<SGDOptions> {
  using OptimizerWith::OptimizerWith;
  MemoryNames memory_names() const override { return {.sometimes = {"momentum_buffer"}}; }
  void update(Slot& slot, const Tensor& grad) override;
};

/// `Decoupled` is AdamW's weight decay, which shrinks the weights instead of adding to the gradient.
template <bool Decoupled>
struct AdamFamilyOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8, weight_decay = Decoupled ? 1e-2 : 0;

  static constexpr const char* name = Decoupled ? "AdamW" : "Adam";
  /// Throws if a value is out of its range.
  void validate() const;
};

/// For `add_group`.
template <bool Decoupled>
struct GroupOptions<AdamFamilyOptions<Decoupled>> {
  std::optional<double> lr{};
  std::pair<std::optional<double>, std::optional<double>> betas{};
  std::optional<double> eps{}, weight_decay{};

  /// `o`, with those that are set here in their place.
  AdamFamilyOptions<Decoupled> over(const AdamFamilyOptions<Decoupled>& o) const {
    return {lr.value_or(o.lr),
            {betas.first.value_or(o.betas.first), betas.second.value_or(o.betas.second)},
            eps.value_or(o.eps),
            weight_decay.value_or(o.weight_decay)};
  }
};

extern template class OptimizerWith<AdamFamilyOptions<false>>;
extern template class OptimizerWith<AdamFamilyOptions<true>>;

/// Scales each step by moving averages of the gradient and of its square.
template <bool Decoupled>
class AdamFamily : public OptimizerWith<AdamFamilyOptions<Decoupled>> {
  using OptimizerWith<AdamFamilyOptions<Decoupled>>::OptimizerWith;
  Optimizer::MemoryNames memory_names() const override { return {.always = {"exp_avg", "exp_avg_sq"}}; }
  void update(Optimizer::Slot& slot, const Tensor& grad) override;
};

/// PyTorch's names for them.
using AdamOptions = AdamFamilyOptions<false>;
using AdamWOptions = AdamFamilyOptions<true>;
using Adam = AdamFamily<false>;
using AdamW = AdamFamily<true>;

/// For `RMSprop`. `alpha` is the old average's share in the new.
struct RMSpropOptions {
  double lr = 1e-2, alpha = 0.99, eps = 1e-8, weight_decay = 0, momentum = 0;
  bool centered = false;

  static constexpr const char* name = "RMSprop";
  /// Throws if a value is out of its range.
  void validate() const;
};

/// For `add_group`.
template <>
struct GroupOptions<RMSpropOptions> {
  std::optional<double> lr{}, alpha{}, eps{}, weight_decay{}, momentum{};
  std::optional<bool> centered{};

  /// `o`, with those that are set here in their place.
  RMSpropOptions over(const RMSpropOptions& o) const {
    return {lr.value_or(o.lr),
            alpha.value_or(o.alpha),
            eps.value_or(o.eps),
            weight_decay.value_or(o.weight_decay),
            momentum.value_or(o.momentum),
            centered.value_or(o.centered)};
  }
};

extern template class OptimizerWith<RMSpropOptions>;

/// Divides the gradient by the root of a moving average of its square.
class RMSprop : public OptimizerWith<RMSpropOptions> {
  using OptimizerWith::OptimizerWith;
  MemoryNames memory_names() const override {
    return {.always = {"square_avg"}, .sometimes = {"grad_avg", "momentum_buffer"}};
  }
  void update(Slot& slot, const Tensor& grad) override;
};

/// For `Adadelta`. `rho` is the old averages' share in the new.
struct AdadeltaOptions {
  double lr = 1, rho = 0.9, eps = 1e-6, weight_decay = 0;

  static constexpr const char* name = "Adadelta";
  /// Throws if a value is out of its range.
  void validate() const;
};

/// For `add_group`.
template <>
struct GroupOptions<AdadeltaOptions> {
  std::optional<double> lr{}, rho{}, eps{}, weight_decay{};

  /// `o`, with those that are set here in their place.
  AdadeltaOptions over(const AdadeltaOptions& o) const {
    return {lr.value_or(o.lr), rho.value_or(o.rho), eps.value_or(o.eps), weight_decay.value_or(o.weight_decay)};
  }
};

extern template class OptimizerWith<AdadeltaOptions>;

/// Scales the gradient by the size of past steps over that of past gradients.
class Adadelta : public OptimizerWith<AdadeltaOptions> {
  using OptimizerWith::OptimizerWith;
  MemoryNames memory_names() const override { return {.always = {"square_avg", "acc_delta"}}; }
  void update(Slot& slot, const Tensor& grad) override;
};

/// Scales all gradients by one factor, so that their joint Euclidean norm is at most `max_norm`. Returns the norm
/// before. If that is NaN, so are all gradients afterwards.
double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm);
/// Keeps each element of each gradient within [-limit, limit].
void clip_grad_value_(const std::vector<Tensor>& parameters, double limit);

}  // namespace tarn::optim
