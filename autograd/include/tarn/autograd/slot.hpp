// `Module::parameter` keeps a tensor in a slot, which remembers the variable that is its member: the one that
// `parameter` returned, or the one that this was moved to. Assigning to the member stores the new tensor in the slot
// too, but assigning to a copy of the member does not. A copy of a module has slots of its own, which its members take
// as they are copied; nn/src/module_copies.cpp has that side.
#pragma once

#include <tarn/autograd/tensor.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

namespace tarn::detail {

/// A parameter or a buffer of a module.
class Slot {
 public:
  /// `module` is only compared, to tell the slots of one module from those of another.
  Slot(std::string key, bool trained, const Tensor& value, const void* module);

  /// What the member holds.
  const Tensor& value() const { return value_; }
  /// The member of a new slot.
  static Tensor first_member(const std::shared_ptr<Slot>& slot);

  /// A slot for a copy of the module. C++ copies the members next, and this thread's copy of this slot's member takes
  /// the new slot.
  std::shared_ptr<Slot> copy_for(const void* module);
  /// Says that the module has moved.
  void move_to(const void* module);
  /// Says that a module ends or is assigned to. If the slot is still that one's, no variable is its member any more.
  void release(const void* module);
  /// Says that a module which was moved from is assigned to, so that its members must not become this slot's again.
  void forget_moved_from();

  const std::string name;
  const bool is_parameter;

 private:
  friend class tarn::Tensor;
  static void follow(Tensor& target, const Tensor& source, Tensor* moved);
  bool claim(const Tensor& variable);       // Whether it is the member. If there is none, it becomes that.
  bool was_member(const Tensor& variable);  // Whether it was, until it was moved from.
  void store(const Tensor& member, const Tensor& value);
  void hand_on(const Tensor& successor);                     // The member has been moved to another variable.
  void replace(const Tensor& old, const Tensor& successor);  // The same, but `old` goes to another slot.
  void forget(const Tensor& variable);                       // It ends.
  std::shared_ptr<Slot> take_copy();                         // That of `copy_for`, once.

  const void* module_;
  Tensor value_;
  std::weak_ptr<Tensor::State> first_value_;  // What `parameter` was given.
  std::atomic<const Tensor*> member_ = nullptr;
  // Earlier members that were moved from and still exist, oldest first. One that is assigned to is the member again,
  // which is what std::swap and std::exchange need.
  std::vector<const Tensor*> moved_from_;
  std::map<std::thread::id, std::weak_ptr<Slot>> copies_;  // Those that wait for their members.
  std::atomic<bool> has_copies_ = false;
  std::mutex mutex_;  // Threads may copy one module, or end one that was moved to another thread.
};

}  // namespace tarn::detail
