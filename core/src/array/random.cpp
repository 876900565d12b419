#include <tarn/core/elementwise.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/random.hpp>

#include <limits>
#include <mutex>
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

// Element i is draw<T>(the stream at `start`, and `draws` * i numbers on).
template <class Function>
Array sample(const Shape& shape, DType dtype, RandomState start, Index draws, Function draw) {
  Array result = Array::empty(shape, dtype);
  core::dispatch_floating(dtype, [&]<class T>() {
    core::parallel_for(result.numel(), 8, [&, out = result.writable<T>()](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        out[i] = draw.template operator()<T>({start.seed, start.position + static_cast<std::uint64_t>(i * draws)});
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

Index core::Draw::length() const { return Shape{shape.numel(name()), is_normal ? 2 : 1}.numel(name()); }

core::Draw core::Draw::reserve(bool is_normal, const Shape& shape, DType dtype) {
  Draw draw{is_normal, shape, dtype, {}};
  check_floating(draw.name(), dtype);
  draw.start = reserve_random(draw.length());
  return draw;
}

Array core::Draw::values() const {
  if (!is_normal) return sample(shape, dtype, start, 1, []<class T>(RandomState at) { return unit<T>(at); });
  const Array odds =
      sample(shape, dtype, start, 2, []<class T>(RandomState at) { return static_cast<T>(1 - unit<double>(at)); });
  const RandomState second{start.seed, start.position + 1};
  const Array turns =
      sample(shape, dtype, second, 2, []<class T>(RandomState at) { return static_cast<T>(unit<double>(at) - 0.5); });
  return binary(Binary::box_muller, odds, turns);
}

Array core::permutation(Index count, RandomState stream) {
  Array result = Array::empty({count}, int64);
  auto* order = result.writable<Index>();
  std::iota(order, order + count, Index{0});
  // Fisher and Yates's shuffle. Its draws are the slow part, and can be made side by side.
  const Buffer<Index> partners(count);
  parallel_for(count, 16, [&](Index begin, Index end) {
    RandomState at{stream.seed, stream.position + static_cast<std::uint64_t>(begin)};
    for (Index i = begin; i < end; ++i) partners[i] = at.below(count - i);
  });
  for (Index i = 0; i < count; ++i) std::swap(order[count - 1 - i], order[partners[i]]);
  return result;
}

}  // namespace tarn
