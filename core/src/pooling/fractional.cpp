// Fractional max pooling (Graham, arXiv 1412.6071), in which each plane has windows of its own.
#include <tarn/core/parallel.hpp>
#include <tarn/core/random.hpp>

#include <bit>

#include "../reference/reference.hpp"
#include "paths.hpp"

namespace tarn::core {
namespace {

// Writes where each window starts, for the sample u. The order of operations and their type are PyTorch's, and the
// library is built without fused multiply-add: any other rounding would move some windows by one.
template <class Real, class Int>
void pseudorandom_starts(const Axis& axis, Real u, Int* starts) {
  const auto last = static_cast<Int>(axis.input - axis.kernel);
  const auto steps = static_cast<Int>(axis.output - 1);
  if (steps > 0) {
    const Real alpha = static_cast<Real>(last) / static_cast<Real>(steps);
    const auto shift = static_cast<Int>(u * alpha);
    for (Int i = 0; i < steps; ++i) starts[i] = std::min(static_cast<Int>((static_cast<Real>(i) + u) * alpha) - shift, last);
  }
  starts[steps] = last;
}

// The same long and short steps in an order that u seeds, each order as likely as any other.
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

struct Draw {
  const Geometry& geometry;
  const Array& samples;
  Sequence sequence;
  bool overlap;

  // The first and last taps of a plane's windows along axis `a`.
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

// The kernel's tables for one plane, or for all the channels of one channels-last sample.
template <class T>
class RegionTables {
 public:
  using Cell = kernels::Cell<T>;

  RegionTables(const Draw& draw, Index channels) : draw_(draw) {
    const auto& axes = draw.geometry.axes;
    job_.channels = channels;
    job_.plane_pitch = {axes[1].input * axes[2].input, axes[2].input, 1};
    for (std::size_t a = 0; a < 3; ++a) {
      job_.size[a] = axes[a].output;
      tables_[a] = Buffer<Cell>(2 * axes[a].output * (channels + 1));
    }
  }

  const kernels::Regions<T>& fill(Index unit) {
    for (std::size_t a = 0; a < 3; ++a) {
      const Index count = job_.size[a];
      const Index channels = job_.channels;
      const auto pitch = static_cast<Cell>(job_.plane_pitch[a]);
      Cell* first = tables_[a].data();
      Cell* last = first + count * channels;
      Cell* own = last + count * channels;  // One channel's, before they are spread out.
      Cell reach = 0;
      for (Index c = 0; c < channels; ++c) {
        draw_.bounds(unit * channels + c, a, own, own + count);
        for (Index o = 0; o < count; ++o) {
          first[o * channels + c] = own[o] * pitch;
          last[o * channels + c] = own[count + o] * pitch;
          reach = std::max<Cell>(reach, own[count + o] - own[o]);
        }
      }
      job_.first[a] = first;
      job_.last[a] = last;
      job_.taps[a] = reach + 1;
    }
    return job_;
  }

 private:
  const Draw& draw_;
  kernels::Regions<T> job_{};
  std::array<Buffer<Cell>, 3> tables_;
};

template <class T>
void pool_regions(const Array& x, const Maxima& y, const Draw& draw, Index channels) {
  const Geometry& g = draw.geometry;
  const Index units = g.input[0] * g.input[1] / channels;
  // If there are few planes or samples, threads share their outermost axis.
  const std::size_t outer = g.axes[0].output > 1 ? 0 : 1;
  const Index length = g.axes[outer].output;
  const Index slab = g.output_pixels() / length * channels;
  T* out = y.values.mutable_data<T>();
  const kernels::WinnerSink<T> sink = sink_of<T>(y.winners);
  parallel_for(units * length, 16 * slab, [&](Index begin, Index end) {
    RegionTables<T> tables(draw, channels);
    for (Index at = begin; at < end;) {
      kernels::Regions<T> job = tables.fill(at / length);
      job.size[outer] = std::min(length - at % length, end - at);
      job.first[outer] += at % length * channels;
      job.last[outer] += at % length * channels;
      job.x = x.data<T>() + at / length * g.input_pixels() * channels;
      job.y = out + at * slab;
      job.winners = {sink.narrow ? sink.narrow + at * slab : nullptr, sink.wide ? sink.wide + at * slab : nullptr};
      kernels::table<T>().pool_regions(job);
      at += job.size[outer];
    }
  });
}

}  // namespace

Maxima fractional_max_pool(const Array& input, const Geometry& geometry, const Array& samples, Sequence sequence,
                           bool overlap, Winners winners) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Index channels = layout == Layout::planar ? 1 : geometry.input[1];
  const bool fast = has_kernels(x.dtype(), geometry.input_pixels() * channels);
  Maxima y = make_maxima(geometry, x.dtype(), layout, winners, fast);
  if (x.numel() == 0) return y;
  const Draw draw{geometry, samples, sequence, overlap};
  if (fast) {
    dispatch_floating(x.dtype(), [&]<class T>() { pool_regions<T>(x, y, draw, channels); });
  } else {
    reference::max_pool(x, y, geometry, layout, nullptr, [&](Index plane, std::size_t a) { return draw.windows(plane, a); });
  }
  return y;
}

}  // namespace tarn::core
