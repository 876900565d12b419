#include <tarn/core/parallel.hpp>
#include <tarn/core/resample.hpp>

#include <numeric>

#include "kernels/table.hpp"

namespace tarn::core {
namespace {

// The definition. It serves integers, and lines that are too few to fill a vector.
template <class T>
void blend_plainly(const TapList& list, Index first, Index last, const T* x, Index columns, T* y, T fill) {
  for (Index row = first; row < last; ++row) {
    const Tap* tap = list.taps + list.starts[row];
    const Tap* end = list.taps + list.starts[row + 1];
    if constexpr (std::is_floating_point_v<T>) {
      T total = tap == end ? fill : T(-0.0);
      for (; tap != end; ++tap) total += x[tap->source] * static_cast<T>(tap->weight);
      y[row] = total;
    } else if (tap == end) {
      std::fill_n(y + row * columns, columns, fill);
    } else {
      for (Index c = 0; c < columns; ++c) y[row * columns + c] = x[tap->source * columns + c];
    }
  }
}

// Along the innermost axis, a few lines at a time are turned to lie side by side, blended, and turned back.
template <class T>
void blend_lines(const Taps& taps, Index lines, const T* x, T* y) {
  const kernels::Table<T>& kernel = kernels::table<T>();
  const Index both = taps.inputs() + taps.outputs();
  const Index width = kernel.lanes * std::clamp<Index>(6144 / (both * kernel.lanes), 1, 4);
  parallel_for(ceil_div(lines, width), width * both, [&](Index begin, Index end) {
    const Buffer<T> scratch(width * both);
    T* blended = &scratch[width * taps.inputs()];
    for (Index first = begin * width; first < std::min(end * width, lines); first += width) {
      const Index count = std::min(width, lines - first);
      kernel.transpose({x + first * taps.inputs(), taps.inputs()}, count, taps.inputs(), {scratch.data(), count});
      kernel.blend_rows(taps.list(), 0, taps.outputs(), scratch.data(), count, blended);
      kernel.transpose({blended, count}, taps.outputs(), count, {y + first * taps.outputs(), taps.outputs()});
    }
  });
}

// `many_lines` must not depend on how the work was cut, as the two ways differ in rounding.
template <class T>
void run_pass(const Resampling::Pass& pass, Index outer, bool many_lines, const T* x, T* y) {
  const Taps& taps = pass.taps;
  T fill{};
  if constexpr (std::is_floating_point_v<T>) {
    if (pass.inner == 1 && many_lines && kernels::table<T>().vectorised()) return blend_lines(taps, outer, x, y);
    fill = static_cast<T>(taps.list().fill);
  } else if (taps.list().fill != 0) {
    fill = *Array::full({}, taps.list().fill, dtype_of<T>).template data<T>();
  }
  const Index cost = pass.inner * (1 + taps.list().starts[taps.outputs()] / taps.outputs());
  parallel_for(outer * taps.outputs(), cost, [&](Index begin, Index end) {
    for (Index o = begin / taps.outputs(); o * taps.outputs() < end; ++o) {
      const Index first = std::max<Index>(begin - o * taps.outputs(), 0);
      const Index last = std::min(end - o * taps.outputs(), taps.outputs());
      const T* from = x + o * taps.inputs() * pass.inner;
      T* to = y + o * taps.outputs() * pass.inner;
      if constexpr (std::is_floating_point_v<T>) {
        if (pass.inner > 1) {
          kernels::table<T>().blend_rows(taps.list(), first, last, from, pass.inner, to);
          continue;
        }
      }
      blend_plainly(taps.list(), first, last, from, pass.inner, to, fill);
    }
  });
}

// All passes run on a slab of the outermost axes before the next, so that what lies between them stays in the cache.
template <class T>
void run_passes(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y) {
  std::vector<Index> outers;
  Index units = 0;
  Index between = 0;
  for (Index size = x.numel(); const Resampling::Pass& pass : passes) {
    if (!outers.empty()) between = std::max(between, size);
    outers.push_back(size / pass.inner / pass.taps.inputs());
    units = std::gcd(units, outers.back());
    size = Shape{outers.back(), pass.taps.outputs(), pass.inner}.numel();
  }
  const Index per_slab =
      passes.size() == 1 || units < 4 ? units : std::clamp<Index>(8192 / (between / units), 1, units);
  T* out = y.mutable_data<T>();
  parallel_for(ceil_div(units, per_slab), (x.numel() + y.numel()) / units * per_slab, [&](Index begin, Index end) {
    const Index room = between / units * per_slab;
    const std::array scratch{passes.size() > 1 ? Buffer<T>(room) : Buffer<T>(),
                             passes.size() > 2 ? Buffer<T>(room) : Buffer<T>()};
    for (Index first = begin * per_slab; first < std::min(end * per_slab, units); first += per_slab) {
      const T* from = x.data<T>() + first * (x.numel() / units);
      for (std::size_t i = 0; i < passes.size(); ++i) {
        T* to = i + 1 < passes.size() ? scratch[i % 2].data() : out + first * (y.numel() / units);
        const Index outer = outers[i] / units * std::min(per_slab, units - first);
        run_pass(passes[i], outer, outers[i] / units * per_slab >= 8, from, to);
        from = to;
      }
    }
  });
}

template <class T>
kernels::Samples<T> samples_of(const Array& images, const Array& points, Index n, Index first, Index count) {
  const Shape& shape = images.shape();
  return {images.data<T>() + n * (images.numel() / shape[0]),
          shape[2],
          shape[3],
          shape[1],
          points.data<T>() + 2 * first,
          count};
}

}  // namespace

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
  passes.push_back({std::move(taps), inner});
}

Array Resampling::run(const Array& x) const {
  if (passes.empty()) return x.clone();
  Array y = Array::empty_in_order(to.shape, x.dtype(), to.order);
  if (x.numel() == 0) y.copy_from(Array::full({}, passes[0].taps.list().fill, x.dtype()));
  if (x.numel() > 0 && y.numel() > 0)
    dispatch(x.dtype(), [&]<class T>() { run_passes<T>(passes, x.in_order(from.order), y); });
  return y;
}

Resampling Resampling::transposed() const {
  Resampling result(to, from);
  for (auto pass = passes.rbegin(); pass != passes.rend(); ++pass)
    result.passes.push_back({pass->taps.transposed(), pass->inner});
  return result;
}

Array sample_points(const Array& images, const Array& points) {
  const Array pixels = images.in_layout(Layout::channels_last);
  const Array pairs = points.contiguous();
  const Index channels = images.size(1);
  const Index each = points.size(1) * points.size(2);
  const Array y =
      Array::empty({images.size(0), channels, points.size(1), points.size(2)}, images.dtype(), Layout::channels_last);
  dispatch_floating(y.dtype(), [&]<class T>() {
    parallel_for(images.size(0) * each, 16 + channels, [&, out = y.mutable_data<T>()](Index begin, Index end) {
      for (Index count = 0; begin < end; begin += count) {
        count = std::min(end - begin, each - begin % each);
        kernels::table<T>().sample(samples_of<T>(pixels, pairs, begin / each, begin, count), out + begin * channels);
      }
    });
  });
  return y.in_layout(images.nearest_layout());
}

std::array<Array, 2> sample_points_grad(const Array& images, const Array& points, const Array& grad,
                                        bool wants_images) {
  const Array pixels = images.in_layout(Layout::channels_last);
  const Array pairs = points.contiguous();
  const Array grads = grad.in_layout(Layout::channels_last);
  const Index each = points.size(1) * points.size(2);
  const Index image_size = images.shape().without(0).numel();
  const Array image_grad = wants_images ? Array::empty(images.shape(), grad.dtype(), Layout::channels_last) : Array();
  const Array points_grad = Array::empty(points.shape(), grad.dtype());
  dispatch_floating(grad.dtype(), [&]<class T>() {
    T* to_images = wants_images ? image_grad.mutable_data<T>() : nullptr;
    parallel_for(images.size(0), each * (16 + images.size(1)),
                 [&, to_points = points_grad.mutable_data<T>()](Index n, Index end) {
                   for (; n < end; ++n) {
                     T* own = wants_images ? to_images + n * image_size : nullptr;
                     if (wants_images) std::fill_n(own, image_size, T(0));
                     kernels::table<T>().sample_grad(samples_of<T>(pixels, pairs, n, n * each, each),
                                                     grads.data<T>() + n * each * images.size(1), own,
                                                     to_points + 2 * n * each);
                   }
                 });
  });
  return {wants_images ? image_grad.in_layout(images.nearest_layout()) : image_grad, points_grad};
}

}  // namespace tarn::core
