// Whether a region can run a tile at a time. In x - x.mean(1), say, a tile must have all channels of its pixels.
#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/autograd/ops/reductions.hpp>

#include "region.hpp"

namespace tarn::graph {
namespace {

using core::AxisSet;

constexpr Index cached_elements = 64 << 10;  // A few values of this size fit a second-level cache.
constexpr Index least_tiles = 16;  // With so many, even large tiles take little memory, and occupy the threads.
constexpr Index least_row = 16;    // A tile has at least a vector of the innermost axis.

Index elements_along(const Region& region, AxisSet axes) {
  Index count = 1;
  for (int axis = 0; axis < region.sizes.size(); ++axis)
    count *= axes[static_cast<std::size_t>(axis)] ? region.sizes[axis] : 1;
  return count;
}

AxisSet all_axes(const Region& region) { return core::set_of(core::order_of(Layout::planar, region.sizes.size())); }

// Those that a member loops over. A view has no loops, and what comes before windows has theirs.
std::optional<AxisSet> loops_of(const Region& region, std::size_t m) {
  const Region::Member& member = region.members[m];
  if (member.is_before_windows || member.part == Part::view) return {};
  return core::set_of(region.axes[region.result_of(m)]) | member.reduced;
}

// The axes, beside taps, that a tile must span for a member's sake.
AxisSet needed_by(const Region& region, std::size_t m) {
  const Region::Member& member = region.members[m];
  // Windows with one channel, beside others with many, are taken once for all of those.
  if (member.part == Part::windows) return all_axes(region) & ~loops_of(region, m).value();
  // No member waits for the last one's result, so a sum there can be gathered from tile to tile.
  const bool adds_up = member.op->as<ops::Sum>() != nullptr || member.op->as<ops::BinaryOp>() != nullptr;
  return adds_up && m + 1 == region.members.size() ? AxisSet() : member.reduced;
}

}  // namespace

std::optional<Region::Objection> Region::choose_whole_axes() {
  std::vector<Index> demands;
  for (std::size_t m = 0; m < members.size(); ++m) {
    if (members[m].part == Part::windows) whole |= core::set_of({axes[result_of(m)][-1]});
    whole |= needed_by(*this, m);
    demands.push_back(elements_along(*this, needed_by(*this, m)));
  }

  const auto greediest = std::ranges::max_element(demands);
  const Index row = whole[static_cast<std::size_t>(sizes.size()) - 1] ? 1 : std::min(sizes[-1], least_row);
  for (std::size_t m = 0; m < members.size() && *greediest > 1; ++m) {
    const AxisSet loops = loops_of(*this, m).value_or(AxisSet());
    const Index tile = elements_along(*this, loops & whole) * row;
    if (tile > std::max(cached_elements, elements_along(*this, loops) / least_tiles))
      return Objection{static_cast<std::size_t>(greediest - demands.begin()),
                       text("it needs ", tile, " values at a time, which do not fit the cache")};
  }

  for (std::size_t m = members.size(); m-- > 0;) {
    if ((loops_of(*this, m).value_or(all_axes(*this)) | whole) != all_axes(*this))
      return Objection{m, "its result is smaller than the formula's, which would work it out over and over"};
  }
  return {};
}

}  // namespace tarn::graph
