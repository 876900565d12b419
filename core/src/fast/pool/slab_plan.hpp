// The windows of one slab, written out as the tables that the kernels read.
#pragma once

#include "fast/pool/slab_kernel.hpp"

namespace tarn::core::fast {

/// The windows of some targets along one axis, counted from the first source that any of them has.
struct AxisWindows {
  AxisWindows(const PassAxis& axis, Window targets) : first_target(targets.first) {
    Index first = axis.sources;
    Index end = 0;
    for (Index i = 0; i < targets.count; ++i) {
      const Window window = windows.emplace_back(axis.window(first_target + i));
      if (window.count == 0) continue;
      first = std::min(first, window.first);
      end = std::max(end, window.first + (window.count - 1) * axis.step + 1);
      most_taps = std::max(most_taps, window.count);
    }
    // A whole axis keeps all its sources, so that a slab stays contiguous.
    if (targets.count == axis.targets) first = 0, end = axis.sources;
    first_source = std::min(first, end);
    sources = end - first_source;
    for (Window& window : windows) window.first = window.count > 0 ? window.first - first_source : 0;
  }

  std::vector<Window> windows;
  Index first_target, first_source = 0, sources = 0, most_taps = 0;
};

inline AxisWindows windows_along(const PoolPass& pass, std::size_t a, Window band) {
  return {pass.axes[a], a == pass.cut ? band : Window{0, pass.axes[a].targets}};
}

// Each of `outer` times each of `inner`.
template <class T>
std::vector<T> products(const std::vector<T>& outer, const std::vector<T>& inner) {
  std::vector<T> list;
  list.reserve(outer.size() * inner.size());
  for (const T a : outer) {
    for (const T b : inner) list.push_back(a * b);
  }
  return list;
}

template <class T>
class SlabPlan {
 public:
  /// For `units` units, with only the targets of `band` along the axis that is cut.
  SlabPlan(const PoolPass& pass, Index units, Window band)
      : axes_{windows_along(pass, 0, band), windows_along(pass, 1, band), windows_along(pass, 2, band)} {
    first_source = axes_[pass.cut].first_source;
    slab = {.units = units,
            .channels = pass.channels,
            .columns = std::ssize(axes_[2].windows),
            .windows = axes_[2].windows.data(),
            .step = pass.axes[2].step,
            .most_taps = axes_[2].most_taps};
    list_rows(pass);
    // Within a long window nothing changes from one target to the next.
    kernel.plan(slab, pass.kind.pass, pass.kind.reducer, pass.axes[2].period < 32 ? pass.axes[2].period : 1);
    list_divisors(pass);
  }

  SlabPlan(const SlabPlan&) = delete;  // `slab` points into it.
  SlabPlan& operator=(const SlabPlan&) = delete;

  /// Divides the slab's outputs, or their gradients, by `divisors`, and returns `result`.
  T* divide(const T* values, T* result, Index count) const {
    const Index step = divisors.size() > 1 ? 1 : 0;
    kernels::table<T>().map(Binary::div, {{{values, 0, 1}, {divisors.data(), 0, step}}, {result, 0}, 1, count});
    return result;
  }

  Index table_bytes() const {
    return 8 * (std::ssize(rows_) + std::ssize(divisors) + 4 * slab.list.lines + 8 * slab.columns) + 1024;
  }

  kernels::Slab<T> slab;  ///< All but its place and its arrays are set.
  SlabKernel<T> kernel;
  Index first_source;       ///< Along the axis that is cut.
  std::vector<T> divisors;  ///< None if the kernel divides; else one for all outputs, or one for each element.

 private:
  // The two outer axes become one list of rows for each line, so the kernels know only lines and columns.
  void list_rows(const PoolPass& pass) {
    const Index most = slab.most_taps > 0 ? axes_[0].most_taps * axes_[1].most_taps : 0;
    rows_.reserve(1);  // To the kernels, null would mean that each line is one row.
    line_starts_.push_back(0);
    for (const Window& deep : axes_[0].windows) {
      for (const Window& high : axes_[1].windows) {
        for (Index d = 0; d < deep.count && most > 0; ++d) {
          const Index slice = (deep.first + d * pass.axes[0].step) * axes_[1].sources;
          for (Index h = 0; h < high.count; ++h) rows_.push_back(slice + high.first + h * pass.axes[1].step);
        }
        line_starts_.push_back(std::ssize(rows_));
      }
    }
    heights_.assign(line_starts_.size() - 1, 1);
    for (std::size_t i = heights_.size() - 1; i-- > 0;) {
      const auto line = [&](std::size_t at) { return rows_.begin() + line_starts_[at]; };
      if (std::equal(line(i), line(i + 1), line(i + 1), line(i + 2), [](Index a, Index b) { return a + 1 == b; }))
        heights_[i] += heights_[i + 1];
    }
    slab.list = {.lines = std::ssize(heights_),
                 .starts = line_starts_.data(),
                 .rows = rows_.data(),
                 .most = most,
                 .source_rows = axes_[0].sources * axes_[1].sources,
                 .row_pixels = axes_[2].sources,
                 .heights = heights_.data()};
  }

  void list_divisors(const PoolPass& pass) {
    const bool forward = pass.kind.pass == Pass::forward;
    std::array<std::vector<T>, 3> factors;
    bool uniform = true;
    for (std::size_t a = 0; a < 3; ++a) {
      const AxisWindows& axis = axes_[a];
      const Window outputs =
          forward ? Window{axis.first_target, std::ssize(axis.windows)} : Window{axis.first_source, axis.sources};
      for (Index o = outputs.first; o < outputs.first + outputs.count; ++o)
        factors[a].push_back(static_cast<T>(pass.kind.divisor.along(pass.geometry, a, o)));
      uniform =
          uniform && std::adjacent_find(factors[a].begin(), factors[a].end(), std::not_equal_to()) == factors[a].end();
    }
    for (std::size_t a = 0; a < 3 && uniform; ++a) factors[a].resize(1, 1);
    divisors = products(products(factors[0], factors[1]), factors[2]);
    if (!uniform) {
      const auto ones = [](Index count) { return std::vector<T>(static_cast<std::size_t>(count), 1); };
      divisors = products(ones(slab.units), products(divisors, ones(slab.channels)));
    } else if (forward || divisors[0] == 1 || kernel.method() != PoolMethod::by_channels) {
      // A kernel divides what it stores, which backward by channels would be many more numbers than it loads.
      slab.divisor = divisors[0];
      divisors.clear();
    }
  }

  std::array<AxisWindows, 3> axes_;
  std::vector<Index> line_starts_, rows_, heights_;
};

}  // namespace tarn::core::fast
