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

}  // namespace tarn::optim
