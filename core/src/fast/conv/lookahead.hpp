#pragma once

#include <tarn/core/compiler.hpp>
#include <tarn/core/shape.hpp>

namespace tarn::core::fast {

/// Brings memory into the second-level cache a little at a time, between steps that do not wait for memory.
class Lookahead {
 public:
  /// The elements need not all lie in the array.
  template <class T>
  Lookahead(const T* array, Index first, Index count, Index steps)
      : next_(reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(first) * sizeof(T)),
        lines_(ceil_div(count * Index{sizeof(T)}, steps * line_bytes)) {}

  void step() {
    for (Index i = 0; i < lines_; ++i, next_ += line_bytes)
      TARN_PREFETCH(reinterpret_cast<const void*>(next_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  static constexpr Index line_bytes = 64;
  std::uintptr_t next_;
  Index lines_;
};

}  // namespace tarn::core::fast
