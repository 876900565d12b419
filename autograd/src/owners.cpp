#include <tarn/autograd/owners.hpp>
#include <tarn/core/compiler.hpp>

#include <cstdlib>
#include <set>

#include "node.hpp"

namespace tarn {
namespace detail {
namespace {

bool is_unfrozen_leaf(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad() && is_leaf(tensor); }

Owner* owner_of(const Tensor& tensor) { return is_unfrozen_leaf(tensor) ? tensor.node()->owner.get() : nullptr; }

}  // namespace

std::string Owner::complaint(const Shape& shape, const std::string& layer) const {
  return text("the parameter '", name, "' of shape ", shape, " of ", layer,
              " is not a part of the model, and so would be neither trained nor saved", how_to_add,
              "freeze it with requires_grad_(false), or call it under a NoGrad");
}

void note_owner(const Tensor& parameter, const std::string& name, const std::shared_ptr<const graph::Scope>& module,
                const std::type_info& type) {
  if (is_unfrozen_leaf(parameter) && parameter.node()->owner == nullptr)
    parameter.node()->owner = std::make_unique<Owner>(name, module, type);
}

void note_claimed(const Tensor& parameter, bool to_train) {
  Owner* const owner = owner_of(parameter);
  if (owner == nullptr) return;
  owner->is_claimed = true;
  if (to_train) owner->is_trained = true;
}

std::atomic<std::uint64_t>& changes_of_models() {
  static std::atomic<std::uint64_t> count = 0;
  return count;
}

bool is_frozen(const Node& leaf) { return !leaf.keeps_grad; }

RunningModel*& RunningModel::current() {
  thread_local RunningModel* model = nullptr;
  return model;
}

void RunningModel::report(std::span<const Tensor> inputs) {
  RunningModel* const model = current();
  if (model == nullptr) return;
  for (const Tensor& input : inputs) {
    if (Owner* const owner = owner_of(input)) model->used(input, *owner);
  }
}

std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> full(TARN_DEMANGLE(type.name()), std::free);
  const std::string name = full != nullptr ? full.get() : "Module";
  return name.substr(name.rfind(':', name.find('<')) + 1);
}

}  // namespace detail

void check_none_forgotten(const std::vector<const Node*>& leaves) {
  std::vector<const Node*> unclaimed;
  for (const Node* leaf : leaves) {
    if (leaf->owner == nullptr) continue;
    const std::lock_guard lock(detail::faults_mutex);
    if (const auto fault = leaf->owner->fault.lock()) fail("backward: ", *fault);
    if (!leaf->owner->is_claimed) unclaimed.push_back(leaf);
  }
  if (unclaimed.empty()) return;
  // To train only a part of a model is no mistake.
  std::set<const graph::Scope*> trained_models;
  for (const Node* leaf : leaves) {
    if (leaf->owner == nullptr || !leaf->owner->is_trained) continue;
    if (const auto module = leaf->owner->module.lock()) trained_models.insert(module->root());
  }
  for (const Node* leaf : unclaimed) {
    const auto module = leaf->owner->module.lock();
    if (module != nullptr && !trained_models.empty() && !trained_models.contains(module->root()))
      fail("backward: ", leaf->owner->complaint(leaf->shape, "a " + detail::class_name(*leaf->owner->type)));
  }
}

}  // namespace tarn
