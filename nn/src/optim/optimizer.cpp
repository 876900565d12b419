#include <tarn/autograd/create.hpp>
#include <tarn/autograd/owners.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/optim/optimizer.hpp>

#include <charconv>
#include <cmath>
#include <limits>

namespace tarn::optim {
namespace {

constexpr std::string_view group_prefix = "group.";

}  // namespace

Optimizer::Optimizer() = default;

Optimizer::~Optimizer() = default;

Optimizer::Settings Optimizer::stored_options(std::size_t group) { return {{"lr", &lr(group)}}; }

void Optimizer::add_parameters(std::string_view name, const std::vector<Tensor>& parameters, std::size_t group) {
  check(!parameters.empty(), name, ": the list of parameters is empty");
  std::set<const Array*> added;
  for (const Tensor& parameter : parameters) {
    core::check_floating(name, parameter.dtype());
    check(is_leaf(parameter), name, ": the tensor of shape ", parameter.shape(),
          " is the result of an op, and cannot be optimised");
    check(!given_.contains(&parameter.array()) && added.insert(&parameter.array()).second, name,
          ": the parameter of shape ", parameter.shape(), " is given twice");
  }
  for (const Tensor& parameter : parameters) {
    detail::note_claimed(parameter, true);
    slots_.push_back({parameter, group});
  }
  given_.merge(added);
}

Tensor Optimizer::Slot::memory(const std::string& name) {
  Tensor& kept = memories[name];
  kept = kept.defined() ? kept.to(parameter.dtype()) : zeros(parameter.shape(), parameter.dtype());
  return kept;
}

void Optimizer::step() {
  const OpTimer timer("optimizer step");
  const NoGrad no_grad;
  for (auto& [group, shared] : scheduled_) shared.resumed_below = std::min(shared.resumed_below, schedules_made_);
  for (Slot& slot : slots_) {
    const Tensor grad = slot.parameter.grad();
    if (!grad.defined()) continue;
    ++slot.steps;
    update(slot, grad);
  }
}

void Optimizer::zero_grad() const {
  for (const Slot& slot : slots_) slot.parameter.zero_grad();
}

void Optimizer::forget_schedules() {
  for (const auto& [group, shared] : std::exchange(scheduled_, {})) {
    if (lr(group) == shared.last_lr) lr(group) = shared.initial_lr;
  }
}

Index Optimizer::group_size(std::size_t group) const {
  return std::count_if(slots_.begin(), slots_.end(), [&](const Slot& slot) { return slot.group == group; });
}

TensorMap Optimizer::state_dict() const {
  TensorMap state;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    state[text(i, ".step")] = tensor(slots_[i].steps);
    for (const auto& [name, memory] : slots_[i].memories) state[text(i, '.', name)] = memory.clone();
  }
  for (std::size_t group = 0; group < group_count(); ++group) {
    const std::string prefix = text(group_prefix, group, '.');
    state[prefix + "size"] = tensor(group_size(group));
    auto* self = const_cast<Optimizer*>(this);  // The options are only read, but `lr` has no const form.
    for (const auto& [name, value] : self->stored_options(group)) state[prefix + name] = tensor(*value);
    for (const auto& [name, is_on] : self->stored_flags(group)) state[prefix + name] = tensor(*is_on ? 1.0 : 0.0);
    if (!scheduled_.contains(group)) continue;
    double planned = scheduled_.at(group).initial_lr;
    state[prefix + "initial_lr"] = tensor(planned);
    for (const auto& entry : scheduled_.at(group).factors) planned *= entry.second;
    state[prefix + "planned_lr"] = tensor(planned);
  }
  return state;
}

void Optimizer::check_groups(const TensorMap& state) const {
  const char* op = "Optimizer::load_state_dict";
  std::size_t stored = 0;
  while (state.contains(text(group_prefix, stored, ".lr"))) ++stored;
  check(stored == 0 || stored == group_count(), op, ": the state has ", stored,
        " groups of parameters, but the optimiser has ", group_count());
  for (std::size_t group = 0; group < stored; ++group) {
    const auto size = state.find(text(group_prefix, group, ".size"));
    if (size == state.end() || size->second.dim() != 0) continue;
    check(size->second.item<double>() == static_cast<double>(group_size(group)), op, ": group ", group, " has ",
          size->second.item<double>(), " parameters in the state, but ", group_size(group), " in the optimiser");
  }
}

void Optimizer::load_settings(const TensorMap& state) {
  const char* op = "Optimizer::load_state_dict";
  Settings targets;
  std::map<std::string, bool*> flags;
  std::vector<double> initial_rates(group_count()), planned_rates(group_count());
  for (std::size_t group = 0; group < group_count(); ++group) {
    const std::string prefix = text(group_prefix, group, '.');
    for (const auto& [name, value] : stored_options(group)) targets[prefix + name] = value;
    for (const auto& [name, is_on] : stored_flags(group)) flags[prefix + name] = is_on;
    targets[prefix + "initial_lr"] = &initial_rates[group];
    targets[prefix + "planned_lr"] = &planned_rates[group];
  }
  std::vector<std::pair<double*, double>> changes;
  std::vector<std::pair<bool*, bool>> switches;
  for (const auto& [key, value] : state) {
    if (!key.starts_with(group_prefix)) continue;
    check(value.dim() == 0 && std::isfinite(value.item<double>()), op, ": '", key, "' must be one finite number");
    if (targets.contains(key)) {
      changes.emplace_back(targets[key], value.item<double>());
    } else if (flags.contains(key)) {
      switches.emplace_back(flags[key], value.item<double>() != 0);
    } else {
      check(key.ends_with(".size"), op, ": the key '", key, "' is of another method");
    }
  }
  const auto exchange_all = [&] {
    for (auto& [target, value] : changes) std::swap(*target, value);
    for (auto& [target, is_on] : switches) std::swap(*target, is_on);
  };
  exchange_all();
  try {
    validate_groups();
  } catch (const Error&) {
    exchange_all();
    throw;
  }
  for (std::size_t group = 0; group < group_count(); ++group) {
    if (!state.contains(text(group_prefix, group, ".initial_lr"))) continue;
    Scheduled& shared = scheduled_[group];
    const double planned = planned_rates[group];
    shared.initial_lr = initial_rates[group];
    shared.last_lr = lr(group);
    shared.by_hand = planned > 0 && std::abs(lr(group) / planned - 1) > 1e-9 ? lr(group) / planned : 1;
    shared.resumed_below = std::numeric_limits<std::uint64_t>::max();
  }
}

void Optimizer::load_state_dict(const TensorMap& state) {
  const char* op = "Optimizer::load_state_dict";
  check_groups(state);
  const auto [always, sometimes] = memory_names();
  std::vector<Slot> slots = slots_;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    check(state.contains(text(i, ".step")), op, ": the key '", i, ".step' is missing");
    slots[i].memories.clear();
  }
  for (const auto& [key, value] : state) {
    if (key.starts_with(group_prefix)) continue;
    std::size_t i = slots.size();
    const std::string_view rest(std::from_chars(key.data(), key.data() + key.size(), i).ptr);
    check(i < slots.size() && rest.starts_with('.'), op, ": the key '", key, "' is for none of the ", slots.size(),
          " parameters");
    if (rest == ".step") {
      const bool counts = value.dtype() == int64 && value.dim() == 0 && value.item<Index>() >= 0 &&
                          value.item<Index>() < Index{1} << 62;
      check(counts, op, ": '", key, "' must be one int64 count");
      slots[i].steps = value.item<Index>();
    } else {
      const Shape& shape = slots[i].parameter.shape();
      check(value.shape() == shape, op, ": '", key, "' has shape ", value.shape(), " but its parameter ", shape);
      const std::string name(rest.substr(1));
      check((always.empty() && sometimes.empty()) || always.contains(name) || sometimes.contains(name), op,
            ": the key '", key, "' is of another method");
      slots[i].memory(name).copy_(value.detach());
    }
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    for (const std::string& name : always)
      check(slots[i].steps == 0 || slots[i].memories.contains(name), op, ": the key '", i, '.', name, "' is missing");
  }
  load_settings(state);
  slots_ = std::move(slots);
}

}  // namespace tarn::optim
