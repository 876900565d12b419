#pragma once

#include <tarn/core/array.hpp>

namespace tarn {

/// A position in a stream of random numbers. Number i of a stream depends only on the seed and on i (SplitMix64), so
/// the stream is the same on any platform and thread count, and saving it takes two integers.
struct RandomState {
  std::uint64_t seed = 0;
  std::uint64_t position = 0;

  /// The next 64 random bits.
  std::uint64_t next() { return mix(mix(seed) + ++position * 0x9E3779B97F4A7C15U); }
  /// The next number in [0, bound), for bound > 0.
  Index below(Index bound) { return static_cast<Index>(next() % static_cast<std::uint64_t>(bound)); }

 private:
  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31U);
  }
};

/// Restarts the stream that all random ops and initialisers draw from. It is the process's, which starts with seed 0,
/// unless this thread is in a RandomScope.
void manual_seed(std::uint64_t seed);
/// The position of that stream, to be saved.
RandomState random_state();
/// Moves that stream to a saved position.
void set_random_state(const RandomState& state);

/// While one exists, this thread draws from a stream of its own, so that other threads cannot change what it gets.
class RandomScope {
 public:
  /// `RandomScope scope({.seed = 7})` gives what `manual_seed(7)` would.
  [[nodiscard]] explicit RandomScope(const RandomState& start);
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;
  ~RandomScope();

 private:
  RandomState stream_;
  RandomState* outer_;
};

namespace core {

/// Takes `count` numbers from the stream, and returns the position of the first.
RandomState reserve_random(Index count);

/// Random numbers that have their place in the stream, and can be computed at any time.
struct Draw {
  /// Uniform in [0, 1), or normal with mean 0 and variance 1.
  static Draw reserve(bool is_normal, const Shape& shape, DType dtype);

  Array values() const;
  /// How far it moves the stream.
  Index length() const;
  const char* name() const { return is_normal ? "randn" : "rand"; }

  bool is_normal;
  Shape shape;
  DType dtype;
  RandomState start;
};

/// 0 to count - 1 in random order, as int64.
Array permutation(Index count, RandomState stream);

}  // namespace core
}  // namespace tarn
