#include <tarn/autograd/create.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/optim/optimizer.hpp>

#include <charconv>

namespace tarn::optim {

void Optimizer::add_parameters(std::string_view name, const std::vector<Tensor>& parameters, std::size_t group) {
  check(!parameters.empty(), name, ": the list of parameters is empty");
  std::vector<Slot> slots = slots_;
  for (const Tensor& parameter : parameters) {
    core::check_floating(name, parameter.dtype());
    check(is_leaf(parameter), name, ": the tensor of shape ", parameter.shape(),
          " is the result of an op, and cannot be optimised");
    check(std::none_of(slots.begin(), slots.end(), [&](const Slot& slot) { return slot.parameter.is(parameter); }),
          name, ": the parameter of shape ", parameter.shape(), " is given twice");
    slots.push_back({parameter, group});
  }
  slots_ = std::move(slots);
}

Tensor Optimizer::Slot::memory(const std::string& name) {
  Tensor& kept = memories[name];
  kept = kept.defined() ? kept.to(parameter.dtype()) : zeros(parameter.shape(), parameter.dtype());
  return kept;
}

void Optimizer::step() {
  const OpTimer timer("optimizer step");
  const NoGrad no_grad;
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

TensorMap Optimizer::state_dict() const {
  TensorMap state;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    state[text(i, ".step")] = tensor(slots_[i].steps);
    for (const auto& [name, memory] : slots_[i].memories) state[text(i, '.', name)] = memory.clone();
  }
  return state;
}

void Optimizer::load_state_dict(const TensorMap& state) {
  const char* op = "Optimizer::load_state_dict";
  const auto [always, sometimes] = memory_names();
  std::vector<Slot> slots = slots_;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    check(state.contains(text(i, ".step")), op, ": the key '", i, ".step' is missing");
    slots[i].memories.clear();
  }
  for (const auto& [key, value] : state) {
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
  slots_ = std::move(slots);
}

}  // namespace tarn::optim
