// Making, copying, moving and assigning modules. This base class always comes first, and the members follow.
#include <tarn/autograd/slot.hpp>

#include "shared_state.hpp"

namespace tarn::nn {

std::uint64_t Module::next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Module::Module() : shared_(std::make_shared<SharedState>()), is_original_(true) {}

Module::Module(const Module& other)
    : shared_(other.shared_),
      slots_(other.slots_),
      children_(other.children_),
      names_(other.names_),
      replaced_(other.replaced_),
      told_to_train_(other.told_to_train_) {
  for (auto& slot : slots_) slot = slot->copy_for(this);
}

Module::Module(Module&& other) noexcept
    : children_(std::move(other.children_)),
      names_(std::move(other.names_)),
      replaced_(std::move(other.replaced_)),
      told_to_train_(other.told_to_train_) {
  shared_ = other.shared_;  // What was moved from can still be assigned to.
  take_slots(other);
}

Module::~Module() {
  for (const auto& slot : slots_) slot->release(this);
}

Module& Module::operator=(const Module& other) {
  if (this == &other) return *this;
  assign_tree(other);
  slots_ = other.slots_;
  for (auto& slot : slots_) slot = slot->copy_for(this);
  return *this;
}

Module& Module::operator=(Module&& other) {  // NOLINT(performance-noexcept-move-constructor)
  if (this == &other) return *this;
  assign_tree(other);
  take_slots(other);
  return *this;
}

// `other` keeps its list, to tell the slots if it is assigned to.
void Module::take_slots(Module& other) {
  slots_ = other.slots_;
  for (const auto& slot : slots_) slot->move_to(this);
  other.lifetime_ = std::make_shared<char>();
  other.serial_ = next_serial();
}

void Module::assign_tree(const Module& other) {
  if (is_child_ && !can_become(other)) {
    fail("layer ", shared_->key(), ": ", describe(), " cannot be assigned ", other.describe(),
         ", which is of another class; keep it in a Sequential or ModuleList, and call replace");
  }
  for (const auto& slot : slots_) {
    slot->release(this);
    slot->forget_moved_from();
  }
  ++detail::changes_of_models();
  serial_ = next_serial();
  names_ = other.names_;
  // `other` may be below one of the old children, and its members are still to be copied.
  const Children old = std::exchange(children_, other.children_);
  for (const auto& [name, child] : old) {
    const auto is_other = [&](const auto& entry) { return entry.second == &other; };
    if (other.is_child_ && std::ranges::any_of(child->named_modules(), is_other)) replaced_.push_back(child);
  }
  if (!is_child_) {
    shared_ = other.shared_;
    told_to_train_ = other.told_to_train_;
    return;
  }
  for (const auto& [name, child] : children_) child->shared_->parent = shared_;
  train(shared_->training);
}

bool Module::can_become(const Module& other) const { return typeid(*this) == typeid(other); }

}  // namespace tarn::nn
