#pragma once

#include <tarn/optim/optimizer.hpp>

namespace tarn::optim {

/// How Muon's step grows with a matrix's shape. With `match_rms_adamw`, the rates and decays that suit AdamW suit it.
enum class AdjustLr { original, match_rms_adamw };

/// For `Muon`.
struct MuonOptions {
  double lr = 1e-3, weight_decay = 0.1, momentum = 0.95;
  bool nesterov = true;
  double eps = 1e-7;
  Index ns_steps = 5;  ///< Of the Newton-Schulz iteration.
  AdjustLr adjust_lr_fn = AdjustLr::original;
  bool orthogonalize = true;  ///< If false, the group gets AdamW's step, which suits a network's last layer.

  static constexpr const char* name = "Muon";
  /// Throws if a value is out of its range.
  void validate() const;
};

/// Makes each weight's momentum nearly orthogonal, so that it learns as fast in its weak directions as in its strong
/// ones. A convolution's weight counts as a matrix with a row for each output channel. Biases and other vectors, which
/// PyTorch's Muon refuses, get Adam's step and no decay.
class Muon : public OptimizerWith<MuonOptions> {
  using OptimizerWith::OptimizerWith;
  MemoryNames memory_names() const override { return {.always = {"momentum_buffer"}, .sometimes = {"exp_avg_sq"}}; }
  void update(Slot& slot, const Tensor& grad) override;
};

}  // namespace tarn::optim
