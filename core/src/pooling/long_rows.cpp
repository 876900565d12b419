// Planar pooling over windows with long rows, such as global pooling.
#include <tarn/core/parallel.hpp>

#include "paths.hpp"

namespace tarn::core {
namespace {

// The rows of a window that is as wide as its plane follow one another, and count as one.
bool rows_join(const Geometry& g, std::size_t inner) {
  return g.axes[inner].output == 1 && g.axes[inner].window(0).count == g.axes[inner].input && g.axes[inner - 1].dilation == 1;
}

struct Span {
  Index start;
  kernels::Triple count, output;
};

Span span_of(const Geometry& g, Index o) {
  Span span{};
  Index pitch = 1;
  for (std::size_t a = 3; a-- > 0; o /= g.axes[a].output, pitch *= g.axes[a].input) {
    span.output[a] = o % g.axes[a].output;
    const Window window = g.axes[a].window(span.output[a]);
    span.start += window.first * pitch;
    span.count[a] = window.count;
  }
  for (std::size_t a = 2; a > 0 && rows_join(g, a); --a) span.count[2] *= std::exchange(span.count[a - 1], 1);
  return span;
}

// Calls prepare(span) for each window, which gives a function to call with each plane's box and output position.
template <class T, class Prepare>
void for_each_box(const Array& x, const Geometry& g, Prepare prepare) {
  const Index planes = g.input[0] * g.input[1];
  const Index inputs = g.input_pixels();
  const Index outputs = g.output_pixels();
  const Index row_pitch = g.axes[2].input * g.axes[1].dilation;
  const Index slice_pitch = g.axes[2].input * g.axes[1].input * g.axes[0].dilation;
  const T* in = x.data<T>();
  parallel_for(planes * outputs, inputs / outputs, [&](Index begin, Index end) {
    // Each window is worked out once, and then serves all planes, which are read in order.
    std::vector<decltype(prepare(Span{}))> known;
    const Index distinct = std::min(outputs, end - begin);
    for (Index i = 0; i < distinct; ++i) known.push_back(prepare(span_of(g, (begin + i) % outputs)));
    auto next = known.begin();
    for (Index at = begin, plane = begin / outputs, o = begin % outputs; at < end; ++at) {
      (*next)(kernels::Box<T>{in + plane * inputs, {}, slice_pitch, row_pitch}, at);
      if (++next == known.end()) next = known.begin();
      if (++o == outputs) o = 0, ++plane;
    }
  });
}

template <class T>
kernels::Box<T> within(kernels::Box<T> plane, const Span& span) {
  plane.data += span.start;
  plane.count = span.count;
  return plane;
}

}  // namespace

bool has_long_rows(const Geometry& geometry, Layout layout) {
  static const int lr = getenv("LR") ? atoi(getenv("LR")) : 32;
  if (layout != Layout::planar || geometry.axes[2].dilation > 1) return false;
  return span_of(geometry, geometry.axes[2].output / 2).count[2] >= lr;
}

void max_pool_long_rows(const Array& x, const Maxima& y, const Geometry& geometry) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    const auto box_max = kernels::table<T>().box_max;
    T* out = y.values.mutable_data<T>();
    const kernels::WinnerSink<T> sink = sink_of<T>(y.winners);
    for_each_box<T>(x, geometry, [&](const Span& span) {
      return [&, span](const kernels::Box<T>& plane, Index at) {
        Index winner = 0;
        out[at] = box_max(within(plane, span), y.winners.defined() ? &winner : nullptr);
        if (sink.narrow != nullptr) sink.narrow[at] = static_cast<kernels::Cell<T>>(span.start + winner);
        if (sink.wide != nullptr) sink.wide[at] = span.start + winner;
      };
    });
  });
}

void avg_pool_long_rows(const Array& x, const Array& y, const Geometry& geometry, const Divisor& divisor) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    const auto box_sum = kernels::table<T>().box_sum;
    T* out = y.mutable_data<T>();
    for_each_box<T>(x, geometry, [&](const Span& span) {
      T count = 1;
      for (std::size_t a = 0; a < 3; ++a) count *= static_cast<T>(divisor.along(geometry, a, span.output[a]));
      return [&, span, count](const kernels::Box<T>& plane, Index at) { out[at] = box_sum(within(plane, span)) / count; };
    });
  });
}

}  // namespace tarn::core
