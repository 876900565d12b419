#include "outsiders.hpp"

#include <mutex>

#include "shared_state.hpp"

namespace tarn::nn {
namespace {

std::atomic<std::uint64_t> changes_of_trees = 0;
std::mutex outsiders_mutex;  // Many threads may call one model.

constexpr const char* how_to_add =
    "; register the layer with add, as in `nn::Linear& fc = add(\"fc\", nn::Linear(4, 2));`, and keep the &. If it is "
    "outside on purpose, as a teacher is, ";

std::set<const Array*> tensors_of(const Module& module) {
  std::set<const Array*> all;  // Copies of a tensor share one Array.
  for (const auto& entry : module.named_tensors()) all.insert(&entry.second.array());
  return all;
}

}  // namespace

std::string forgotten(const std::string& parameter, const Tensor& value, const std::string& layer) {
  return text("the parameter '", parameter, "' of shape ", value.shape(), " of ", layer,
              " is not a part of the model, and so would be neither trained nor saved", how_to_add,
              "freeze it with requires_grad_(false), or call it under a NoGrad");
}

// The mark stands for this model as its tree is now. A slot that bears it needs no second look.
ModelCall::ModelCall(const Layer& model, const Tensor& input)
    : innermost_(&model),
      model_(model),
      input_(input),
      mark_(reinterpret_cast<std::uintptr_t>(model.shared_.get()) + (changes_of_trees << 48U)) {
  detail::Slot::observer() = this;
}

ModelCall::~ModelCall() { detail::Slot::observer() = nullptr; }

void ModelCall::forget_members() { ++changes_of_trees; }

const Layer& ModelCall::enter(const Layer& layer) {
  const Layer& outer = *std::exchange(innermost_, &layer);
  // An op can tell a parameter only by the member that holds it, and a layer such as an OnnxModel has none.
  if (layer.shared_->parent.expired()) {
    for (const auto& [key, part] : layer.named_modules()) {
      for (const auto& slot : part->members_) {
        if (slot->value().defined()) used(slot->value(), slot);
      }
    }
  }
  return outer;
}

bool ModelCall::is_on_purpose(const Module& layer) const {
  if (core::modes().no_grads > no_grads_) return true;
  // A part of a model that is called by itself may use other parts.
  const bool is_a_part = !model_.shared_->parent.expired();
  return is_a_part && layer.shared_->root() == model_.shared_->root();
}

void ModelCall::used(const Tensor& tensor, const std::shared_ptr<detail::Slot>& slot) {
  if (slot->mark == mark_ || !tensor.requires_grad() || !is_leaf(tensor) || tensor.is(input_)) return;
  if (!listed_) listed_ = tensors_of(model_);
  if (listed_->contains(&tensor.array())) {
    slot->mark = mark_;
    return;
  }
  if (is_on_purpose(*innermost_)) return;
  const bool knows_layer = tensors_of(*innermost_).contains(&tensor.array());
  const std::string fault = text("in the forward of ", model_.describe(), ", ",
                                 forgotten(slot->name, tensor, knows_layer ? innermost_->describe() : "a layer"));
  if (untrained_.empty()) untrained_ = fault;
  const std::lock_guard lock(outsiders_mutex);
  std::erase_if(model_.shared_->outsiders, [](const auto& entry) { return entry.first.expired(); });
  model_.shared_->outsiders[slot] = fault;
}

Tensor ModelCall::guarded(const Tensor& output) const {
  if (untrained_.empty() || !needs_grad(output)) return output;
  const auto refuse = [fault = untrained_](const Tensor&) -> std::vector<Tensor> { fail("backward: ", fault); };
  return record("outsider", {output}, output.detach(), std::vector<Tensor>(), refuse, {.twice_differentiable = true});
}

void ModelCall::check_whole(const Module& module) {
  std::optional<std::set<const Array*>> listed;
  for (const auto& [key, part] : module.named_modules()) {
    const std::lock_guard lock(outsiders_mutex);
    for (const auto& [weak, fault] : part->shared_->outsiders) {
      const std::shared_ptr<detail::Slot> slot = weak.lock();
      if (slot == nullptr || !slot->value().defined() || !slot->value().requires_grad()) continue;
      if (!listed) listed = tensors_of(module);
      check(listed->contains(&slot->value().array()), "state_dict: ", fault);
    }
  }
}

void ModelCall::check_mode(const Module& module) const {
  if (model_.mode_owner().shared_->training || is_on_purpose(module)) return;
  for (const auto& [key, part] : model_.named_modules()) {
    if (part->shared_ == module.shared_) return;
  }
  fail(model_.describe(), " is in eval mode, but its forward calls a ", module.describe(),
       " that is not a part of it, and is still training", how_to_add, "call eval() on it too");
}

}  // namespace tarn::nn
