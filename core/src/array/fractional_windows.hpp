// Where the windows of fractional pooling lie.
#pragma once

#include <tarn/core/pooling.hpp>
#include <tarn/core/random.hpp>

#include <bit>

namespace tarn::core {

/// Writes where each window starts, for the sample u. The order of operations and their type are PyTorch's, and the
/// library is built without fused multiply-add: any other rounding would move some windows by one.
template <class Real, class Int>
void pseudorandom_starts(const Axis& axis, Real u, Int* starts) {
  const auto last = static_cast<Int>(axis.input - axis.kernel);
  const auto steps = static_cast<Int>(axis.output - 1);
  if (steps > 0) {
    const Real alpha = static_cast<Real>(last) / static_cast<Real>(steps);
    const auto shift = static_cast<Int>(u * alpha);
    for (Int i = 0; i < steps; ++i)
      starts[i] = std::min(static_cast<Int>((static_cast<Real>(i) + u) * alpha) - shift, last);
  }
  starts[steps] = last;
}

/// The same long and short steps in an order that u seeds, each order as likely as any other.
template <class Int>
void random_starts(const Axis& axis, double u, Int* starts) {
  const Index steps = axis.output - 1;
  const Index last = axis.input - axis.kernel;
  RandomState stream{std::bit_cast<std::uint64_t>(u)};
  Index start = 0;
  for (Index i = 0, longer = steps > 0 ? last % steps : 0; i < steps; ++i) {
    starts[i] = static_cast<Int>(start);
    const Index extra = stream.below(steps - i) < longer ? 1 : 0;
    start += last / steps + extra;
    longer -= extra;
  }
  starts[steps] = static_cast<Int>(last);
}

/// The windows of all planes, from their samples.
struct FractionalWindows {
  const Geometry& geometry;
  const Array& samples;
  Sequence sequence;
  bool overlap;

  /// The first and last taps of a plane's windows along axis `a`.
  template <class Int>
  void bounds(Index plane, std::size_t a, Int* first, Int* last) const {
    const Axis& axis = geometry.axes[a];
    const Index columns = samples.shape()[2];
    const Index row = samples.shape()[1] == 1 ? plane / geometry.input[1] : plane;
    dispatch_floating(samples.dtype(), [&]<class Real>() {
      const Real u = axis.output > 1 ? samples.data<Real>()[(row + 1) * columns + static_cast<Index>(a) - 3] : 0;
      sequence == Sequence::random ? random_starts(axis, u, first) : pseudorandom_starts(axis, u, first);
    });
    for (Index o = 0; o < axis.output; ++o) last[o] = first[o] + static_cast<Int>(axis.kernel - 1);
    for (Index o = 0; !overlap && o + 1 < axis.output; ++o) last[o] = std::max<Int>(first[o + 1] - 1, first[o]);
  }

  /// The same as a list.
  std::vector<Window> windows(Index plane, std::size_t a) const {
    const Index count = geometry.axes[a].output;
    const Buffer<Index> first(count);
    const Buffer<Index> last(count);
    bounds(plane, a, first.data(), last.data());
    std::vector<Window> result;
    for (Index o = 0; o < count; ++o) result.push_back({first[o], last[o] - first[o] + 1});
    return result;
  }
};

}  // namespace tarn::core
