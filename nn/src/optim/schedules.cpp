#include <tarn/optim/schedules.hpp>

#include <cmath>
#include <numbers>

namespace tarn::optim {
namespace {

// From `start` to `end` along half a cosine, as `progress` goes from 0 to 1.
double anneal(double start, double end, double progress) {
  return end + (start - end) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

Schedule::Rule scaled_by(const std::function<double(Index)>& factor) {
  check(factor != nullptr, "LambdaLR: the function is empty");
  return [=](Index step, double lr) { return Schedule::Setting{lr * factor(step)}; };
}

Schedule::Rule stairs(Index step_size, double gamma) {
  check(step_size > 0 && gamma >= 0, "StepLR: needs step_size > 0 and gamma >= 0, got ", step_size, " and ", gamma);
  return scaled_by([=](Index step) { return std::pow(gamma, step / step_size); });
}

Schedule::Rule cosine(Index t_max, double eta_min) {
  check(t_max > 0 && eta_min >= 0, "CosineAnnealingLR: needs t_max > 0 and eta_min >= 0, got ", t_max, " and ",
        eta_min);
  return [=](Index step, double lr) {
    return Schedule::Setting{anneal(lr, eta_min, static_cast<double>(step) / static_cast<double>(t_max))};
  };
}

Schedule::Rule one_cycle(double max_lr, Index total_steps, const OneCycleOptions& o) {
  check(max_lr > 0 && total_steps > 0, "OneCycleLR: max_lr and total_steps must be positive, got ", max_lr, " and ",
        total_steps);
  check(o.pct_start >= 0 && o.pct_start <= 1, "OneCycleLR: pct_start must lie in [0, 1], got ", o.pct_start);
  check(o.div_factor > 0 && o.final_div_factor > 0,
        "OneCycleLR: div_factor and final_div_factor must be positive, got ", o.div_factor, " and ",
        o.final_div_factor);
  return [=](Index step, double) {
    const auto last = static_cast<double>(total_steps - 1);
    const double peak = o.pct_start * static_cast<double>(total_steps) - 1;
    const double now = std::min(static_cast<double>(step), last);
    // How far from the peak toward the nearer end.
    const double away = now == peak ? 0 : now < peak ? 1 - now / peak : (now - peak) / (last - peak);
    const double end_lr = max_lr / o.div_factor / (now < peak ? 1 : o.final_div_factor);
    Schedule::Setting setting{anneal(max_lr, end_lr, away)};
    if (o.cycle_momentum) setting.momentum = anneal(o.base_momentum, o.max_momentum, away);
    return setting;
  };
}

}  // namespace

Schedule::Schedule(Optimizer& optimizer, Rule rule) : optimizer_(&optimizer), rule_(std::move(rule)) {
  check(rule_ != nullptr, "Schedule: the rule is empty");
  seek(0);
}

void Schedule::seek(Index position) {
  check(position >= 0, "Schedule: the step must not be negative, got ", position);
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    if (group == initial_.size()) initial_.push_back(optimizer_->lr(group));
    const Setting setting = rule_(position, initial_[group]);
    check(setting.lr >= 0 && std::isfinite(setting.lr), "Schedule: the rate at step ", position,
          " must be finite and not negative, got ", setting.lr);
    const double share = setting.momentum.value_or(0);
    check(share >= 0 && share < 1, "Schedule: the momentum at step ", position, " must lie in [0, 1), got ", share);
    optimizer_->lr(group) = setting.lr;
    if (double* momentum = optimizer_->momentum(group)) *momentum = setting.momentum.value_or(*momentum);
  }
  position_ = position;
}

LambdaLR::LambdaLR(Optimizer& optimizer, const std::function<double(Index)>& factor)
    : Schedule(optimizer, scaled_by(factor)) {}

StepLR::StepLR(Optimizer& optimizer, Index step_size, double gamma) : Schedule(optimizer, stairs(step_size, gamma)) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, Index t_max, double eta_min)
    : Schedule(optimizer, cosine(t_max, eta_min)) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, Index total_steps, const OneCycleOptions& options)
    : Schedule(optimizer, one_cycle(max_lr, total_steps, options)) {}

}  // namespace tarn::optim
