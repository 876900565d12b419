#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// An array's values as they are now. It shares their memory, and takes a copy just before someone changes that.
class Snapshot {
 public:
  explicit Snapshot(const Array& values);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  const Array& values() const { return values_; }

 private:
  friend Storage;
  Array values_;
};

}  // namespace tarn::core
