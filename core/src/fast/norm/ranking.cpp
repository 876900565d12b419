// The positions of sorted values. A kernel selects the first few of floating lines, and all else is sorted by keys.
#include <bit>
#include <cmath>
#include <numeric>

#include "fast/norm/line_groups.hpp"

namespace tarn::core::fast {
namespace {

struct Keyed {
  auto operator<=>(const Keyed&) const = default;  // NOLINT(modernize-use-nullptr): it misreads the comparison with 0.

  std::uint64_t key;
  Index position;
};

// An unsigned number that sorts as the value does, in as many bytes.
template <class T>
auto key_of(T value) {
  using Key = std::conditional_t<sizeof(T) == 8, std::uint64_t,
                                 std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint8_t>>;
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Key>(value + 0);  // Adding 0 makes -0 equal to it.
    return std::isnan(value) ? ~Key{0} : (bits & sign) != 0 ? ~bits : bits | sign;
  } else {
    return static_cast<Key>(std::is_signed_v<T> ? static_cast<Key>(value) ^ sign : static_cast<Key>(value));
  }
}

// A byte at a time, from the lowest. It is stable, and leaves the result in either list.
Keyed* radix_sort(Keyed* items, Keyed* spare, Index count, std::size_t bytes) {
  for (std::size_t shift = 0; shift < 8 * bytes; shift += 8, std::swap(items, spare)) {
    std::array<Index, 256> places{};
    for (Index i = 0; i < count; ++i) ++places[items[i].key >> shift & 255U];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), Index{0});
    for (Index i = 0; i < count; ++i) spare[places[items[i].key >> shift & 255U]++] = items[i];
  }
  return items;
}

// The item in one place of the sorted list. Each byte, from the highest, rules out most of those that are left.
Keyed radix_select(Keyed* items, Index count, Index place, std::size_t bytes) {
  for (std::size_t shift = 8 * bytes; shift > 0 && count > 128;) {
    shift -= 8;
    std::array<Index, 256> counts{};
    for (Index i = 0; i < count; ++i) ++counts[items[i].key >> shift & 255U];
    std::size_t digit = 0;
    while (place >= counts[digit]) place -= counts[digit++];
    for (Index i = 0, kept = 0; kept < counts[digit]; ++i) {
      const Keyed item = items[kept] = items[i];
      kept += (item.key >> shift & 255U) == digit ? 1 : 0;
    }
    count = counts[digit];
  }
  std::nth_element(items, items + place, items + count);
  return items[place];
}

template <class T>
void rank_by_keys(const T* x, Index length, Index step, const Ranking& ranking, Keyed* items, Index* positions) {
  for (Index i = 0; i < length; ++i) {
    const auto key = key_of(x[i * step]);
    if (ranking.nan_wins && std::isnan(x[i * step])) return static_cast<void>(*positions = i);
    items[i] = {ranking.largest ? static_cast<decltype(key)>(~key) : key, i};
  }
  const Index last = ranking.first + ranking.count;
  if (ranking.count == 1) {
    items[ranking.first] = radix_select(items, length, ranking.first, sizeof(T));
  } else if (length >= 64 && last > length / 32) {
    items = radix_sort(items, items + length, length, sizeof(T));
  } else {
    std::partial_sort(items, items + last, items + length);
  }
  for (Index i = 0; i < ranking.count; ++i) positions[i * step] = items[ranking.first + i].position;
}

// The positions as floats, or nothing if there is a NaN.
template <class T>
Array select_with_kernel(const Array& x, const LineGroups& groups, const Ranking& ranking, const Shape& shape) {
  Array positions = Array::empty_in_order(shape, x.dtype(), groups.order);
  std::atomic<bool> met_nan = false;
  const Index cost = 2 * (ranking.first + ranking.count) * groups.length * groups.width;
  parallel_for(groups.count(), cost, [&, out = positions.writable<T>()](Index begin, Index end) {
    groups.each(begin, end, [&](kernels::Lines lines, Index o, Index i) {
      if (!kernels::table<T>().rank(lines, ranking, x.data<T>() + o * groups.length * groups.inner + i,
                                    out + o * ranking.count * groups.inner + i))
        met_nan = true;
    });
  });
  return met_nan ? Array() : positions;
}

}  // namespace

void rank(const Array& x, int axis, const Ranking& ranking, const Array& positions) {
  const LineGroups groups(x, axis);
  const Array values = x.in_order(groups.order);

  // Selection takes a pass for each place, and floats count exactly up to 2^24.
  const Index rounds = ranking.first + ranking.count;
  if (is_floating(x.dtype()) && groups.length <= 1 << 24) {
    const Index lanes = kernels::table<float>().lanes;
    // Short contiguous lines are better side by side, where nothing need be folded.
    const bool turns = groups.inner < lanes && groups.outer >= lanes && groups.length <= (rounds > 1 ? 8 : 2) * lanes;
    Shape order = groups.order;
    Index* place = std::find(order.begin(), order.end(), axis);
    if (turns) std::rotate(order.begin(), place, place + 1);
    const Array source = values.in_order(order);
    const LineGroups lines(source, axis);
    if (rounds <= (lines.inner == 1 ? lanes : 4 * std::min(lanes, lines.inner))) {
      const auto select = x.dtype() == float32 ? select_with_kernel<float> : select_with_kernel<double>;
      const Array found = select(source, lines, ranking, positions.shape());
      if (found.defined()) return positions.copy_from(found.in_order(groups.order));
    }
  }

  auto* out = positions.writable<Index>();
  dispatch(x.dtype(), [&]<class T>() {
    parallel_for(groups.outer * groups.inner, 16 * groups.length, [&](Index begin, Index end) {
      const Buffer<Keyed> items(2 * groups.length);
      for (Index line = begin; line < end; ++line) {
        const Index o = line / groups.inner;
        const Index i = line % groups.inner;
        rank_by_keys(values.data<T>() + o * groups.length * groups.inner + i, groups.length, groups.inner, ranking,
                     items.data(), out + o * ranking.count * groups.inner + i);
      }
    });
  });
}

}  // namespace tarn::core::fast
