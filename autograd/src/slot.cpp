// Copying and assigning tensors. For a tensor that no module registered, that is copying one pointer.
#include <tarn/autograd/owners.hpp>
#include <tarn/autograd/slot.hpp>

namespace tarn {

using detail::Slot;

Tensor::Tensor(const Tensor& other) : state_(other.state_) {
  if (other.slot_ != nullptr) Slot::follow(*this, other, nullptr);
}

Tensor::Tensor(Tensor&& other) noexcept {
  if (other.slot_ != nullptr) Slot::follow(*this, other, &other);
  state_ = std::move(other.state_);
}

Tensor& Tensor::operator=(const Tensor& other) & {
  if (this == &other) return *this;
  if (slot_ != nullptr || other.slot_ != nullptr) Slot::follow(*this, other, nullptr);
  state_ = other.state_;
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) & noexcept {
  if (this == &other) return *this;
  if (slot_ != nullptr || other.slot_ != nullptr) Slot::follow(*this, other, &other);
  state_ = std::move(other.state_);
  return *this;
}

Tensor::~Tensor() {
  if (slot_ != nullptr) slot_->forget(*this);
}

namespace detail {

Slot::Slot(std::string key, bool trained, const Tensor& value, const void* module)
    : name(std::move(key)), is_parameter(trained), module_(module), first_value_(value.state_) {
  value_.state_ = value.state_;
}

Tensor Slot::first_member(const std::shared_ptr<Slot>& slot) {
  Tensor member = slot->value_;
  member.slot_ = slot;
  slot->member_ = &member;
  return member;
}

// `target` is being given the value of `source`. If that is by a move, `moved` is the source too.
void Slot::follow(Tensor& target, const Tensor& source, Tensor* moved) {
  Slot* const from = source.slot_.get();
  Slot* const to = target.slot_.get();
  const bool from_member = from != nullptr && from->claim(source);
  const bool moves_member = from_member && moved != nullptr;
  if (const std::shared_ptr<Slot> copy = from_member && !moves_member ? from->take_copy() : nullptr) {
    // `Linear b = a;` The source's module is being copied, and the target is the member of the copy.
    if (to != nullptr) to->forget(target);
    target.slot_ = copy;
    copy->member_ = &target;
  } else if (to == nullptr || !(to->claim(target) || to->was_member(target))) {
    // `Tensor t = fc.weight;` The target is no member. It becomes a copy, or the member if that is moved to it.
    target.slot_ = source.slot_;
    if (moves_member) from->hand_on(target);
    if (moved != nullptr && !from_member && source.defined()) moved->slot_ = nullptr;  // An empty copy needs no link.
  } else if (moves_member && from != to && from->module_ == to->module_) {
    // `weights.insert(...)` A move within one module rearranges its parameters, and replaces none.
    from->replace(source, target);
    to->replace(target, source);
    std::swap(target.slot_, moved->slot_);
  } else {
    // `fc.weight = w;`
    to->store(target, source);
  }
}

// The member ends early if a constructor keeps only a copy, as in `w = init::normal_(parameter(...))`. The next copy
// that is used then claims its place. That is the module's own, since any other must first be made from it.
bool Slot::claim(const Tensor& variable) {
  const Tensor* member = member_.load();
  if (member == nullptr && member_.compare_exchange_strong(member, &variable)) return true;
  return member == &variable;
}

bool Slot::was_member(const Tensor& variable) {
  if (variable.defined()) return false;
  const std::lock_guard lock(mutex_);
  return std::ranges::count(moved_from_, &variable) > 0;
}

void Slot::store(const Tensor& member, const Tensor& value) {
  if (is_parameter && value.defined()) {
    // Plain values are trained, or frozen, as the old ones were. A tensor that has been frozen stays so.
    const bool is_plain = is_floating(value.dtype()) && !value.requires_grad() && value.state().frozen == nullptr;
    if (is_plain) value.requires_grad_();
    note_owner(value, name);
    if (is_plain && value_.defined() && !value_.requires_grad()) value.requires_grad_(false);
  }
  if (is_parameter) ++changes_of_models();
  const std::lock_guard lock(mutex_);
  value_.state_ = value.state_;
  moved_from_.erase(std::ranges::find(moved_from_, &member), moved_from_.end());
  member_ = &member;
}

void Slot::hand_on(const Tensor& successor) {
  const std::lock_guard lock(mutex_);
  moved_from_.push_back(member_.exchange(&successor));
}

void Slot::replace(const Tensor& old, const Tensor& successor) {
  const std::lock_guard lock(mutex_);
  if (member_ == &old) member_ = &successor;
  std::ranges::replace(moved_from_, &old, &successor);
}

void Slot::forget(const Tensor& variable) {
  if (member_ != &variable && variable.defined()) return;  // It is a plain copy.
  const std::lock_guard lock(mutex_);
  if (member_ != &variable) {
    std::erase(moved_from_, &variable);
  } else if (!moved_from_.empty()) {
    member_ = moved_from_.back();
    moved_from_.pop_back();
  } else {
    // `Tensor t = parameter(...); w = t; t = other;` The member was a constructor's local, so what it was given is
    // undone.
    if (auto first = first_value_.lock()) value_.state_ = std::move(first);
    member_ = nullptr;
  }
}

std::shared_ptr<Slot> Slot::copy_for(const void* module) {
  auto copy = std::make_shared<Slot>(name, is_parameter, value_, module);
  const std::lock_guard lock(mutex_);
  copies_[std::this_thread::get_id()] = copy;
  has_copies_ = true;
  return copy;
}

std::shared_ptr<Slot> Slot::take_copy() {
  if (!has_copies_) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto waiting = copies_.extract(std::this_thread::get_id());
  has_copies_ = !copies_.empty();
  return waiting.empty() ? nullptr : waiting.mapped().lock();
}

void Slot::move_to(const void* module) {
  const std::lock_guard lock(mutex_);
  module_ = module;
}

void Slot::release(const void* module) {
  const std::lock_guard lock(mutex_);
  if (module != module_) return;
  moved_from_.clear();
  member_ = &value_;  // So that no copy takes the place.
  value_.state_ = nullptr;
}

void Slot::forget_moved_from() {
  const std::lock_guard lock(mutex_);
  moved_from_.clear();
}

}  // namespace detail
}  // namespace tarn
