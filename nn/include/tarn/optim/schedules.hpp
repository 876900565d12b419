#pragma once

#include <tarn/nn/borrowed.hpp>
#include <tarn/optim/optimizer.hpp>

#include <functional>

namespace tarn::optim {

/// Sets an optimiser's learning rates, step by step. It applies step 0 when it is made, and throws if the optimiser
/// has ended. As in PyTorch, most schedules change the rate that they find, so several of them combine, and a rate set
/// by hand holds. LambdaLR, OneCycleLR and a Rule of your own overwrite it.
class Schedule {
 public:
  /// What a step runs with. Without a momentum, the optimiser keeps its own.
  struct Setting {
    double lr;
    std::optional<double> momentum{};
  };
  /// The setting at a step, for a group whose rate was `initial_lr` before any schedule changed it.
  using Rule = std::function<Setting(Index step, double initial_lr)>;

  Schedule(Optimizer& optimizer, Rule rule);

  /// Moves one step on. Call it after the optimiser's step, or once an epoch if its steps are epochs. If the
  /// optimiser has loaded the state of one that was on a schedule, a schedule that has never moved throws: `seek`
  /// first.
  void step();
  /// Moves to any step, as when training resumes. The rate is worked out from the initial one and from where the
  /// optimiser's schedules stand, so one that was set by hand is lost, unless it came with a loaded state.
  void seek(Index position);
  /// The current step.
  Index position() const { return position_; }

  /// What a formula knows of a group.
  struct Group {
    std::size_t number;
    double initial_lr;
    double lr;  ///< For `at`, what the other schedules make of the initial rate. For `change`, the current rate.
  };
  /// A schedule that combines with others.
  struct Formulas {
    std::function<Setting(Index step, const Group&)> at;      ///< The closed form.
    std::function<Setting(Index step, const Group&)> change;  ///< What it does on reaching a step.
  };
  Schedule(Optimizer& optimizer, Formulas formulas);

 private:
  friend struct SequentialLR;
  void move_to(Index position, bool by_one_step);

  detail::Borrowed<Optimizer> optimizer_;
  Formulas formulas_;
  std::uint64_t id_;
  Index position_ = 0;
  bool has_moved_ = false;
};

/// The initial rate times factor(step).
struct LambdaLR : Schedule {
  LambdaLR(Optimizer& optimizer, const std::function<double(Index)>& factor);
};

/// Multiplies the rate by `gamma` every `step_size` steps.
struct StepLR : Schedule {
  StepLR(Optimizer& optimizer, Index step_size, double gamma = 0.1);
};

/// Multiplies the rate by `gamma` at each of the milestones.
struct MultiStepLR : Schedule {
  MultiStepLR(Optimizer& optimizer, const std::vector<Index>& milestones, double gamma = 0.1);
};

/// For `LinearLR`. The first factor lies in (0, 1], and the last in [0, 1].
struct LinearLROptions {
  double start_factor = 1.0 / 3, end_factor = 1;
  Index total_iters = 5;
};

/// The rate times a factor that moves in a straight line, and then stays. It is the usual warm-up.
struct LinearLR : Schedule {
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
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
  /// With a peak for each group.
  OneCycleLR(Optimizer& optimizer, const std::vector<double>& max_lrs, Index total_steps,
             const OneCycleOptions& options = {});
};

/// One schedule after another. At each milestone the next starts at its step 0, from the initial rate.
struct SequentialLR : Schedule {
  SequentialLR(Optimizer& optimizer, const std::vector<Schedule>& schedules, const std::vector<Index>& milestones);

 private:
  static Formulas chained(Optimizer& optimizer, const std::vector<Schedule>& schedules,
                          const std::vector<Index>& milestones);
};

}  // namespace tarn::optim
