// Finds places in the arena. That is a hard problem in general, but a few rounds of first fit nearly always reach the
// least size that is possible: the most bytes that are in use at one time.
#include <numeric>

#include "schedule.hpp"

namespace tarn::codegen {
namespace {

// Memory for a buffer, and for those that replace it element by element.
struct Lifetime {
  Index bytes;
  std::size_t first, last;  // Functions.
  std::vector<Buffer*> buffers{};
  std::vector<std::size_t> rivals{};  // The others that are alive at some time with it.
  Index start = 0;
};

// They are in the order of their first functions.
std::vector<Lifetime> lifetimes_in(const Schedule& schedule) {
  Index alignment = 4;
  std::map<const Buffer*, std::size_t> last_use, lifetime_of;
  for (std::size_t f = 0; f < schedule.functions.size(); ++f) {
    for (const Buffer* buffer : schedule.functions[f].buffers) {
      last_use[buffer] = f;
      if (buffer->place == Buffer::arena) alignment = std::max(alignment, bytes_in(buffer->type));
    }
  }
  std::vector<Lifetime> all;
  for (std::size_t f = 0; f < schedule.functions.size(); ++f) {
    const Function& function = schedule.functions[f];
    for (Buffer* buffer : function.buffers) {
      if (buffer->place != Buffer::arena || lifetime_of.contains(buffer)) continue;
      const auto can_be_replaced = [&](const Buffer* old) {
        return buffer == function.result && lifetime_of.contains(old) && function.replaceable.contains(old) &&
               last_use.at(old) == f && old->type == buffer->type && old->count == buffer->count;
      };
      const auto old = std::ranges::find_if(function.buffers, can_be_replaced);
      if (old == function.buffers.end()) all.push_back({core::ceil_div(buffer->bytes(), alignment) * alignment, f, f});
      const std::size_t index = old == function.buffers.end() ? all.size() - 1 : lifetime_of.at(*old);
      lifetime_of[buffer] = index;
      all[index].buffers.push_back(buffer);
      all[index].last = last_use.at(buffer);
    }
  }
  for (std::size_t a = 0; a < all.size(); ++a) {
    for (std::size_t b = a + 1; b < all.size() && all[b].first <= all[a].last; ++b) {
      all[a].rivals.push_back(b);
      all[b].rivals.push_back(a);
    }
  }
  return all;
}

// Gives each in turn the lowest place that is free, and returns the bytes that all take.
Index fit_in_order(std::vector<Lifetime>& all, const std::vector<std::size_t>& order) {
  std::vector<bool> is_placed(all.size());
  Index size = 0;
  for (const std::size_t index : order) {
    Lifetime& next = all[index];
    std::vector<std::pair<Index, Index>> taken;
    for (const std::size_t rival : next.rivals) {
      if (is_placed[rival]) taken.emplace_back(all[rival].start, all[rival].start + all[rival].bytes);
    }
    std::ranges::sort(taken);
    next.start = 0;
    for (const auto& [start, end] : taken) {
      if (start < next.start + next.bytes) next.start = std::max(next.start, end);
    }
    is_placed[index] = true;
    size = std::max(size, next.start + next.bytes);
  }
  return size;
}

}  // namespace

void plan_arena(Schedule& schedule) {
  std::vector<Lifetime> all = lifetimes_in(schedule);
  Index peak = 0;
  for (const Lifetime& each : all) {
    for (std::size_t f = each.first; f <= each.last; ++f) peak = std::max(peak, schedule.functions[f].live_bytes += each.bytes);
  }
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return all[index].bytes; });
  schedule.arena_bytes = INT64_MAX;
  for (int round = 0; round < 64 && schedule.arena_bytes > peak; ++round) {
    const Index size = fit_in_order(all, order);
    if (size < schedule.arena_bytes) {
      schedule.arena_bytes = size;
      for (const Lifetime& each : all) {
        for (Buffer* buffer : each.buffers) buffer->start = each.start;
      }
    }
    // Those that stuck out choose first in the next round.
    std::ranges::stable_partition(order, [&](std::size_t index) { return all[index].start + all[index].bytes > peak; });
  }
}

}  // namespace tarn::codegen
