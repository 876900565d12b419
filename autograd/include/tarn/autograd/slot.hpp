// How a module follows the member in which a parameter lives, so that assigning to the member changes the parameter.
#pragma once

#include <tarn/autograd/tensor.hpp>

#include <atomic>
#include <span>

namespace tarn::detail {

/// A registered tensor. One Tensor variable is its home: what is assigned to that variable is stored here too. Other
/// copies remember the slot, but assigning to them leaves it alone.
///
/// The first home is what `Module::parameter` returns. When a home ends, the variable that it was moved to takes over.
/// If there is none, it was only a local: what was assigned to it is undone, and the copy that is used next moves in.
class Slot {
 public:
  /// It is told of each registered tensor that an op of its thread uses.
  class Observer {
   public:
    virtual void used(const Tensor& tensor, const std::shared_ptr<Slot>& slot) = 0;

   protected:
    ~Observer() = default;
  };

  /// `owner` only tells the slots of one module from those of another.
  Slot(const Tensor& value, std::string key, bool is_parameter, const void* owner)
      : name(std::move(key)), trained(is_parameter), owner_(owner) {
    value_.state_ = before_.state_ = value.state_;
  }

  /// This thread's, or null.
  static Observer*& observer();
  /// Tells it of an op's inputs.
  static void report_use(std::span<const Tensor> tensors);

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

  const std::string name;
  const bool trained;
  std::atomic<std::uint64_t> mark = 0;  ///< For the observer. An assignment clears it.

 private:
  friend class tarn::Tensor;
  void store(const Tensor& value);
  bool lives_in(const Tensor* variable);
  void vacate(const Tensor* variable);
  static std::shared_ptr<Slot> inherited(const Tensor& source, const Tensor& target);

  Tensor value_, before_;  // Now, and when it was registered or its module last moved.
  std::atomic<const Tensor*> home_ = nullptr, moved_to_ = nullptr;
  std::uintptr_t shift_ = 0;
  const void* owner_;
};

}  // namespace tarn::detail
