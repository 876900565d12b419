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
template <class Draw>
Array sample(const Shape& shape, DType dtype, RandomState start, Index draws, Draw draw) {
  Array result = Array::empty(shape, dtype);
  core::dispatch_floating(dtype, [&]<class T>() {
    core::parallel_for(result.numel(), 8, [&, out = result.mutable_data<T>()](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        out[i] = draw.template operator()<T>({start.seed, start.position + static_cast<std::uint64_t>(i * draws)});
    });
  });
  return result;
}

RandomState reserve_for(std::string_view op, const Shape& shape, DType dtype, Index draws) {
  core::check_floating(op, dtype);
  return core::reserve_random(Shape{shape.numel(op), draws}.numel(op));
}

}  // namespace

void manual_seed(std::uint64_t seed) { set_random_state({seed, 0}); }

RandomState random_state() { return core::reserve_random(0); }

void set_random_state(const RandomState& state) {
  core::refuse_trace("forward sets the random stream");
  const std::lock_guard lock(stream_mutex);
  *current_stream = state;
}

RandomScope::RandomScope(const RandomState& start) : stream_(start), outer_(std::exchange(current_stream, &stream_)) {
  core::refuse_trace("forward sets the random stream");
}

RandomScope::~RandomScope() { current_stream = outer_; }

RandomState core::reserve_random(Index count) {
  refuse_trace("forward draws random numbers other than by rand, randn, dropout or fractional pooling");
  const std::lock_guard lock(stream_mutex);
  const RandomState start = *current_stream;
  current_stream->position += static_cast<std::uint64_t>(count);
  return start;
}

Array core::uniform(const Shape& shape, DType dtype) {
  return sample(shape, dtype, reserve_for("rand", shape, dtype, 1), 1,
                []<class T>(RandomState at) { return unit<T>(at); });
}

Array core::normal(const Shape& shape, DType dtype) {
  RandomState start = reserve_for("randn", shape, dtype, 2);
  const Array odds =
      sample(shape, dtype, start, 2, []<class T>(RandomState at) { return static_cast<T>(1 - unit<double>(at)); });
  ++start.position;
  const Array turns =
      sample(shape, dtype, start, 2, []<class T>(RandomState at) { return static_cast<T>(unit<double>(at) - 0.5); });
  return binary(Binary::box_muller, odds, turns);
}

Array core::permutation(Index count, RandomState stream) {
  Array result = Array::empty({count}, int64);
  auto* order = result.mutable_data<Index>();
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
