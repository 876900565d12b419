// Copying and assigning tensors. For a tensor that no module registered, that is copying one pointer.
#include <tarn/autograd/slot.hpp>
#include <tarn/core/os.hpp>

namespace tarn {
namespace detail {
namespace {

struct Duplicate {
  std::weak_ptr<Slot> original, copy;
};
thread_local std::vector<Duplicate>* waiting = nullptr;

void wait_for_member(Duplicate duplicate) {
  if (waiting == nullptr) {
    waiting = new std::vector<Duplicate>;
    core::os::at_thread_exit([list = waiting] {
      delete list;
      waiting = nullptr;
    });
  }
  waiting->push_back(std::move(duplicate));
}

std::uintptr_t distance(const void* from, const void* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

}  // namespace

std::shared_ptr<Slot> Slot::duplicate(const std::shared_ptr<Slot>& original, const void* owner) {
  auto copy = std::make_shared<Slot>(original->value_, original->name, original->trained, owner);
  if (original.use_count() > 1) wait_for_member({original, copy});
  return copy;
}

Slot::Observer*& Slot::observer() {
  thread_local Observer* current = nullptr;
  return current;
}

void Slot::report_use(std::span<const Tensor> tensors) {
  Observer* const told = observer();
  if (told == nullptr) return;
  for (const Tensor& tensor : tensors) {
    if (tensor.slot_ != nullptr && tensor.defined()) told->used(tensor, tensor.slot_);
  }
}

// Plain values that take a parameter's place are trained, or frozen, as it was. A tensor that has been frozen stays so.
void Slot::store(const Tensor& value) {
  if (trained && value.defined() && is_floating(value.dtype()) && !value.requires_grad() &&
      value.state().frozen == nullptr) {
    value.requires_grad_();
    if (value_.defined() && !value_.requires_grad()) value.requires_grad_(false);
  }
  value_.state_ = value.state_;
  mark = 0;
}

void Slot::expect_move(const void* from, const void* to) { shift_ = distance(from, to); }

void Slot::stop_waiting() {
  if (waiting != nullptr) waiting->clear();
}

// Moves in, if the slot is vacant.
bool Slot::lives_in(const Tensor* variable) {
  const Tensor* home = home_.load();
  return home == nullptr ? home_.compare_exchange_strong(home, variable) || home == variable : home == variable;
}

void Slot::vacate(const Tensor* variable) {
  if (moved_to_ == variable) moved_to_ = nullptr;
  if (home_ != variable) return;
  home_ = moved_to_.exchange(nullptr);
  if (home_ == nullptr) value_ = before_;
}

// The slot whose home `target` becomes, if it is a member of a module that is being moved or copied.
std::shared_ptr<Slot> Slot::inherited(const Tensor& source, const Tensor& target) {
  if (source.slot_ == nullptr || !source.slot_->lives_in(&source)) return nullptr;
  if (source.slot_->shift_ == distance(&source, &target)) {
    source.slot_->shift_ = 0;
    return source.slot_;
  }
  if (waiting == nullptr) return nullptr;
  for (auto entry = waiting->rbegin(); entry != waiting->rend(); ++entry) {
    if (entry->original.lock() != source.slot_) continue;
    std::shared_ptr<Slot> copy = entry->copy.lock();
    waiting->erase(std::next(entry).base());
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
  if (other.slot_ != nullptr) follow(other, true);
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
  if (slot_ != nullptr || other.slot_ != nullptr) follow(other, true);
  return *this;
}

Tensor::~Tensor() { leave_slot(); }

// This variable has just been given `source`'s value.
void Tensor::follow(const Tensor& source, bool moved) {
  if (const std::shared_ptr<Slot> slot = Slot::inherited(source, *this)) return settle_in(slot);
  Slot* const theirs = source.slot_.get();
  const bool from_home = moved && theirs != nullptr && theirs->home_ == &source;
  // Within one module, a move rearranges parameters, as inserting into a vector of them does. It replaces none.
  const bool rearranges = from_home && slot_ != nullptr && slot_->owner_ == theirs->owner_;
  if (slot_ != nullptr && !rearranges && slot_->lives_in(this)) {
    slot_->moved_to_ = nullptr;
    return slot_->store(*this);
  }
  leave_slot();
  slot_ = source.slot_;
  if (from_home || (moved && theirs != nullptr && theirs->moved_to_ == &source)) theirs->moved_to_ = this;
  if (rearranges) theirs->vacate(&source);
}

void Tensor::settle_in(const std::shared_ptr<Slot>& slot) {
  leave_slot();
  slot_ = slot;
  slot_->home_ = this;
  slot_->before_ = slot_->value_;
}

void Tensor::leave_slot() {
  if (slot_ != nullptr) slot_->vacate(this);
}

}  // namespace tarn
