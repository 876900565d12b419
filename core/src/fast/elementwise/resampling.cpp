#include <limits>
#include <numeric>
#include <optional>

#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {
namespace {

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

// A pass over `outer` blocks in all, which can run on any of them.
template <class T>
class PreparedPass {
 public:
  PreparedPass(const Resampling::Pass& pass, Index blocks) : outer(blocks), taps_(pass.taps), inner_(pass.inner) {
    const Index lanes = kernels::table<T>().lanes;
    if (inner_ == 1 && outer >= lanes) steps_.emplace(taps_, lanes);
  }

  void run(Index count, const T* x, T* y) const {
    const Index outputs = taps_.outputs();
    const Index cost = inner_ * (1 + taps_.list().starts[outputs] / outputs);
    if (steps_) {
      return parallel_for(count, cost * outputs, [&](Index begin, Index end) {
        kernels::table<T>().blend_lanes(steps_->of(taps_), end - begin, x + begin * taps_.inputs(),
                                        y + begin * outputs);
      });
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
    const TapList list = taps_.list();
    if (inner_ > 1) return kernels::table<T>().blend_rows(list, first, last, x, inner_, y);
    for (Index o = first; o < last; ++o) {  // The lines are too few to pay for a table.
      T total = list.starts[o] == list.starts[o + 1] ? static_cast<T>(list.fill) : T(-0.0);
      for (Index i = list.starts[o]; i < list.starts[o + 1]; ++i)
        total += x[list.taps[i].source] * static_cast<T>(list.taps[i].weight);
      y[o] = total;
    }
  }

  const Taps& taps_;
  Index inner_;
  std::optional<LaneSteps<T>> steps_;
};

// All passes run on a slab of the outermost axes before the next, so that what lies between them stays in the cache.
template <class T>
void run_passes(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y) {
  std::vector<PreparedPass<T>> prepared;
  Index units = 0;
  Index between = 0;
  for (Index size = x.numel(); const Resampling::Pass& pass : passes) {
    if (!prepared.empty()) between = std::max(between, size);
    prepared.emplace_back(pass, size / pass.inner / pass.taps.inputs());
    units = std::gcd(units, prepared.back().outer);
    size = Shape{prepared.back().outer, pass.taps.outputs(), pass.inner}.numel();
  }
  const Index per_slab =
      passes.size() == 1 || units < 4 ? units : std::clamp<Index>(8192 / (between / units), 1, units);
  T* out = y.writable<T>();
  parallel_for(ceil_div(units, per_slab), (x.numel() + y.numel()) / units * per_slab, [&](Index begin, Index end) {
    const Index size = between / units * per_slab;
    const std::array scratch{passes.size() > 1 ? Buffer<T>(size) : Buffer<T>(),
                             passes.size() > 2 ? Buffer<T>(size) : Buffer<T>()};
    for (Index first = begin * per_slab; first < std::min(end * per_slab, units); first += per_slab) {
      const T* from = x.data<T>() + first * (x.numel() / units);
      for (std::size_t i = 0; i < passes.size(); ++i) {
        T* to = i + 1 < passes.size() ? scratch[i % 2].data() : out + first * (y.numel() / units);
        prepared[i].run(prepared[i].outer / units * std::min(per_slab, units - first), from, to);
        from = to;
      }
    }
  });
}

}  // namespace

void resample(const std::vector<Resampling::Pass>& passes, const Array& x, const Array& y) {
  dispatch_floating(x.dtype(), [&]<class T>() { run_passes<T>(passes, x, y); });
}

}  // namespace tarn::core::fast
