#pragma once

#include <utility>

namespace tarn::core {

/// Calls a function when it goes out of scope.
template <class F>
class Finally {
 public:
  explicit Finally(F f) : f_(std::move(f)) {}
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;
  ~Finally() { f_(); }

 private:
  F f_;
};

}  // namespace tarn::core
