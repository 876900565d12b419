#include "fast/conv/weights.hpp"

#include <tarn/core/compiler.hpp>
#include <tarn/core/parallel.hpp>

#include <mutex>

namespace tarn::core {

class DerivedCache {
 public:
  struct Key {
    const void* data;
    Shape shape, strides;
    Index groups, tile, width;
    bool operator==(const Key&) const = default;
  };

  static std::shared_ptr<const void> find(Storage& storage, const Key& key) {
    const std::lock_guard lock(mutex);
    if (storage.derived == nullptr) storage.derived = std::make_shared<DerivedCache>();
    DerivedCache& cache = *storage.derived;
    const std::uint64_t version = storage.version + storage.loans + storage.returns;
    if (std::exchange(cache.version_, version) != version || storage.is_lent()) cache.entries_.clear();
    const auto found = std::find_if(cache.entries_.begin(), cache.entries_.end(),
                                    [&](const auto& entry) { return entry.first == key; });
    return found == cache.entries_.end() ? nullptr : found->second;
  }

  static void keep(Storage& storage, const Key& key, std::shared_ptr<const void> value) {
    const std::lock_guard lock(mutex);
    auto& entries = storage.derived->entries_;
    if (entries.size() == 4) entries.erase(entries.begin());  // One for each method, and one to spare.
    entries.emplace_back(key, std::move(value));
  }

 private:
  static inline std::mutex mutex;
  std::uint64_t version_ = 0;
  std::vector<std::pair<Key, std::shared_ptr<const void>>> entries_;
};

template <class T>
PackedFilters<T>::PackedFilters(const ConvBlocks& cut, const FilterView<T>& weights)
    : width(cut.panel_width<T>()),
      depth((cut.tile > 0 ? cut.axes[1].kernel : cut.taps()) * cut.ins),
      matrix_size(ceil_div(cut.outs, width) * width * depth + 16),
      data((cut.tile > 0 ? cut.points() : cut.groups) * matrix_size),
      source(weights) {
  // Winograd transforms 3x3 planes of weights, so there the plane's taps come first.
  const auto [deep, high, wide] = weights.tap;
  const std::vector<Index> sources =
      cut.tile > 0 ? offset_table({3, 3, cut.axes[1].kernel, cut.ins}, {high, wide, deep, weights.in})
                   : offset_table({cut.axes[1].kernel, cut.axes[2].kernel, cut.axes[3].kernel, cut.ins},
                                  {deep, high, wide, weights.in});
  const Index rows = cut.tile > 0 ? 9 * depth : depth;
  const Index out_step = cut.depthwise ? weights.group : weights.out;
  const Index panels = ceil_div(cut.outs, width);
  const Index panel_size = depth * width;

  parallel_for(cut.groups * panels, 2 * rows * width, [&](Index begin, Index end) {
    const Buffer<T> plain(cut.tile > 0 ? rows * width : 0);
    for (Index task = begin; task < end; ++task) {
      const Index first = task % panels * width;
      const Index count = std::min(width, cut.outs - first);
      const T* from = weights.data + task / panels * weights.group + first * out_step;
      T* panel = data.data() + task / panels * matrix_size + first * depth;
      T* to = cut.tile > 0 ? plain.data() : panel;
      if (count < width) std::fill_n(to, rows * width, T(0));
      for (Index r = 0; r < rows; ++r, to += width) {
        const T* row = from + sources.data()[r];
        TARN_UNROLL(4)
        for (Index j = 0; j < count; ++j) to[j] = row[j * out_step];
      }
      if (cut.tile == 0) continue;
      const Index origin = 0;
      kernels::table<T>().transform({.basis = kernels::Basis::weight,
                                     .tile = cut.tile,
                                     .count = 1,
                                     .channels = panel_size,
                                     .source = {plain.data(), &origin, 3 * panel_size, panel_size},
                                     .target = {panel, &origin, (cut.tile + 2) * matrix_size, matrix_size}});
    }
  });
}

template <class T>
FilterView<T> view_filters(const Array& weight, Index groups) {
  const Shape& steps = weight.strides();
  FilterView<T> view{weight.data<T>(), weight.shape()[0] / groups * steps[0], steps[0], steps[1], {}};
  std::copy_backward(steps.begin() + 2, steps.end(), view.tap.end());
  return view;
}

template <class T>
std::shared_ptr<const PackedFilters<T>> cached_filters(const Array& weight, Index groups, const ConvBlocks& cut) {
  const DerivedCache::Key key{weight.bytes(), weight.shape(), weight.strides(), groups, cut.tile, cut.panel_width<T>()};
  std::shared_ptr<const void> packed = DerivedCache::find(*weight.storage(), key);
  if (packed == nullptr) {
    packed = std::make_shared<const PackedFilters<T>>(cut, view_filters<T>(weight, groups));
    DerivedCache::keep(*weight.storage(), key, packed);
  }
  return std::static_pointer_cast<const PackedFilters<T>>(packed);
}

template struct PackedFilters<float>;
template struct PackedFilters<double>;
template FilterView<float> view_filters(const Array&, Index);
template FilterView<double> view_filters(const Array&, Index);
template std::shared_ptr<const PackedFilters<float>> cached_filters(const Array&, Index, const ConvBlocks&);
template std::shared_ptr<const PackedFilters<double>> cached_filters(const Array&, Index, const ConvBlocks&);

}  // namespace tarn::core
