#include <tarn/autograd/math.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/core/update.hpp>
#include <tarn/optim/methods.hpp>

#include <cmath>

namespace tarn::optim {
namespace {

using Values = std::initializer_list<std::pair<const char*, double>>;

// Each must lie in [0, limit).
void check_below(const char* op, double limit, Values values) {
  for (const auto& [name, value] : values)
    check(value >= 0 && value < limit, op, ": ", name, " must lie in [0, ", limit, "), got ", value);
}

// average = keep * average + (1 - keep) * value, in place.
Tensor blend(const Tensor& average, double keep, const Tensor& value) {
  return (average *= keep) += (1 - keep) * value;
}

}  // namespace

void SGDOptions::validate() const {
  check_below(name, INFINITY,
              {{"lr", lr}, {"momentum", momentum}, {"dampening", dampening}, {"weight_decay", weight_decay}});
  check(!nesterov || (momentum > 0 && dampening == 0), name, ": nesterov needs a momentum and no dampening, got ",
        momentum, " and ", dampening);
}

void SGD::update(Slot& slot, const Tensor& grad) {
  const SGDOptions& o = options(slot.group);
  const double dampening = slot.memories.empty() ? 0 : o.dampening;  // The first gradient goes in whole.
  core::sgd_update({o.lr, o.momentum, dampening, o.weight_decay, o.nesterov}, slot.parameter.array(), grad.array(),
                   o.momentum != 0 ? slot.memory("momentum_buffer").array() : Array());
}

template <bool Decoupled>
void AdamFamilyOptions<Decoupled>::validate() const {
  check_below(name, INFINITY, {{"lr", lr}, {"eps", eps}, {"weight_decay", weight_decay}});
  check_below(name, 1, {{"betas", betas.first}, {"betas", betas.second}});
}

template <bool Decoupled>
void AdamFamily<Decoupled>::update(Optimizer::Slot& slot, const Tensor& grad) {
  const auto& o = this->options(slot.group);
  core::adam_update(
      {o.lr, o.betas.first, o.betas.second, o.eps, o.weight_decay, Decoupled, static_cast<double>(slot.steps)},
      slot.parameter.array(), grad.array(), slot.memory("exp_avg").array(), slot.memory("exp_avg_sq").array());
}

template struct AdamFamilyOptions<false>;
template struct AdamFamilyOptions<true>;
template class AdamFamily<false>;
template class AdamFamily<true>;

void RMSpropOptions::validate() const {
  check_below(name, INFINITY, {{"lr", lr}, {"eps", eps}, {"weight_decay", weight_decay}, {"momentum", momentum}});
  check_below(name, 1, {{"alpha", alpha}});
}

void RMSprop::update(Slot& slot, const Tensor& grad) {
  const RMSpropOptions& o = options(slot.group);
  const Tensor g = grad + o.weight_decay * slot.parameter;
  Tensor variance = blend(slot.memory("square_avg"), o.alpha, g * g);
  // For a steady gradient the two terms are nearly equal, and rounding can make their difference negative.
  if (o.centered) variance = clamp_min(variance - pow(blend(slot.memory("grad_avg"), o.alpha, g), 2), 0);
  Tensor change = g / (sqrt(variance) + o.eps);
  if (o.momentum > 0) change = (slot.memory("momentum_buffer") *= o.momentum) += change;
  slot.parameter -= o.lr * change;
}

void AdadeltaOptions::validate() const {
  check_below(name, INFINITY, {{"lr", lr}, {"eps", eps}, {"weight_decay", weight_decay}});
  check_below(name, 1, {{"rho", rho}});
}

void Adadelta::update(Slot& slot, const Tensor& grad) {
  const AdadeltaOptions& o = options(slot.group);
  const Tensor g = grad + o.weight_decay * slot.parameter;
  const Tensor change =
      g * sqrt((slot.memory("acc_delta") + o.eps) / (blend(slot.memory("square_avg"), o.rho, g * g) + o.eps));
  blend(slot.memory("acc_delta"), o.rho, change * change);
  slot.parameter -= o.lr * change;
}

template class OptimizerWith<SGDOptions>;
template class OptimizerWith<AdamOptions>;
template class OptimizerWith<AdamWOptions>;
template class OptimizerWith<RMSpropOptions>;
template class OptimizerWith<AdadeltaOptions>;

double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm) {
  check(max_norm >= 0, "clip_grad_norm_: max_norm must not be negative, got ", max_norm);
  const NoGrad no_grad;
  double squares = 0;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) squares += pow(parameter.grad().to(float64), 2).sum().item<double>();
  }
  const double factor = max_norm / (std::sqrt(squares) + 1e-6);
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined() && !(factor >= 1)) parameter.grad() *= factor;
  }
  return std::sqrt(squares);
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double limit) {
  check(limit >= 0, "clip_grad_value_: the limit must not be negative, got ", limit);
  const NoGrad no_grad;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) parameter.grad().copy_(clamp(parameter.grad(), -limit, limit));
  }
}

}  // namespace tarn::optim
