// The input gradient is made of forward passes with flipped weights.
#include <numeric>

#include "fast/conv/forward.hpp"
#include "fast/fast.hpp"

namespace tarn::core::fast {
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

// The forward pass that gives the gradient of the inputs in one phase of each axis.
template <class T>
struct PhasePass {
  std::shared_ptr<const ForwardPlan<T>> plan;
  WeightView<T> flipped;
  std::optional<PackedWeights<T>> packed;
  T* target;
};

template <class T>
PhasePass<T> prepare_phase(const std::array<Phase, 3>& phase, const Array& weight, const Convolution& conv,
                           const Array& dx) {
  const auto& axes = conv.geometry.axes;
  ConvShape shape({phase[0].axis, phase[1].axis, phase[2].axis}, dx.size(0), conv.groups, weight.size(0), dx.size(1));
  shape.output_pitch = pixel_pitch({1, axes[0].input, axes[1].input, axes[2].input}, dx.size(1));
  WeightView<T> flipped(weight, conv.groups);
  std::swap(flipped.in, flipped.out);
  T* target = dx.writable<T>();
  for (std::size_t a = 0; a < 3; ++a) {
    flipped.first_tap += phase[a].last_tap * flipped.tap[a];
    flipped.tap[a] *= -std::min(phase[a].tap_step, axes[a].kernel);
    Index& step = shape.output_pitch.begin()[a + 1];
    target += phase[a].first * step;
    step *= std::min(axes[a].stride, axes[a].input);
  }
  const auto plan = ForwardPlan<T>::cached(shape);
  std::optional<PackedWeights<T>> packed;
  if (!plan->packs_in_passing()) packed = pack_all(plan->method(), flipped);
  return {plan, flipped, std::move(packed), target};
}

// A thread does all phases of one place together, since they read the same gradients and write neighbouring pixels.
template <class T>
void run_together(const std::vector<PhasePass<T>>& passes, const T* grads, bool adds) {
  Index places = 0;
  Index cost = 0;
  for (const PhasePass<T>& pass : passes) {
    places = std::max(places, pass.plan->tasks());
    cost += pass.plan->tasks() * pass.plan->task_cost();
  }
  parallel_for(places, cost / places, [&](Index begin, Index end) {
    for (Index place = begin; place < end; ++place) {
      for (const auto& [plan, flipped, packed, target] : passes) {
        const ConvJob<T> job{{grads}, flipped, packed ? &*packed : nullptr, target, {}, adds ? target : nullptr};
        const Window tasks = share_of(plan->tasks(), 1, place, places);
        for (Index i = 0; i < tasks.count; ++i) plan->run_task(job, tasks.first + i);
      }
    }
  });
}

}  // namespace

std::string_view convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, bool adds,
                                     const Array& dx) {
  const auto& axes = conv.geometry.axes;
  const std::array phases{phases_of(axes[0]), phases_of(axes[1]), phases_of(axes[2])};
  const auto has_all = [&](std::size_t a) { return std::ssize(phases[a]) == std::min(axes[a].stride, axes[a].input); };
  if (!adds && !(has_all(0) && has_all(1) && has_all(2))) dx.copy_from(Array::full({}, 0, dx.dtype()));

  const Array grads = grad.in_layout(Layout::channels_last);
  const Array dense = weight.contiguous();
  return dispatch_floating(dx.dtype(), [&]<class T>() {
    std::vector<PhasePass<T>> passes;
    for (const Phase& d : phases[0]) {
      for (const Phase& h : phases[1]) {
        for (const Phase& w : phases[2]) passes.push_back(prepare_phase<T>({d, h, w}, dense, conv, dx));
      }
    }
    if (passes.empty()) return std::string_view();
    run_together(passes, grads.data<T>(), adds);
    return std::string_view(passes.back().plan->method().name);
  });
}

}  // namespace tarn::core::fast
