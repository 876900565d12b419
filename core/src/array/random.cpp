#include <tarn/core/parallel.hpp>
#include <tarn/core/random.hpp>

#include <cmath>
#include <limits>
#include <mutex>
#include <numbers>
#include <numeric>

namespace tarn {
namespace {

std::mutex stream_mutex;
RandomState process_stream;
thread_local RandomState* current_stream = &process_stream;

// As many bits as T holds, so that rounding never gives 1.
template <class T>
T unit(RandomState& stream) {
  constexpr int digits = std::numeric_limits<T>::digits;
  return static_cast<T>(static_cast<Index>(stream.next() >> (64 - digits))) / static_cast<T>(Index{1} << digits);
}

// `draw<T>(stream)` takes `draws` numbers for each element.
template <class Draw>
Array sample(std::string_view op, const Shape& shape, DType dtype, Index draws, Draw draw) {
  core::check_floating(op, dtype);
  shape.numel(op);
  Array result = Array::empty(shape, dtype);
  const RandomState start = core::reserve_random(result.numel() * draws);
  core::dispatch_floating(dtype, [&]<class T>() {
    T* out = result.mutable_data<T>();
    core::parallel_for(result.numel(), 8 * draws, [&](Index begin, Index end) {
      RandomState stream{start.seed, start.position + static_cast<std::uint64_t>(begin * draws)};
      for (Index i = begin; i < end; ++i) out[i] = draw.template operator()<T>(stream);
    });
  });
  return result;
}

}  // namespace

void manual_seed(std::uint64_t seed) { set_random_state({seed, 0}); }

RandomState random_state() { return core::reserve_random(0); }

void set_random_state(const RandomState& state) {
  const std::lock_guard lock(stream_mutex);
  *current_stream = state;
}

RandomScope::RandomScope(const RandomState& start) : stream_(start), outer_(std::exchange(current_stream, &stream_)) {}

RandomScope::~RandomScope() { current_stream = outer_; }

RandomState core::reserve_random(Index count) {
  const std::lock_guard lock(stream_mutex);
  const RandomState start = *current_stream;
  current_stream->position += static_cast<std::uint64_t>(count);
  return start;
}

Array core::uniform(const Shape& shape, DType dtype) {
  return sample("rand", shape, dtype, 1, []<class T>(RandomState& stream) { return unit<T>(stream); });
}

Array core::normal(const Shape& shape, DType dtype) {
  return sample("randn", shape, dtype, 2, []<class T>(RandomState& stream) {  // Box and Muller's transform.
    const double radius = std::sqrt(-2 * std::log(1 - unit<double>(stream)));
    return static_cast<T>(radius * std::cos(2 * std::numbers::pi * unit<double>(stream)));
  });
}

Array core::permutation(Index count, RandomState stream) {
  Array result = Array::empty({count}, int64);
  auto* order = result.mutable_data<Index>();
  std::iota(order, order + count, Index{0});
  for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[stream.below(i + 1)]);
  return result;
}

}  // namespace tarn
