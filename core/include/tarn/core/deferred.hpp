// A compiled model puts its ops off, to run them together. Whoever would notice that makes them run at once.
#pragma once

#include <cstdint>

namespace tarn::core {

struct Storage;

/// Ops that have been put off. The thread that adds to them has them in its Modes, but any thread may finish them.
class Deferred {
 public:
  /// As a count of waiting writes, it marks the memory of an outline. To reach for that is an error.
  static constexpr long never = 1L << 30;

  /// Runs those that wait to use this memory.
  static void finish_using(const Storage& storage);
  /// Runs those with this number, if they still exist. The reason reads like "forward reads a value".
  static void finish_numbered(std::uint64_t number, const char* reason);
  /// The number of the latest in the process. Numbers count from 1.
  static std::uint64_t latest();

  const std::uint64_t number;

 protected:
  Deferred();
  ~Deferred() = default;

  /// Between these two calls, other threads can find it.
  void enlist();
  void delist();

 private:
  virtual void finish(const char* reason) = 0;
  virtual void finish_if_using(const Storage& storage) = 0;
};

}  // namespace tarn::core
