#include <tarn/optim/schedules.hpp>

#include <cmath>
#include <numbers>

namespace tarn::optim {
namespace {

using Formulas = Schedule::Formulas;
using Group = Schedule::Group;
using Setting = Schedule::Setting;

// From `start` to `end` along half a cosine, as `progress` goes from 0 to 1.
double anneal(double start, double end, double progress) {
  return end + (start - end) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

Schedule::Rule scaled_by(const std::function<double(Index)>& factor) {
  check(factor != nullptr, "LambdaLR: the function is empty");
  return [=](Index step, double lr) { return Setting{lr * factor(step)}; };
}

// A schedule that multiplies the rate. `total` is the product of `each` up to and including a step.
Formulas multiplying(const std::function<double(Index)>& total, const std::function<double(Index)>& each) {
  return {[=](Index step, const Group& group) { return Setting{group.lr * total(step)}; },
          [=](Index step, const Group& group) { return Setting{group.lr * each(step)}; }};
}

Formulas stairs(Index step_size, double gamma) {
  check(step_size > 0 && gamma >= 0, "StepLR: needs step_size > 0 and gamma >= 0, got ", step_size, " and ", gamma);
  return multiplying([=](Index step) { return std::pow(gamma, step / step_size); },
                     [=](Index step) { return step > 0 && step % step_size == 0 ? gamma : 1; });
}

Formulas stairs_at(const std::vector<Index>& milestones, double gamma) {
  check(gamma >= 0 && std::all_of(milestones.begin(), milestones.end(), [](Index step) { return step >= 0; }),
        "MultiStepLR: the milestones and gamma must not be negative, got ", joined(milestones), " and ", gamma);
  const auto passed = [=](Index step) {
    return std::count_if(milestones.begin(), milestones.end(), [&](Index milestone) { return milestone <= step; });
  };
  return multiplying([=](Index step) { return std::pow(gamma, passed(step)); },
                     [=](Index step) { return std::pow(gamma, passed(step) - passed(step - 1)); });
}

Formulas ramp(const LinearLROptions& o) {
  check(o.start_factor > 0 && o.start_factor <= 1 && o.end_factor >= 0 && o.end_factor <= 1 && o.total_iters > 0,
        "LinearLR: needs start_factor in (0, 1], end_factor in [0, 1] and total_iters > 0, got ", o.start_factor, ", ",
        o.end_factor, " and ", o.total_iters);
  const auto factor = [=](Index step) {
    const double progress = static_cast<double>(std::min(step, o.total_iters)) / static_cast<double>(o.total_iters);
    return std::lerp(o.start_factor, o.end_factor, progress);
  };
  return multiplying(factor, [=](Index step) {
    return step == 0 ? factor(0) : step > o.total_iters ? 1 : factor(step) / factor(step - 1);
  });
}

Formulas cosine(Index t_max, double eta_min) {
  check(t_max > 0 && eta_min >= 0, "CosineAnnealingLR: needs t_max > 0 and eta_min >= 0, got ", t_max, " and ",
        eta_min);
  // The share of the height above eta_min that is left.
  const auto share = [=](Index step) { return anneal(1, 0, static_cast<double>(step) / static_cast<double>(t_max)); };
  const auto at = [=](Index step, const Group& group) {
    return Setting{step == 0 ? group.lr : eta_min + (group.lr - eta_min) * share(step)};
  };
  const auto change = [=](Index step, const Group& group) {
    if (step == 0) return Setting{group.lr};
    // From the bottom there is no height left to scale, so the way up starts from the initial rate.
    const bool leaves_bottom = (step - 1) % t_max == 0 && (step - 1) / t_max % 2 == 1;
    if (leaves_bottom) return Setting{group.lr + (group.initial_lr - eta_min) * share(step)};
    return Setting{std::max(eta_min + (group.lr - eta_min) * share(step) / share(step - 1), 0.0)};
  };
  return {at, change};
}

// `max_lrs` has one peak for all groups, or one for each.
Formulas one_cycle(const std::vector<double>& max_lrs, Index total_steps, const OneCycleOptions& o) {
  for (const double max_lr : max_lrs) {
    check(max_lr > 0 && total_steps > 0, "OneCycleLR: max_lr and total_steps must be positive, got ", max_lr, " and ",
          total_steps);
  }
  check(o.pct_start >= 0 && o.pct_start <= 1, "OneCycleLR: pct_start must lie in [0, 1], got ", o.pct_start);
  check(o.div_factor > 0 && o.final_div_factor > 0,
        "OneCycleLR: div_factor and final_div_factor must be positive, got ", o.div_factor, " and ",
        o.final_div_factor);
  const auto at = [=](Index step, const Group& group) {
    check(max_lrs.size() == 1 || group.number < max_lrs.size(), "OneCycleLR: group ", group.number, " has no max_lr");
    const double max_lr = max_lrs[max_lrs.size() == 1 ? 0 : group.number];
    const auto last = static_cast<double>(total_steps - 1);
    const double peak = o.pct_start * static_cast<double>(total_steps) - 1;
    const double now = std::min(static_cast<double>(step), last);
    // How far from the peak toward the nearer end.
    const double away = now == peak ? 0 : now < peak ? 1 - now / peak : (now - peak) / (last - peak);
    const double end_lr = max_lr / o.div_factor / (now < peak ? 1 : o.final_div_factor);
    Setting setting{anneal(max_lr, end_lr, away)};
    if (o.cycle_momentum) setting.momentum = anneal(o.base_momentum, o.max_momentum, away);
    return setting;
  };
  return {at, at};
}

const std::vector<double>& one_for_each(const Optimizer& optimizer, const std::vector<double>& max_lrs) {
  check(max_lrs.size() == optimizer.group_count(), "OneCycleLR: needs a max_lr for each of the ",
        optimizer.group_count(), " groups, got ", max_lrs.size());
  return max_lrs;
}

}  // namespace

LambdaLR::LambdaLR(Optimizer& optimizer, const std::function<double(Index)>& factor)
    : Schedule(optimizer, scaled_by(factor)) {}

StepLR::StepLR(Optimizer& optimizer, Index step_size, double gamma) : Schedule(optimizer, stairs(step_size, gamma)) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer, const std::vector<Index>& milestones, double gamma)
    : Schedule(optimizer, stairs_at(milestones, gamma)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options) : Schedule(optimizer, ramp(options)) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, Index t_max, double eta_min)
    : Schedule(optimizer, cosine(t_max, eta_min)) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, Index total_steps, const OneCycleOptions& options)
    : Schedule(optimizer, one_cycle({max_lr}, total_steps, options)) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, const std::vector<double>& max_lrs, Index total_steps,
                       const OneCycleOptions& options)
    : Schedule(optimizer, one_cycle(one_for_each(optimizer, max_lrs), total_steps, options)) {}

}  // namespace tarn::optim
