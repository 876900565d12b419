// Max, average and LP pooling: which path each takes, and its steps on one tile.
#include <cmath>

#include "../reference/reference.hpp"
#include "paths.hpp"
#include "tile_worker.hpp"

namespace tarn::core {
namespace {

using kernels::PowerStep;
using kernels::TileOp;

// Replaces what a slot of scratch space holds with one step of LP pooling. Returns whether that left a NaN.
template <class T>
bool apply(PowerStep step, const Power& power, TileWorker<T>& worker, Side side, std::size_t slot, const T* other = nullptr) {
  T* values = worker.scratch(side, slot).data;
  return kernels::table<T>().power_step(step, power, values, other, values, worker.scratch_size(side));
}

// With `power`, which is infinite, this pools |x| or -|x|.
template <class T>
void max_tiles(const Array& x, const Maxima& y, const Geometry& geometry, Layout layout, const Power* power) {
  T* out = y.values.mutable_data<T>();
  const kernels::WinnerSink<T> winners = sink_of<T>(y.winners);
  TileWorker<T>::run(geometry, Pass::forward, layout, {}, power != nullptr, [&](TileWorker<T>& worker) {
    kernels::Tile<T> tile = worker.tile(worker.read(Side::source, x.data<T>(), 0), worker.room_for(out, 1));
    if (power != nullptr) apply(PowerStep::term, *power, worker, Side::source, 0);
    if (y.winners.defined()) tile.winners = worker.room_for(winners, 2);
    kernels::table<T>().pool_tile(y.winners.defined() ? TileOp::max_with_index : TileOp::max, tile);
    if (power != nullptr) apply(PowerStep::root, *power, worker, Side::target, 1);
    worker.write(tile.target, out);
    if (y.winners.defined()) worker.write(tile.winners, winners);
  });
}

Maxima pool_maxima(const Array& input, const Geometry& geometry, Winners winners, const Power* power) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const bool fast = has_kernels(x.dtype(), winners == Winners::none ? 0 : geometry.input_pixels());
  Maxima y = make_maxima(geometry, x.dtype(), layout, winners, fast);
  if (x.numel() == 0) return y;
  if (!fast) {
    reference::max_pool(x, y, geometry, layout, power);
  } else if (power == nullptr && has_long_rows(geometry, layout)) {
    max_pool_long_rows(x, y, geometry);
  } else {
    dispatch_floating(x.dtype(), [&]<class T>() { max_tiles<T>(x, y, geometry, layout, power); });
  }
  return y;
}

// The sum of a source that has been read into slot 0, if it is staged. Backward, divisors belong to the source.
template <class T>
void sum_tile(TileWorker<T>& worker, const kernels::Grid<const T>& source, const kernels::Grid<T>& target) {
  kernels::table<T>().pool_tile(TileOp::sum, worker.tile(worker.has_even_divisors() ? source : worker.divided(source, 3), target));
}

void sum_tiles(const Array& source, const Array& target, const Geometry& geometry, Pass pass, Layout layout, const Divisor& divisor) {
  dispatch_floating(source.dtype(), [&]<class T>() {
    T* out = target.mutable_data<T>();
    TileWorker<T>::run(geometry, pass, layout, divisor, false, [&](TileWorker<T>& worker) {
      const kernels::Grid<T> room = worker.room_for(out, 1);
      sum_tile(worker, worker.read(Side::source, source.data<T>(), 0), room);
      worker.write(room, out);
    });
  });
}

}  // namespace

double Divisor::along(const Geometry& geometry, std::size_t a, Index o) const {
  const Axis& axis = geometry.axes[a];
  switch (kind) {
    case Kind::fixed: return a == 2 ? value : 1;
    case Kind::real_taps: return static_cast<double>(axis.window(o).count);
    case Kind::padded_taps: return static_cast<double>(axis.padded_count(o));
    default: return static_cast<double>(axis.padded_count(o)) / static_cast<double>(axis.kernel);
  }
}

bool Power::keeps_sign() const { return !absolute && std::isfinite(p) && std::abs(std::fmod(p, 2)) == 1; }

bool has_kernels(DType dtype, Index positions) {
  return kernels::table<float>().vectorised() && (dtype == float64 || (dtype == float32 && positions < Index{1} << 30));
}

Maxima make_maxima(const Geometry& geometry, DType dtype, Layout layout, Winners winners, bool narrow) {
  Maxima y{Array::empty(geometry.output, dtype, layout), {}};
  if (winners != Winners::none) {
    y.winners = Array::empty(geometry.output, narrow && winners == Winners::for_backward ? dtype : int64, layout);
  }
  return y;
}

Maxima max_pool(const Array& x, const Geometry& geometry, Winners winners) {
  return pool_maxima(x, geometry, winners, nullptr);
}

Array max_pool_backward(const Array& grad, const Array& winners, const Geometry& geometry, Layout layout) {
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  if (dx.numel() == 0) return dx;
  const Array grads = grad.in_layout(layout);
  // Comparing each winner with each of its window's taps beats one store for each, if windows are small and lanes are
  // there for free. The choice must not depend on the thread count, as sums would then be in another order.
  static const int rt = getenv("RT") ? atoi(getenv("RT")) : 9;
  const Index taps = std::max(geometry.axes[0].kernel * geometry.axes[1].kernel * geometry.axes[2].kernel, geometry.input_pixels() / geometry.output_pixels());
  const bool by_tiles = winners.dtype() != int64 && geometry.axes[2].kind != WindowKind::fractional &&
                        layout == Layout::channels_last && taps <= rt && has_kernels(grad.dtype(), 0);
  if (!by_tiles) {
    scatter_add(grads, winners, dx, layout);
    return dx;
  }
  dispatch_floating(grad.dtype(), [&]<class T>() {
    T* out = dx.mutable_data<T>();
    TileWorker<T>::run(geometry, Pass::backward, layout, {}, false, [&](TileWorker<T>& worker) {
      kernels::Tile<T> tile = worker.tile(worker.read(Side::source, grads.data<T>(), 0), worker.room_for(out, 1));
      tile.routes = reinterpret_cast<const kernels::Cell<T>*>(worker.read(Side::source, winners.data<T>(), 2).data);
      kernels::table<T>().pool_tile(TileOp::route, tile);
      worker.write(tile.target, out);
    });
  });
  return dx;
}

Array avg_pool(const Array& input, const Geometry& geometry, const Divisor& divisor) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  Array y = Array::empty(geometry.output, x.dtype(), layout);
  if (y.numel() == 0) return y;
  if (!has_kernels(x.dtype(), 0)) {
    reference::avg_pool(x, y, geometry, layout, divisor);
  } else if (has_long_rows(geometry, layout)) {
    avg_pool_long_rows(x, y, geometry, divisor);
  } else {
    sum_tiles(x, y, geometry, Pass::forward, layout, divisor);
  }
  return y;
}

Array avg_pool_backward(const Array& grad, const Geometry& geometry, const Divisor& divisor, Layout layout) {
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  if (dx.numel() == 0) return dx;
  if (has_kernels(grad.dtype(), 0)) {
    sum_tiles(grad.in_layout(layout), dx, geometry, Pass::backward, layout, divisor);
  } else {
    reference::avg_pool_backward(grad.in_layout(layout), dx, geometry, layout, divisor);
  }
  return dx;
}

Maxima lp_pool(const Array& input, const Geometry& geometry, const Divisor& divisor, const Power& power, Winners winners) {
  if (std::isinf(power.p)) return pool_maxima(input, geometry, winners == Winners::none ? winners : Winners::for_backward, &power);
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Array y = Array::empty(geometry.output, x.dtype(), layout);
  const bool fast = y.numel() > 0 && has_kernels(x.dtype(), 0);
  std::atomic<bool> unfinished = !fast;
  const auto tiles = [&]<class T>() {
    T* out = y.mutable_data<T>();
    TileWorker<T>::run(geometry, Pass::forward, layout, divisor, true, [&](TileWorker<T>& worker) {
      const kernels::Grid<const T> terms = worker.read(Side::source, x.data<T>(), 0);
      if (power.p != 1 || power.absolute) apply(PowerStep::term, power, worker, Side::source, 0);
      const kernels::Grid<T> room = worker.room_for(out, 1);
      sum_tile(worker, terms, room);
      if (apply(PowerStep::root, power, worker, Side::target, 1)) unfinished = true;
      worker.write(room, out);
    });
  };
  if (fast) dispatch_floating(x.dtype(), tiles);
  if (unfinished) reference::lp_pool(x, y, geometry, layout, divisor, power, fast);
  return {y, {}};
}

Array lp_pool_backward(const Array& grad, const Array& input, const Maxima& y, const Geometry& geometry,
                       const Divisor& divisor, const Power& power) {
  const Layout layout = input.nearest_layout();
  if (std::isinf(power.p)) {
    Array dx = max_pool_backward(grad, y.winners, geometry, layout);
    binary_in_place(Binary::mul, dx, unary(Unary::sign, input));
    return dx;
  }
  const Array x = input.in_layout(layout);
  const Array grads = grad.in_layout(layout);
  Array dx = Array::empty(geometry.input, x.dtype(), layout);
  const bool fast = dx.numel() > 0 && has_kernels(x.dtype(), 0);
  std::atomic<bool> unfinished = !fast;
  // dx = x^(p - 1) * (the sum of grad * y^(1 - p) over the windows that hold x).
  const auto tiles = [&]<class T>() {
    T* out = dx.mutable_data<T>();
    TileWorker<T>::run(geometry, Pass::backward, layout, divisor, true, [&](TileWorker<T>& worker) {
      const kernels::Grid<const T> outer = worker.read(Side::source, grads.data<T>(), 0);
      apply(PowerStep::outer_grad, power, worker, Side::source, 0, worker.read(Side::source, y.values.data<T>(), 2).data);
      const kernels::Grid<T> room = worker.room_for(out, 1);
      sum_tile(worker, outer, room);
      if (apply(PowerStep::inner_grad, power, worker, Side::target, 1, worker.read(Side::target, x.data<T>(), 2).data)) unfinished = true;
      worker.write(room, out);
    });
  };
  if (fast) dispatch_floating(x.dtype(), tiles);
  if (unfinished) reference::lp_pool_backward(grads, x, y.values, dx, geometry, layout, divisor, power, fast);
  return dx;
}

}  // namespace tarn::core
