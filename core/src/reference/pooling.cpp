#include <tarn/core/parallel.hpp>

#include <cmath>

#include "reference/planes.hpp"
#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {

using Point = std::array<Index, 3>;
using Box = std::array<Window, 3>;

Point input_size(const Geometry& g) { return {g.axes[0].input, g.axes[1].input, g.axes[2].input}; }
Point output_size(const Geometry& g) { return {g.axes[0].output, g.axes[1].output, g.axes[2].output}; }

// Calls body(point, its row-major position in `size`) for each point of a box, in that order.
template <class Body>
void for_each_in(const Box& box, const Point& step, const Point& size, Body body) {
  for (Index d = 0; d < box[0].count; ++d) {
    for (Index h = 0; h < box[1].count; ++h) {
      for (Index w = 0; w < box[2].count; ++w) {
        const Point p{box[0].first + d * step[0], box[1].first + h * step[1], box[2].first + w * step[2]};
        body(p, (p[0] * size[1] + p[1]) * size[2] + p[2]);
      }
    }
  }
}

template <class Body>
void for_each_pixel(const Point& size, Body body) {
  for_each_in({{{0, size[0]}, {0, size[1]}, {0, size[2]}}}, {1, 1, 1}, size, body);
}

void for_each_plane(const Geometry& g, Callback<Index> body) {
  parallel_for(g.input[0] * g.input[1], 8 * g.input_pixels(), [&](Index begin, Index end) {
    for (Index plane = begin; plane < end; ++plane) body(plane);
  });
}

// Calls body(plane, pooled pixel, its index), in order within each plane.
template <class Body>
void for_each_index(const Array& indices, Layout layout, Body body) {
  const Planes<const Index> index(indices, layout);
  parallel_for(indices.size(0) * indices.size(1), 8 * index.pixels, [&](Index begin, Index end) {
    for (Index plane = begin; plane < end; ++plane) {
      for (Index o = 0; o < index.pixels; ++o) body(plane, o, index(plane, o));
    }
  });
}

Box window_at(const Geometry& g, const Point& o) {
  return {g.axes[0].window(o[0]), g.axes[1].window(o[1]), g.axes[2].window(o[2])};
}

// Calls body(position in the input's plane) for each tap.
template <class Body>
void for_each_tap(const Geometry& g, const Box& window, Body body) {
  for_each_in(window, {g.axes[0].dilation, g.axes[1].dilation, g.axes[2].dilation}, input_size(g),
              [&](const Point&, Index i) { body(i); });
}

// Calls body(output, its position) for each window that has a tap on the input pixel `i`.
template <class Body>
void for_each_covering(const Geometry& g, const Point& i, Body body) {
  for_each_in({g.axes[0].covering(i[0]), g.axes[1].covering(i[1]), g.axes[2].covering(i[2])},
              {g.axes[0].covering_step(), g.axes[1].covering_step(), g.axes[2].covering_step()}, output_size(g), body);
}

double divisor_at(const Divisor& divisor, const Geometry& g, const Point& o) {
  return divisor.along(g, 0, o[0]) * divisor.along(g, 1, o[1]) * divisor.along(g, 2, o[2]);
}

// Sets each pixel of `result` to value(plane, point, position).
template <class T, class Value>
void fill(const Array& result, const Point& size, const Geometry& g, Layout layout, bool only_nans, Value value) {
  const Planes<T> out(result, layout);
  for_each_plane(g, [&](Index plane) {
    for_each_pixel(size, [&](const Point& point, Index i) {
      if (!only_nans || std::isnan(out(plane, i))) out(plane, i) = static_cast<T>(value(plane, point, i));
    });
  });
}

// (sum of x^p / divisor)^(1/p), where each_value(f) calls f with each x of the window.
template <class EachValue>
double power_mean(EachValue each_value, double divisor, const Power& power) {
  const double p = power.p;
  const auto raise = [&](double x, double exponent) {
    const double size = std::pow(std::abs(x), exponent);
    return power.keeps_sign() ? std::copysign(size, x) : size;
  };
  const auto sum_in_units = [&](double unit) {
    double sum = 0;
    each_value([&](double x) { sum += raise(x / unit, p); });
    return sum / divisor;
  };
  const double plain = sum_in_units(1);
  if (std::isfinite(plain) && std::abs(plain) > 1e-280) return raise(plain, 1 / p);

  // The sum left the range. In units of the x that has the largest term, no term is above 1.
  double unit = p > 0 ? 0 : INFINITY;
  bool has_nan = false;
  each_value([&](double x) {
    unit = p > 0 ? std::max(unit, std::abs(x)) : std::min(unit, std::abs(x));
    has_nan |= std::isnan(x);
  });
  if (has_nan) return NAN;
  if (unit == 0) return 0;
  return std::isinf(unit) ? raise(plain, 1 / p) : unit * raise(sum_in_units(unit), 1 / p);
}

// The derivative of y = (sum of x^p)^(1/p) by one x.
double power_slope(double x, double y, const Power& power) {
  if (y == 0 || (x == 0 && !power.keeps_sign())) return 0;
  const double size = std::pow(std::abs(x / y), power.p - 1);
  return power.keeps_sign() ? size : std::copysign(size, x);
}

// Each plane has windows of its own if they are fractional.
void take_maxima(const Array& x, const MaxPooled& y, const Geometry& g, Layout layout,
                 const FractionalWindows* fractional) {
  dispatch(x.dtype(), [&]<class T>() {
    const Planes<const T> in(x, layout);
    const Planes<T> out(y.values, layout);
    const Planes<Index> argmax(y.argmax.indices, layout);
    for_each_plane(g, [&](Index plane) {
      std::array<std::vector<Window>, 3> own;
      if (fractional != nullptr)
        own = {fractional->windows(plane, 0), fractional->windows(plane, 1), fractional->windows(plane, 2)};
      for_each_pixel(output_size(g), [&](const Point& o, Index at) {
        const Box window = fractional != nullptr ? Box{own[0].data()[o[0]], own[1].data()[o[1]], own[2].data()[o[2]]}
                                                 : window_at(g, o);
        Index winner = -1;
        T best{};
        for_each_tap(g, window, [&](Index i) {
          const T value = in(plane, i);
          if (winner < 0 || value > best || std::isnan(value)) winner = i, best = value;
        });
        out(plane, at) = best;
        if (argmax.data != nullptr) argmax(plane, at) = winner;
      });
    });
  });
}

}  // namespace

void max_pool(const Array& x, const MaxPooled& y, const Geometry& g, Layout layout) {
  take_maxima(x, y, g, layout, nullptr);
}

void fractional_max_pool(const Array& x, const MaxPooled& y, const FractionalWindows& windows, Layout layout) {
  take_maxima(x, y, windows.geometry, layout, &windows);
}

void max_pool_backward(const Array& grad, const Array& indices, const Array& dx, Layout layout) {
  dx.copy_from(Array::full({}, 0, dx.dtype()));
  dispatch_floating(dx.dtype(), [&]<class T>() {
    const Planes<const T> grads(grad, layout);
    const Planes<T> sums(dx, layout);
    for_each_index(indices, layout, [&](Index plane, Index o, Index i) { sums(plane, i) += grads(plane, o); });
  });
}

void unpool(const Array& x, const Array& indices, const Array& y, Layout layout) {
  y.copy_from(Array::full({}, 0, y.dtype()));
  dispatch(x.dtype(), [&]<class T>() {
    const Planes<const T> in(x, layout);
    const Planes<T> out(y, layout);
    for_each_index(indices, layout, [&](Index plane, Index o, Index i) { out(plane, i) = in(plane, o); });
  });
}

// A value that a later one overwrote has no gradient. Unpooling the values' own numbers shows which were left.
void unpool_backward(const Array& grad, const Array& indices, const Array& dx, Layout layout) {
  const Array numbers = Array::empty(grad.shape(), int64, layout);
  const Planes<Index> last(numbers, layout);
  for_each_index(indices, layout, [&](Index plane, Index o, Index i) { last(plane, i) = o; });
  dispatch_floating(dx.dtype(), [&]<class T>() {
    const Planes<const T> grads(grad, layout);
    const Planes<T> out(dx, layout);
    for_each_index(indices, layout,
                   [&](Index plane, Index o, Index i) { out(plane, o) = last(plane, i) == o ? grads(plane, i) : 0; });
  });
}

void avg_pool(const Array& x, const Array& y, const Geometry& g, Layout layout, const Divisor& divisor) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Planes<const T> in(x, layout);
    fill<T>(y, output_size(g), g, layout, false, [&](Index plane, const Point& o, Index) {
      double sum = 0;
      for_each_tap(g, window_at(g, o), [&](Index i) { sum += in(plane, i); });
      return sum / divisor_at(divisor, g, o);
    });
  });
}

void avg_pool_backward(const Array& grad, const Array& dx, const Geometry& g, Layout layout, const Divisor& divisor) {
  dispatch_floating(dx.dtype(), [&]<class T>() {
    const Planes<const T> grads(grad, layout);
    fill<T>(dx, input_size(g), g, layout, false, [&](Index plane, const Point& i, Index) {
      double sum = 0;
      for_each_covering(g, i, [&](const Point& o, Index at) { sum += grads(plane, at) / divisor_at(divisor, g, o); });
      return sum;
    });
  });
}

void lp_pool(const Array& x, const Array& y, const Geometry& g, Layout layout, const Divisor& divisor,
             const Power& power, bool only_nans) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Planes<const T> in(x, layout);
    fill<T>(y, output_size(g), g, layout, only_nans, [&](Index plane, const Point& o, Index) {
      const auto each_value = [&](auto use) { for_each_tap(g, window_at(g, o), [&](Index i) { use(in(plane, i)); }); };
      return power_mean(each_value, divisor_at(divisor, g, o), power);
    });
  });
}

void lp_pool_backward(const Array& grad, const Array& x, const Array& y, const Array& dx, const Geometry& g,
                      Layout layout, const Divisor& divisor, const Power& power, bool only_nans) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Planes<const T> grads(grad, layout);
    const Planes<const T> in(x, layout);
    const Planes<const T> out(y, layout);
    fill<T>(dx, input_size(g), g, layout, only_nans, [&](Index plane, const Point& i, Index position) {
      double sum = 0;
      for_each_covering(g, i, [&](const Point& o, Index at) {
        sum += grads(plane, at) * power_slope(in(plane, position), out(plane, at), power) / divisor_at(divisor, g, o);
      });
      return sum;
    });
  });
}

}  // namespace tarn::core::reference
