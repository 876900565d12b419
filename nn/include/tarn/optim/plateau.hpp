#pragma once

#include <tarn/nn/borrowed.hpp>
#include <tarn/optim/optimizer.hpp>

namespace tarn::optim {

/// Whether a metric should fall, as a loss does, or rise.
enum class PlateauMode { min, max };
/// Whether a threshold is a share of the best value, or an amount.
enum class ThresholdMode { rel, abs };

/// For `ReduceLROnPlateau`.
struct PlateauOptions {
  PlateauMode mode = PlateauMode::min;
  double factor = 0.1;
  Index patience = 10;      ///< Steps without a gain that are borne.
  double threshold = 1e-4;  ///< A smaller gain is none.
  ThresholdMode threshold_mode = ThresholdMode::rel;
  Index cooldown = 0;  ///< Steps after a cut that are not counted.
  double min_lr = 0;
  double eps = 1e-8;  ///< A smaller cut is not made.
};

/// Multiplies the rates by a factor when a metric has stopped getting better. It throws if the optimiser has ended.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options = {});

  /// Takes the next value of the metric, usually once an epoch.
  void step(double metric);

  /// The best value and the two counts, for resuming. The rates are in the optimiser's state.
  TensorMap state_dict() const;
  /// Restores that, or throws and changes nothing.
  void load_state_dict(const TensorMap& state);

 private:
  detail::Borrowed<Optimizer> optimizer_;
  PlateauOptions options_;
  double best_;
  Index bad_steps_ = 0, cooldown_left_ = 0;
};

}  // namespace tarn::optim
