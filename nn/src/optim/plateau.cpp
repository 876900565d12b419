#include <tarn/autograd/create.hpp>
#include <tarn/optim/plateau.hpp>

#include <cmath>

namespace tarn::optim {

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options)
    : optimizer_(optimizer, "ReduceLROnPlateau: its optimiser has ended"),
      options_(options),
      best_(options.mode == PlateauMode::min ? HUGE_VAL : -HUGE_VAL) {
  const char* op = "ReduceLROnPlateau";
  check(options.factor >= 0 && options.factor < 1, op, ": the factor must lie in [0, 1), got ", options.factor);
  check(options.patience >= 0 && options.cooldown >= 0, op, ": patience and cooldown must not be negative, got ",
        options.patience, " and ", options.cooldown);
  check(options.threshold >= 0 && options.min_lr >= 0 && options.eps >= 0, op,
        ": threshold, min_lr and eps must not be negative, got ", options.threshold, ", ", options.min_lr, " and ",
        options.eps);
}

void ReduceLROnPlateau::step(double metric) {
  Optimizer& optimizer = *optimizer_;
  const bool falls = options_.mode == PlateauMode::min;
  const double margin = falls ? -options_.threshold : options_.threshold;
  const double bar = options_.threshold_mode == ThresholdMode::rel ? best_ * (1 + margin) : best_ + margin;
  const bool gains = falls ? metric < bar : metric > bar;
  if (gains) best_ = metric;
  bad_steps_ = gains || cooldown_left_ > 0 ? 0 : bad_steps_ + 1;
  if (cooldown_left_ > 0) --cooldown_left_;
  if (bad_steps_ <= options_.patience) return;

  for (std::size_t group = 0; group < optimizer.group_count(); ++group) {
    double& lr = optimizer.lr(group);
    const double lower = std::max(lr * options_.factor, options_.min_lr);
    if (lr - lower > options_.eps) lr = lower;
  }
  bad_steps_ = 0;
  cooldown_left_ = options_.cooldown;
}

TensorMap ReduceLROnPlateau::state_dict() const {
  return {
      {"best", tensor(best_)}, {"num_bad_epochs", tensor(bad_steps_)}, {"cooldown_counter", tensor(cooldown_left_)}};
}

void ReduceLROnPlateau::load_state_dict(const TensorMap& state) {
  for (const auto& [key, own] : state_dict()) {
    check(state.contains(key) && state.at(key).dim() == 0 && state.at(key).dtype() == own.dtype(),
          "ReduceLROnPlateau::load_state_dict: needs one ", own.dtype(), " under the key '", key, "'");
  }
  best_ = state.at("best").item<double>();
  bad_steps_ = std::clamp<Index>(state.at("num_bad_epochs").item<Index>(), 0, options_.patience);
  cooldown_left_ = state.at("cooldown_counter").item<Index>();
}

}  // namespace tarn::optim
