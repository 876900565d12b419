// How schedules move, and share an optimiser. Their formulas are in schedules.cpp.
#include <tarn/optim/schedules.hpp>

#include <cmath>

namespace tarn::optim {
namespace {

Schedule::Formulas overwriting(Schedule::Rule rule) {
  check(rule != nullptr, "Schedule: the rule is empty");
  const auto from_initial = [rule = std::move(rule)](Index step, const Schedule::Group& group) {
    return rule(step, group.initial_lr);
  };
  return {from_initial, from_initial};
}

void check_setting(const Schedule::Setting& setting, Index step) {
  check(setting.lr >= 0 && std::isfinite(setting.lr), "Schedule: the rate at step ", step,
        " must be finite and not negative, got ", setting.lr);
  const double share = setting.momentum.value_or(0);
  check(share >= 0 && share < 1, "Schedule: the momentum at step ", step, " must lie in [0, 1), got ", share);
}

}  // namespace

Schedule::Schedule(Optimizer& optimizer, Rule rule) : Schedule(optimizer, overwriting(std::move(rule))) {}

Schedule::Schedule(Optimizer& optimizer, Formulas formulas)
    : optimizer_(optimizer, "Schedule: its optimiser has ended"),
      formulas_(std::move(formulas)),
      id_(optimizer.schedules_made_++) {
  check(formulas_.at != nullptr && formulas_.change != nullptr, "Schedule: a formula is empty");
  // A rate that was set by hand since the last schedule moved is a new start.
  std::erase_if(optimizer.scheduled_,
                [&](const auto& entry) { return entry.second.last_lr != optimizer.lr(entry.first); });
  move_to(0, true);
}

void Schedule::step() {
  for (const auto& [group, shared] : optimizer_->scheduled_) {
    check(has_moved_ || id_ >= shared.resumed_below,
          "Schedule: the optimiser's loaded state was on a schedule, but this one would start over; call seek with the "
          "step that it had reached, or seek(0) to start over");
  }
  move_to(position_ + 1, true);
  has_moved_ = true;
}

void Schedule::seek(Index position) {
  check(position >= 0, "Schedule: the step must not be negative, got ", position);
  move_to(position, false);
  has_moved_ = true;
}

void Schedule::move_to(Index position, bool by_one_step) {
  for (std::size_t number = 0; number < optimizer_->group_count(); ++number) {
    double& lr = optimizer_->lr(number);
    auto& shared = optimizer_->scheduled_.try_emplace(number, Optimizer::Scheduled{lr, lr}).first->second;
    double by_others = shared.initial_lr * shared.by_hand;
    for (const auto& [id, factor] : shared.factors) by_others *= id == id_ ? 1 : factor;

    const Setting planned = formulas_.at(position, {number, shared.initial_lr, by_others});
    // The current rate is that of the step before, unless the group is new.
    const bool starts_over = position > 0 && !shared.factors.contains(id_);
    const Setting setting =
        by_one_step && !starts_over ? formulas_.change(position, {number, shared.initial_lr, lr}) : planned;
    check_setting(setting, position);
    shared.last_lr = lr = setting.lr;
    if (double* momentum = optimizer_->momentum(number)) *momentum = setting.momentum.value_or(*momentum);

    // Where the others have taken the rate to 0, this schedule's own factor must be found without them.
    const double base = by_others > 0 ? by_others : shared.initial_lr;
    const double own = by_others > 0 ? planned.lr : formulas_.at(position, {number, base, base}).lr;
    shared.factors[id_] = base > 0 ? own / base : 1;
  }
  position_ = position;
}

Schedule::Formulas SequentialLR::chained(Optimizer& optimizer, const std::vector<Schedule>& schedules,
                                         const std::vector<Index>& milestones) {
  check(schedules.size() == milestones.size() + 1, "SequentialLR: needs one schedule more than milestones, got ",
        schedules.size(), " and ", milestones.size());
  check(std::is_sorted(milestones.begin(), milestones.end()) && (milestones.empty() || milestones[0] >= 0),
        "SequentialLR: the milestones must rise from 0 or more, got ", joined(milestones));
  for (const Schedule& part : schedules)
    check(&*part.optimizer_ == &optimizer, "SequentialLR: all schedules must be of the same optimiser");
  // Each part applied its step 0 when it was made, which is undone here.
  for (auto& [number, shared] : optimizer.scheduled_) {
    for (const Schedule& part : schedules) shared.factors.erase(part.id_);
    shared.last_lr = optimizer.lr(number) = shared.initial_lr;
  }
  const auto formula = [=](bool by_one_step) {
    return [=](Index step, const Group& group) {
      const auto turn = std::upper_bound(milestones.begin(), milestones.end(), step) - milestones.begin();
      const Formulas& part = schedules.data()[turn].formulas_;
      const Index own_step = turn == 0 ? step : step - milestones.data()[turn - 1];
      if (!by_one_step) return part.at(own_step, group);
      return own_step > 0 ? part.change(own_step, group)
                          : part.at(0, {group.number, group.initial_lr, group.initial_lr});
    };
  };
  return {formula(false), formula(true)};
}

SequentialLR::SequentialLR(Optimizer& optimizer, const std::vector<Schedule>& schedules,
                           const std::vector<Index>& milestones)
    : Schedule(optimizer, chained(optimizer, schedules, milestones)) {}

}  // namespace tarn::optim
