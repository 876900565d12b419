#pragma once

#include <tarn/optim/optimizer.hpp>

#include <functional>

namespace tarn::optim {

/// Sets an optimiser's learning rates as a function of the step. It applies step 0 when it is made, and must not
/// outlive the optimiser.
class Schedule {
 public:
  /// What a step runs with. Without a momentum, the optimiser keeps its own.
  struct Setting {
    double lr;
    std::optional<double> momentum{};
  };
  /// The setting at a step, for a group whose rate was `initial_lr` when the schedule first saw it.
  using Rule = std::function<Setting(Index step, double initial_lr)>;

  Schedule(Optimizer& optimizer, Rule rule);

  /// Moves one step on. Call it after the optimiser's step, or once an epoch if its steps are epochs.
  void step() { seek(position_ + 1); }
  /// Moves to any step, as when training resumes.
  void seek(Index position);
  /// The current step.
  Index position() const { return position_; }

 private:
  Optimizer* optimizer_;
  Rule rule_;
  std::vector<double> initial_;
  Index position_ = 0;
};

/// The initial rate times factor(step).
struct LambdaLR : Schedule {
  LambdaLR(Optimizer& optimizer, const std::function<double(Index)>& factor);
};

/// Multiplies the rate by `gamma` every `step_size` steps.
struct StepLR : Schedule {
  StepLR(Optimizer& optimizer, Index step_size, double gamma = 0.1);
};

/// From the initial rate to `eta_min` along half a cosine, in `t_max` steps.
struct CosineAnnealingLR : Schedule {
  CosineAnnealingLR(Optimizer& optimizer, Index t_max, double eta_min = 0);
};

/// For `OneCycleLR`.
struct OneCycleOptions {
  double pct_start = 0.3;      ///< The share of the steps in which the rate rises.
  bool cycle_momentum = true;  ///< Move the momentum against the rate, between the next two.
  double base_momentum = 0.85, max_momentum = 0.95;
  double div_factor = 25;         ///< The rate starts at max_lr over this,
  double final_div_factor = 1e4;  ///< and ends at the start over this.
};

/// Up to `max_lr` and down again along two half cosines. After `total_steps` it stays at its end.
struct OneCycleLR : Schedule {
  OneCycleLR(Optimizer& optimizer, double max_lr, Index total_steps, const OneCycleOptions& options = {});
};

}  // namespace tarn::optim
