#include <tarn/autograd/math.hpp>
#include <tarn/nn/average.hpp>

#include <set>

namespace tarn::nn {

MovingAverage::MovingAverage(const Module& model, const MovingAverageOptions& options)
    : model_(model, "MovingAverage: its model has ended or was moved"), options_(options) {
  check(options.decay >= 0 && options.decay <= 1, "MovingAverage: the decay must lie in [0, 1], got ", options.decay);
}

void MovingAverage::check_not_swapped(std::string_view op) const {
  check(!is_swapped(), "MovingAverage::", op, ": the model has the averaged weights; swap them back first");
}

void MovingAverage::update() {
  check_not_swapped("update");
  const NoGrad no_grad;
  std::set<const Array*> buffers;
  for (const auto& entry : model_->named_buffers()) buffers.insert(&entry.second.array());
  TensorMap next;
  for (const auto& [key, weight] : model_->named_tensors()) {
    const auto old = average_.find(key);
    const bool averaged = old != average_.end() && old->second.shape() == weight.shape() &&
                          is_floating(weight.dtype()) && (options_.use_buffers || !buffers.contains(&weight.array()));
    next[key] = averaged ? old->second + (1 - options_.decay) * (weight - old->second) : weight.clone();
  }
  average_ = std::move(next);
}

void MovingAverage::put_back(Aside& aside) {
  if (!aside) return;
  const NoGrad no_grad;
  for (const auto& [weight, own] : *aside) weight.copy_(own);
  aside.reset();
}

void MovingAverage::swap() {
  if (is_swapped()) return put_back(*aside_);
  const NoGrad no_grad;
  // All own values are put aside before any changes, since weights may be tied.
  std::vector<std::pair<Tensor, Tensor>> own, averaged;
  for (const auto& [key, weight] : model_->named_tensors()) {
    const auto found = average_.find(key);
    if (found == average_.end() || found->second.shape() != weight.shape()) continue;
    own.emplace_back(weight, weight.clone());
    averaged.emplace_back(weight, found->second);
  }
  for (const auto& [weight, average] : averaged) weight.copy_(average);
  aside_ = std::make_shared<Aside>(std::move(own));
}

TensorMap MovingAverage::state_dict() const {
  TensorMap state = model_->state_dict();
  for (auto& [key, value] : state) {
    const auto found = average_.find(key);
    value = (found != average_.end() && found->second.shape() == value.shape() ? found->second : value).clone();
  }
  return state;
}

void MovingAverage::load_state_dict(const TensorMap& state) {
  check_not_swapped("load_state_dict");
  const char* op = "MovingAverage::load_state_dict";
  TensorMap loaded = model_->state_dict();
  for (auto& [key, value] : loaded) {
    check(state.contains(key), op, ": the key '", key, "' is missing");
    check(state.at(key).shape() == value.shape(), op, ": '", key, "' has shape ", state.at(key).shape(),
          " but the model's is ", value.shape());
    value = state.at(key).detach().to(value.dtype()).clone();
  }
  for (const auto& entry : state) check(loaded.contains(entry.first), op, ": the model has no '", entry.first, "'");
  average_ = std::move(loaded);
}

}  // namespace tarn::nn
