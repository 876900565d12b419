#include <tarn/core/parallel.hpp>
#include <tarn/core/resample.hpp>

#include <limits>
#include <numeric>
#include <optional>

#include "fast/table.hpp"

namespace tarn::core {
namespace {

// The definition. It serves integers, and lines that are too few to pay for a table.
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

// The memory behind kernels::LaneTaps.
template <class T>
class LaneSteps {
 public:
  LaneSteps(const Taps& taps, Index lanes) {
    const TapList list = taps.list();
    std::vector<Index> next(list.starts, list.starts + taps.outputs());  // Each output's first tap that is in no step.
    for (Index first = 0; first < taps.outputs(); first += lanes) {
      const Index last = std::min(first + lanes, taps.outputs());
      const auto source = [&](Index o) {
        return o < last && next.data()[o] < list.starts[o + 1] ? list.taps[next.data()[o]].source : none;
      };
      for (Index o = first; o < first + lanes; ++o)
        initial_.push_back(static_cast<T>(source(o) == none ? list.fill : -0.0));
      while (true) {
        Index base = none;
        for (Index o = first; o < last; ++o) base = std::min(base, source(o));
        if (base == none) break;
        bases_.push_back(base);
        for (Index o = first; o < first + lanes; ++o) {
          const bool reaches = source(o) - base < lanes;
          offsets_.push_back(static_cast<kernels::Position<T>>(reaches ? source(o) - base : 0));
          weights_.push_back(reaches ? static_cast<T>(list.taps[next.data()[o]++].weight) : 0);
        }
      }
      starts_.push_back(std::ssize(bases_));
    }
  }

  kernels::LaneTaps<T> of(const Taps& taps) const {
    return {taps.inputs(), taps.outputs(),  initial_.data(), starts_.data(),
            bases_.data(), offsets_.data(), weights_.data()};
  }

 private:
  static constexpr Index none = std::numeric_limits<Index>::max();
  std::vector<T> initial_, weights_;
  std::vector<Index> starts_{0}, bases_;
  std::vector<kernels::Position<T>> offsets_;
};

// A pass over `outer` blocks in all, ready to run on any of them.
template <class T>
class ReadyPass {
 public:
  ReadyPass(const Resampling::Pass& pass, Index blocks)
      : outer(blocks),
        taps_(pass.taps),
        inner_(pass.inner),
        fill_(*Array::full({}, taps_.list().fill, dtype_of<T>).template data<T>()) {
    if constexpr (std::is_floating_point_v<T>) {
      const Index lanes = kernels::table<T>().lanes;
      if (inner_ == 1 && lanes > 1 && outer >= lanes) steps_.emplace(taps_, lanes);
    }
  }

  void run(Index count, const T* x, T* y) const {
    const Index outputs = taps_.outputs();
    const Index cost = inner_ * (1 + taps_.list().starts[outputs] / outputs);
    if constexpr (std::is_floating_point_v<T>) {
      if (steps_) {
        return parallel_for(count, cost * outputs, [&](Index begin, Index end) {
          kernels::table<T>().blend_lanes(steps_->of(taps_), end - begin, x + begin * taps_.inputs(),
                                          y + begin * outputs);
        });
      }
    }
    parallel_for(count * outputs, cost, [&](Index begin, Index end) {
      for (Index o = begin / outputs; o * outputs < end; ++o) {
        blend(std::max<Index>(begin - o * outputs, 0), std::min(end - o * outputs, outputs),
              x + o * taps_.inputs() * inner_, y + o * outputs * inner_);
      }
    });
  }

  Index outer;

 private:
  void blend(Index first, Index last, const T* x, T* y) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (inner_ > 1) return kernels::table<T>().blend_rows(taps_.list(), first, last, x, inner_, y);
    }
    blend_plainly(taps_.list(), first, last, x, inner_, y, fill_);
  }

  const Taps& taps_;
  Index inner_;
  T fill_;
  std::optional<LaneSteps<std::conditional_t<std::is_floating_point_v<T>, T, float>>> steps_;
};

// All passes run on a slab of the outermost axes before the next, so that what lies between them stays in the cache.
template <class T>
void run_passes(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y) {
  std::vector<ReadyPass<T>> ready;
  Index units = 0;
  Index between = 0;
  for (Index size = x.numel(); const Resampling::Pass& pass : passes) {
    if (!ready.empty()) between = std::max(between, size);
    ready.emplace_back(pass, size / pass.inner / pass.taps.inputs());
    units = std::gcd(units, ready.back().outer);
    size = Shape{ready.back().outer, pass.taps.outputs(), pass.inner}.numel();
  }
  const Index per_slab =
      passes.size() == 1 || units < 4 ? units : std::clamp<Index>(8192 / (between / units), 1, units);
  T* out = y.writable<T>();
  parallel_for(ceil_div(units, per_slab), (x.numel() + y.numel()) / units * per_slab, [&](Index begin, Index end) {
    const Index room = between / units * per_slab;
    const std::array scratch{passes.size() > 1 ? Buffer<T>(room) : Buffer<T>(),
                             passes.size() > 2 ? Buffer<T>(room) : Buffer<T>()};
    for (Index first = begin * per_slab; first < std::min(end * per_slab, units); first += per_slab) {
      const T* from = x.data<T>() + first * (x.numel() / units);
      for (std::size_t i = 0; i < passes.size(); ++i) {
        T* to = i + 1 < passes.size() ? scratch[i % 2].data() : out + first * (y.numel() / units);
        ready[i].run(ready[i].outer / units * std::min(per_slab, units - first), from, to);
        from = to;
      }
    }
  });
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

}  // namespace tarn::core
