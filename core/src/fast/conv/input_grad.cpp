// The input gradient is made of forward passes with flipped weights.
#include <numeric>

#include "fast/conv/forward.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

// The inputs first, first + stride, ... of an axis are reached by the same few taps. Their gradient is therefore a
// convolution, at stride 1, of the output's gradient with those taps in reverse.
struct Phase {
  Index first, last_tap, tap_step;
  Axis axis;
};

// Phases that no tap reaches are left out.
std::vector<Phase> phases_of(const Axis& axis) {
  const Index tap_step = axis.stride / std::gcd(axis.stride, axis.dilation);
  std::vector<Phase> phases;
  for (Index last_tap = axis.kernel - 1; last_tap >= std::max<Index>(axis.kernel - tap_step, 0); --last_tap) {
    const Index shift = last_tap * axis.dilation - axis.before;
    const Index before = floor_div(shift, axis.stride);
    const Index first = shift - before * axis.stride;
    if (first >= axis.input) continue;
    phases.push_back({first,
                      last_tap,
                      tap_step,
                      {.input = axis.output,
                       .output = ceil_div(axis.input - first, axis.stride),
                       .kernel = last_tap / tap_step + 1,
                       .dilation = axis.covering_step(),
                       .before = before}});
  }
  return phases;
}

template <class T>
void input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& dx, ConvMethod* used) {
  const auto& axes = conv.geometry.axes;
  const Shape pitch = pixel_pitch({1, axes[0].input, axes[1].input, axes[2].input}, dx.shape()[1]);
  const std::array phases{phases_of(axes[0]), phases_of(axes[1]), phases_of(axes[2])};
  for (std::size_t a = 0; a < 3; ++a) {
    if (std::ssize(phases[a]) == std::min(axes[a].stride, axes[a].input)) continue;
    dx.copy_from(Array::full({}, 0, dx.dtype()));
    break;
  }
  const auto solve = [&](const std::array<Phase, 3>& phase) {
    FilterView<T> filters = view_filters<T>(weight, conv.groups);
    std::swap(filters.in, filters.out);
    T* target = dx.writable<T>();
    Shape target_pitch = pitch;
    for (std::size_t a = 0; a < 3; ++a) {
      filters.data += phase[a].last_tap * filters.tap[a];
      filters.tap[a] *= -std::min(phase[a].tap_step, axes[a].kernel);
      Index& step = target_pitch.begin()[a + 1];
      target += phase[a].first * step;
      step *= std::min(axes[a].stride, axes[a].input);
    }
    const auto plan = ConvPlan<T>::cached({phase[0].axis, phase[1].axis, phase[2].axis}, dx.shape()[0], conv.groups,
                                          weight.shape()[0] / conv.groups, weight.shape()[1], target_pitch);
    plan->run({grad.data<T>(), PackedFilters<T>(plan->blocks(), filters), target});
    if (used != nullptr) *used = plan->method();
  };
  for (const Phase& d : phases[0]) {
    for (const Phase& h : phases[1]) {
      for (const Phase& w : phases[2]) solve({d, h, w});
    }
  }
}

}  // namespace

Array convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, ConvMethod* used) {
  Array dx = Array::empty(conv.geometry.input, grad.dtype(), Layout::channels_last);
  if (used != nullptr) *used = ConvMethod::reference;
  if (dx.numel() == 0) return dx;
  dispatch_floating(grad.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised())
      return reference::convolve<T>(reference::Solve::input_grad, dx, weight, grad, conv);
    input_grad<T>(grad.in_layout(Layout::channels_last), weight, conv, dx, used);
  });
  return dx;
}

}  // namespace tarn::core
