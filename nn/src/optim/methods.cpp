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

}  // namespace tarn::optim
