// Softmax, layer norm and running sums.
#include "fast/norm/line_groups.hpp"

namespace tarn::core::fast {
namespace {

// Short contiguous lines, such as the few classes of a channels-last pixel, would leave most lanes idle. So they are
// copied to lie side by side, so many at a time.
constexpr Index short_line = 24, turned_lines = 4 * group_width;

// Calls kernel(lines, inputs, output) for all lines.
template <class T, std::size_t Count, class Kernel>
void run_on_lines(const LineGroups& groups, std::array<const T*, Count> inputs, T* output, Kernel kernel) {
  const auto transpose = kernels::table<T>().transpose;
  const bool turns = groups.inner == 1 && groups.length <= short_line && groups.outer >= group_width;
  groups.run(4, [&](kernels::Lines lines, Index at) {
    std::array<const T*, Count> from;
    if (!turns) {
      for (std::size_t i = 0; i < Count; ++i) from[i] = inputs[i] + at;
      return kernel(lines, from, output + at);
    }
    const Buffer<T> space(static_cast<Index>(Count + 1) * lines.length * turned_lines);
    const auto turned = [&](std::size_t i) {
      return space.data() + static_cast<Index>(i) * lines.length * turned_lines;
    };
    for (Index first = 0; first < lines.count; first += turned_lines, at += turned_lines * lines.length) {
      const Index count = std::min(turned_lines, lines.count - first);
      for (std::size_t i = 0; i < Count; ++i) {
        transpose({inputs[i] + at, lines.length}, count, lines.length, {turned(i), turned_lines});
        from[i] = turned(i);
      }
      kernel(kernels::Lines{count, lines.length, turned_lines}, from, turned(Count));
      transpose({turned(Count), turned_lines}, lines.length, count, {output + at, lines.length});
    }
  });
}

// A floating sum runs in float64, as PyTorch's does, and one of integers wraps around.
template <class T, class Total>
void running_sums(kernels::Lines lines, bool from_end, const T* x, T* y) {
  const Index step = from_end ? -lines.step : lines.step;
  const Index first = from_end ? (lines.length - 1) * lines.step : 0;
  if (lines.step == 1) {
    for (Index line = 0; line < lines.count; ++line) {
      Total total = 0;
      for (Index i = 0, at = line * lines.length + first; i < lines.length; ++i, at += step)
        y[at] = static_cast<T>(total += static_cast<Total>(x[at]));
    }
    return;
  }
  std::vector<Total> totals(static_cast<std::size_t>(lines.count));
  for (Index i = 0, at = first; i < lines.length; ++i, at += step) {
    for (Index line = 0; line < lines.count; ++line)
      y[at + line] = static_cast<T>(totals.data()[line] += static_cast<Total>(x[at + line]));
  }
}

}  // namespace

void softmax(const Array& x, int axis, bool log, const Array& y) {
  const LineGroups groups(x, axis);
  const Array values = x.in_order(groups.order);
  dispatch_floating(x.dtype(), [&]<class T>() {
    run_on_lines(groups, std::array{values.data<T>()}, y.writable<T>(),
                 [&](kernels::Lines lines, auto in, T* out) { kernels::table<T>().softmax(lines, log, in[0], out); });
  });
}

void softmax_grad(const Array& y, const Array& grad, int axis, bool log, const Array& dx) {
  const LineGroups groups(y, axis);
  const Array grads = grad.in_order(groups.order);
  dispatch_floating(y.dtype(), [&]<class T>() {
    run_on_lines(groups, std::array{y.data<T>(), grads.data<T>()}, dx.writable<T>(),
                 [&](kernels::Lines lines, auto in, T* out) {
                   kernels::table<T>().softmax_grad(lines, log, in[0], in[1], out);
                 });
  });
}

void layer_norm(const Array& x, int axis, const Array& weight, const Array& bias, double eps, const Array& y) {
  const LineGroups groups(x, axis);
  const Array values = x.in_order(groups.order);
  const Array scale = weight.contiguous();
  const Array shift = bias.contiguous();
  dispatch_floating(x.dtype(), [&]<class T>() {
    groups.run(2, [&, out = y.writable<T>()](kernels::Lines lines, Index at) {
      const kernels::LineNorm<T> norm{values.data<T>() + at, scale.data<T>(), shift.data<T>(), static_cast<T>(eps)};
      kernels::table<T>().layer_norm(lines, norm, out + at);
    });
  });
}

std::array<Array, 2> layer_norm_grad(const Array& x, const Array& grad, int axis, const Array& weight, double eps,
                                     const Array& dx) {
  const LineGroups groups(x, axis);
  const Array values = x.in_order(groups.order);
  const Array grads = grad.in_order(groups.order);
  const Array scale = weight.contiguous();
  // Each task has sums of its own for the weight and the bias. Their number depends on the shape alone.
  const Index per_task =
      std::max({ceil_div(groups.count(), 32), Index{8}, ceil_div(8192, groups.length * groups.width + 1)});
  const Index tasks = ceil_div(groups.count(), per_task);
  const Array totals = dispatch_floating(x.dtype(), [&]<class T>() {
    const kernels::Table<T>& kernel = kernels::table<T>();
    const Array sums = Array::empty({tasks, 2, groups.length, groups.inner == 1 ? 1 : kernel.lanes}, x.dtype());
    const auto work = [&, out = dx.writable<T>(), all_sums = sums.writable<T>()](Index task, Index end) {
      for (; task < end; ++task) {
        T* own_sums = all_sums + task * sums.strides()[0];
        std::fill_n(own_sums, sums.strides()[0], T(0));
        groups.each(
            task * per_task, std::min((task + 1) * per_task, groups.count()),
            [&](kernels::Lines lines, Index o, Index i) {
              const Index at = o * groups.length * groups.inner + i;
              const kernels::LineNorm<T> norm{values.data<T>() + at, scale.data<T>(), nullptr, static_cast<T>(eps)};
              kernel.layer_norm_grad(lines, norm, grads.data<T>() + at, out + at, own_sums);
            });
      }
    };
    parallel_for(tasks, 2 * per_task * groups.length * groups.width, work);
    return reduce(Reduce::sum, sums, {0, 3});
  });
  return {totals.slice(1, 0, 1), totals.slice(1, 1, 2)};
}

void cumsum(const Array& x, int axis, bool from_end, const Array& y) {
  const LineGroups groups(x, axis);
  const Array values = x.in_order(groups.order);
  const auto sum = [&]<class T>() {
    groups.run(2, [&, out = y.writable<T>()](kernels::Lines lines, Index at) {
      using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
      running_sums<T, Total>(lines, from_end, values.data<T>() + at, out + at);
    });
  };
  y.dtype() == int64 ? sum.operator()<Index>() : dispatch_floating(y.dtype(), sum);
}

}  // namespace tarn::core::fast
