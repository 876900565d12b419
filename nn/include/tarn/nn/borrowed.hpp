#pragma once

#include <tarn/core/error.hpp>

#include <memory>

namespace tarn::detail {

/// A pointer to a module or an optimiser that belongs to someone else. It throws once that has ended.
template <class T>
class Borrowed {
 public:
  /// `complaint` is the error's message.
  Borrowed(T& object, const char* complaint) : object_(&object), lifetime_(object.lifetime()), complaint_(complaint) {}

  T& operator*() const {
    check(!lifetime_.expired(), complaint_);
    return *object_;
  }
  T* operator->() const { return &**this; }

 private:
  T* object_;
  std::weak_ptr<const void> lifetime_;
  const char* complaint_;
};

}  // namespace tarn::detail
