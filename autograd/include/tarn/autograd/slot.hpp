// How a module follows the member in which a parameter lives, so that assigning to the member changes the parameter.
#pragma once

#include <tarn/autograd/tensor.hpp>

#include <atomic>

namespace tarn::detail {

/// A registered tensor. One Tensor variable is its home: what is assigned to that variable is stored here too. Other
/// copies remember the slot, but assigning to them leaves it alone.
///
/// The first home is what `Module::parameter` returns. When a home ends, the variable that it was moved to takes over.
/// If there is none, it was only a local: what was assigned to it is undone, and the copy that is used next moves in.
class Slot {
 public:
  /// `owner` only tells the slots of one module from those of another.
  Slot(const Tensor& value, const void* owner) : owner_(owner) {
    store(value);
    before_ = value_;
  }

  /// What the home holds.
  const Tensor& value() const { return value_; }
  /// The first home of a new slot.
  static Tensor home_of(const std::shared_ptr<Slot>& slot) { return Tensor(slot); }

  /// For copying a module, whose members are copied right after its slots: a new slot, whose home will be the next
  /// copy that this thread makes of the original's home.
  static std::shared_ptr<Slot> duplicate(const std::shared_ptr<Slot>& original, const void* owner);
  /// For moving a module: a home that is moved just as far is one of its members, and the new place is then the home.
  void expect_move(const void* from, const void* to);
  /// Stops waiting for the copies of `duplicate`, which do not come if a module keeps its tensors behind a pointer.
  static void stop_waiting();

 private:
  friend class tarn::Tensor;
  void store(const Tensor& value) { value_.state_ = value.state_; }
  bool lives_in(const Tensor* variable);
  void vacate(const Tensor* variable);
  static std::shared_ptr<Slot> inherited(const Tensor& source, const Tensor& target);

  Tensor value_, before_;  // Now, and when it was registered or its module last moved.
  std::atomic<const Tensor*> home_ = nullptr, moved_to_ = nullptr;
  std::uintptr_t shift_ = 0;
  const void* owner_;
};

}  // namespace tarn::detail
