#include <tarn/nn/forward.hpp>

#include <mutex>

#include "shared_state.hpp"

namespace tarn::nn {
namespace {

std::set<const Node*> leaves_of(const Module& module) {
  std::set<const Node*> leaves;
  for (const auto& [key, tensor] : module.named_tensors()) {
    if (is_leaf(tensor) && tensor.requires_grad()) leaves.insert(tensor.node().get());
  }
  return leaves;
}

}  // namespace

ModelCall::ModelCall(const Module& model, std::span<const Tensor> inputs)
    : innermost(&model),
      model_(model),
      inputs_(inputs),
      mark_(model.shared_->id + (detail::changes_of_models() << 40U)) {
  RunningModel::current() = this;
}

bool ModelCall::is_on_purpose(const Module& layer) const {
  if (core::modes().no_grads > no_grads_) return true;
  // A part of a model that is called by itself may use other parts.
  const bool is_a_part = !model_.scope().parent.expired();
  return is_a_part && layer.scope().root() == model_.scope().root();
}

void ModelCall::used(const Tensor& parameter, detail::Owner& owner) {
  if (owner.listed_by == mark_ || std::ranges::any_of(inputs_, [&](const Tensor& x) { return x.is(parameter); }))
    return;
  if (!listed_) listed_ = leaves_of(model_);
  const std::shared_ptr<Node>& leaf = parameter.node();
  if (listed_->contains(leaf.get())) {
    const std::lock_guard lock(detail::faults_mutex);
    owner.listed_by = mark_;
    owner.fault.reset();
    return;
  }
  if (is_on_purpose(*innermost)) return;
  const std::string layer = leaves_of(*innermost).contains(leaf.get()) ? innermost->describe() : "a layer";
  const std::string fault =
      text("in the forward of ", model_.describe(), ", ", owner.complaint(parameter.shape(), layer));
  const std::lock_guard lock(detail::faults_mutex);
  auto& outsiders = model_.shared_->outsiders;
  std::erase_if(outsiders, [](const auto& entry) { return entry.first.expired(); });
  const auto& kept = outsiders.try_emplace(leaf, std::make_shared<const std::string>(fault)).first->second;
  if (!grad_enabled()) return;  // No backward can run through this use.
  owner.listed_by = 0;
  owner.fault = kept;
}

void ModelCall::check_whole(const Module& module) {
  std::optional<std::set<const Node*>> listed;
  for (const auto& [key, part] : module.named_modules()) {
    const std::lock_guard lock(detail::faults_mutex);
    for (const auto& [outsider, fault] : part->shared_->outsiders) {
      const std::shared_ptr<Node> leaf = outsider.lock();
      if (leaf == nullptr || detail::is_frozen(*leaf)) continue;
      if (!listed) listed = leaves_of(module);
      check(listed->contains(leaf.get()), "state_dict: ", *fault);
    }
  }
}

void ModelCall::check_mode(const Module& module) const {
  if (model_.shared_->training || is_on_purpose(module)) return;
  for (const auto& [key, part] : model_.named_modules()) {
    if (part->shared_ == module.shared_) return;
  }
  fail(model_.describe(), " is in eval mode, but its forward calls a ", module.describe(),
       " that is not a part of it, and is still training", detail::how_to_add, "call eval() on it too");
}

}  // namespace tarn::nn

void tarn::detail::call_as_model(const nn::Module& model, const std::vector<Tensor>& inputs, core::Callback<> call) {
  std::optional<nn::ModelCall> whole;
  if (nn::ModelCall::current() == nullptr && !nn::DryRun::is_active()) whole.emplace(model, inputs);
  call();
}
