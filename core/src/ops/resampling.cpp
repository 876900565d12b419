#include <numeric>

#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {

Taps::Taps(Index inputs, Index outputs, Index most, double fill)
    : inputs_(inputs), outputs_(outputs), fill_(fill), starts_(outputs + 1), taps_(most) {
  starts_[0] = 0;
}

// A counting sort by source.
Taps Taps::transposed() const {
  Taps result(outputs_, inputs_, count_);
  Index* starts = result.starts_.data();
  std::fill_n(starts, inputs_ + 1, 0);
  for (Index i = 0; i < count_; ++i) ++starts[taps_[i].source];
  std::partial_sum(starts, starts + inputs_ + 1, starts);
  for (Index output = outputs_ - 1, i = count_ - 1; output >= 0; --output) {
    for (; i >= starts_[output]; --i) result.taps_[--starts[taps_[i].source]] = {output, taps_[i].weight};
  }
  result.count_ = count_;
  return result;
}

void Resampling::add(int axis, Taps taps) {
  Index inner = 1;
  for (const Index* other = to.order.end() - 1; *other != axis; --other) inner *= to.shape[*other];
  to.shape[axis] = taps.outputs();
  passes.push_back({std::move(taps), inner, axis});
}

bool Resampling::keeps_samples_apart() const {
  if (from.shape.empty() || to.shape.empty() || from.shape.numel() == 0 || to.shape.numel() == 0) return false;
  if (from.order[0] != 0 || to.order[0] != 0 || from.shape[0] != to.shape[0]) return false;
  Index sample = from.shape.numel() / from.shape[0];
  for (const Pass& pass : passes) {
    if (sample == 0 || sample % (pass.inner * pass.taps.inputs()) != 0) return false;
    sample = sample / pass.taps.inputs() * pass.taps.outputs();
  }
  return true;
}

Array Resampling::run(const Array& x) const {
  if (passes.empty()) return x.clone();
  Shape shape = to.shape;
  if (x.shape() != from.shape) shape[0] = x.shape()[0];
  Array y = Array::empty_in_order(shape, x.dtype(), to.order);
  if (x.numel() == 0) y.copy_from(Array::full({}, passes[0].taps.list().fill, x.dtype()));
  const auto resample = has_simd() && is_floating(x.dtype()) ? fast::resample : reference::resample;
  if (x.numel() > 0 && y.numel() > 0) resample(passes, x.in_order(from.order), y);
  return y;
}

Resampling Resampling::transposed() const {
  Resampling result(to, from);
  for (auto pass = passes.rbegin(); pass != passes.rend(); ++pass)
    result.passes.push_back({pass->taps.transposed(), pass->inner});
  return result;
}

Array sample_points(const Array& images, const Array& points) {
  const Shape shape{images.size(0), images.size(1), points.size(1), points.size(2)};
  const Array y = Array::empty(shape, images.dtype(), Layout::channels_last);
  const auto sample = has_simd() ? fast::sample_points : reference::sample_points;
  sample(images.in_layout(Layout::channels_last), points.contiguous(), y);
  return y.in_layout(images.nearest_layout());
}

std::array<Array, 2> sample_points_grad(const Array& images, const Array& points, const Array& grad,
                                        bool wants_images) {
  const Array images_grad = wants_images ? Array::empty(images.shape(), grad.dtype(), Layout::channels_last) : Array();
  const Array points_grad = Array::empty(points.shape(), grad.dtype());
  const auto solve = has_simd() ? fast::sample_points_grad : reference::sample_points_grad;
  solve(images.in_layout(Layout::channels_last), points.contiguous(), grad.in_layout(Layout::channels_last),
        images_grad, points_grad);
  return {wants_images ? images_grad.in_layout(images.nearest_layout()) : images_grad, points_grad};
}

}  // namespace tarn::core
