// A trace lists the ops that a function runs. Whatever else the function does with tensors is reported here, since a
// replay of the list would leave it out.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace tarn::core {

struct Storage;

/// A thread's watcher is in its Modes. It is not there while an op computes.
class Watcher {
 public:
  /// Someone has asked for the address of this memory.
  virtual void touched(const Storage& storage, bool writes) = 0;
  /// Something happened that cannot be replayed.
  virtual void refuse(std::string_view reason) = 0;

  std::uint64_t number = 0;  ///< Unique, and not 0. Memory that is allocated under its eyes bears it.

 protected:
  ~Watcher() = default;
};

/// How many there are in the process, so that arrays need not look for one.
extern std::atomic<int> watchers;

/// These two tell this thread's watcher, if it has one. A reason reads like "forward calls backward".
void report_touch(const Storage& storage, bool writes);
void refuse_trace(std::string_view reason);

}  // namespace tarn::core
