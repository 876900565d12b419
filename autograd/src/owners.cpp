#include <tarn/autograd/owners.hpp>

#include <set>

#include "node.hpp"

namespace tarn {

void detail::note_owner(const Tensor& parameter, const std::shared_ptr<const graph::Scope>& module,
                        std::string complaint) {
  std::unique_ptr<Node::Owner>& owner = parameter.node()->owner;
  if (owner != nullptr) return;
  owner = std::make_unique<Node::Owner>();
  owner->module = module;
  owner->complaint = std::move(complaint);
}

void detail::note_claimed(const Tensor& parameter, bool to_train) {
  Node::Owner* const owner = parameter.defined() && parameter.requires_grad() ? parameter.node()->owner.get() : nullptr;
  if (owner == nullptr) return;
  owner->is_claimed = true;
  if (to_train) owner->is_trained = true;
}

void check_none_forgotten(const std::vector<const Node*>& leaves) {
  const auto is_unclaimed = [](const Node* leaf) { return leaf->owner != nullptr && !leaf->owner->is_claimed; };
  if (std::ranges::none_of(leaves, is_unclaimed)) return;
  // To train only a part of a model is no mistake.
  std::set<const graph::Scope*> trained_models;
  for (const Node* leaf : leaves) {
    if (leaf->owner == nullptr || !leaf->owner->is_trained) continue;
    if (const auto module = leaf->owner->module.lock()) trained_models.insert(module->root());
  }
  for (const Node* leaf : leaves) {
    const auto module = is_unclaimed(leaf) && !trained_models.empty() ? leaf->owner->module.lock() : nullptr;
    if (module != nullptr) check(trained_models.contains(module->root()), "backward: ", leaf->owner->complaint);
  }
}

}  // namespace tarn
