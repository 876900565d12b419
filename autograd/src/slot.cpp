// Copying and assigning tensors. For a tensor that no module registered, that is copying one pointer.
#include <tarn/autograd/slot.hpp>

namespace tarn {
namespace detail {
namespace {

struct Duplicate {
  std::weak_ptr<Slot> original, copy;
};
thread_local std::vector<Duplicate> waiting;
thread_local const Slot* newest = nullptr;

std::uintptr_t distance(const void* from, const void* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

}  // namespace

Tensor Slot::home_of(const std::shared_ptr<Slot>& slot) {
  newest = slot.get();
  return Tensor(slot);
}

bool Slot::is_being_registered_in(const Tensor* variable) const {
  return this == newest && in_first_home_ && home_ == variable;
}

std::shared_ptr<Slot> Slot::duplicate(const std::shared_ptr<Slot>& original, const void* owner) {
  auto copy = std::make_shared<Slot>(original->value_, owner);
  copy->in_first_home_ = false;
  if (original.use_count() > 1) waiting.push_back({original, copy});
  return copy;
}

void Slot::expect_move(const void* from, const void* to) { shift_ = distance(from, to); }

void Slot::stop_waiting() { waiting.clear(); }

// Moves in, if the slot is vacant.
bool Slot::lives_in(const Tensor* variable) {
  const Tensor* home = home_.load();
  return home == nullptr ? home_.compare_exchange_strong(home, variable) || home == variable : home == variable;
}

// The slot whose home `target` becomes, if it is a member of a module that is being moved or copied.
std::shared_ptr<Slot> Slot::inherited(const Tensor& source, const Tensor& target) {
  if (source.slot_ == nullptr || !source.slot_->lives_in(&source)) return nullptr;
  if (source.slot_->shift_ == distance(&source, &target)) {
    source.slot_->shift_ = 0;
    return source.slot_;
  }
  for (auto entry = waiting.rbegin(); entry != waiting.rend(); ++entry) {
    if (entry->original.lock() != source.slot_) continue;
    std::shared_ptr<Slot> copy = entry->copy.lock();
    waiting.erase(std::next(entry).base());
    return copy;
  }
  return nullptr;
}

}  // namespace detail

using detail::Slot;

Tensor::Tensor(const std::shared_ptr<Slot>& slot) : state_(slot->value_.state_) { settle_in(slot); }

Tensor::Tensor(const Tensor& other) : state_(other.state_) {
  if (other.slot_ != nullptr) follow(other, false);
}

Tensor::Tensor(Tensor&& other) noexcept : state_(std::move(other.state_)) {
  if (other.slot_ != nullptr) follow(other, false);
}

Tensor& Tensor::operator=(const Tensor& other) & {
  if (this == &other) return *this;
  // The old value may own `other`.
  const std::shared_ptr<State> old = std::exchange(state_, other.state_);
  if (slot_ != nullptr || other.slot_ != nullptr) follow(other, false);
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) & noexcept {
  if (this == &other) return *this;
  const std::shared_ptr<State> old = std::exchange(state_, std::move(other.state_));
  // One variable that takes several results of `parameter` in turn, as in a loop, is the home of none of them. In
  // std::swap it is a member that has just been moved from.
  const bool reused = slot_ != nullptr && other.slot_ != nullptr && slot_->owner_ == other.slot_->owner_ &&
                      other.slot_->is_being_registered_in(&other) && (old != nullptr || !slot_->in_first_home_);
  if (slot_ != nullptr || other.slot_ != nullptr) follow(other, reused);
  return *this;
}

Tensor::~Tensor() { leave_slot(); }

// This variable has just been given `source`'s value.
void Tensor::follow(const Tensor& source, bool reused) {
  if (const std::shared_ptr<Slot> slot = Slot::inherited(source, *this)) return settle_in(slot);
  if (slot_ != nullptr && !reused && slot_->lives_in(this)) return slot_->store(*this);
  leave_slot();
  slot_ = source.slot_;
}

void Tensor::settle_in(const std::shared_ptr<Slot>& slot) {
  leave_slot();
  slot_ = slot;
  slot_->home_ = this;
}

void Tensor::leave_slot() {
  if (slot_ == nullptr || slot_->home_ != this) return;
  slot_->in_first_home_ = false;
  slot_->home_ = nullptr;
}

}  // namespace tarn
