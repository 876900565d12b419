// Finds places in the arena. Buffers that are not alive at the same time can share bytes. So can a function's result
// and an input that dies there, if the result starts early enough for the writing to stay behind the reading.
#include <numeric>

#include "schedule.hpp"

namespace tarn::codegen {
namespace {

struct Lifetime {
  // Another that is alive at some time with this one, which must not start between `before` and `after` bytes from it.
  struct Rival {
    std::size_t index;
    Index before, after;
  };

  Buffer* buffer;
  Index bytes;
  std::size_t first, last;  // Functions.
  std::vector<Rival> rivals{};
  Index start = 0;
};

// They are in the order of their first functions.
std::vector<Lifetime> lifetimes_in(const Schedule& schedule) {
  Index alignment = 4;
  std::vector<Lifetime> all;
  std::map<const Buffer*, std::size_t> known;
  for (std::size_t f = 0; f < schedule.functions.size(); ++f) {
    for (Buffer* buffer : schedule.functions[f].buffers) {
      if (buffer->place != Buffer::arena) continue;
      if (known.try_emplace(buffer, all.size()).second) all.push_back({buffer, buffer->bytes(), f, f});
      all[known[buffer]].last = f;
      alignment = std::max(alignment, bytes_in(buffer->type));
    }
  }
  const auto aligned = [&](Index bytes) { return core::ceil_div(bytes, alignment) * alignment; };
  for (Lifetime& each : all) each.bytes = aligned(each.bytes);
  for (std::size_t old = 0; old < all.size(); ++old) {
    for (std::size_t next = old + 1; next < all.size() && all[next].first <= all[old].last; ++next) {
      const Function& maker = schedule.functions[all[next].first];
      const bool may_overlap = all[next].buffer == maker.result && all[old].last == all[next].first &&
                               !all[old].buffer->is_scratch && maker.leads.contains(all[old].buffer);
      const Index lead =
          may_overlap ? std::min(aligned(maker.leads.at(all[old].buffer)), all[next].bytes) : all[next].bytes;
      all[next].rivals.push_back({old, lead, all[old].bytes});
      all[old].rivals.push_back({next, all[old].bytes, lead});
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
    std::vector<std::pair<Index, Index>> barred;
    for (const auto& [rival, before, after] : next.rivals) {
      if (is_placed[rival]) barred.emplace_back(all[rival].start - before, all[rival].start + after);
    }
    std::ranges::sort(barred);
    next.start = 0;
    for (const auto& [low, high] : barred) {
      if (low < next.start) next.start = std::max(next.start, high);
    }
    is_placed[index] = true;
    size = std::max(size, next.start + next.bytes);
  }
  return size;
}

// The best order is hard to find. Here those that end highest go first in the next round.
void improve(std::vector<Lifetime>& all, std::vector<std::size_t> order, Schedule& schedule) {
  for (int round = 0; round < 32; ++round) {
    const Index size = fit_in_order(all, order);
    if (size < schedule.arena_bytes) {
      schedule.arena_bytes = size;
      for (const Lifetime& each : all) each.buffer->start = each.start;
    }
    const auto ends_high = [&](std::size_t i) { return all[i].start + all[i].bytes >= schedule.arena_bytes; };
    std::stable_partition(order.begin(), order.end(), ends_high);
  }
}

Index bytes_covered(std::vector<const Buffer*> buffers) {
  std::ranges::sort(buffers, {}, &Buffer::start);
  Index covered = 0, end = 0;
  for (const Buffer* buffer : buffers) {
    const Index from = std::max(end, buffer->start);
    end = std::max(end, buffer->start + buffer->bytes());
    covered += end - from;
  }
  return covered;
}

}  // namespace

void plan_arena(Schedule& schedule) {
  std::vector<Lifetime> all = lifetimes_in(schedule);
  std::vector<std::size_t> order(all.size());
  std::iota(order.rbegin(), order.rend(), 0);
  schedule.arena_bytes = INT64_MAX;
  // No one order is best for all graphs: try the last first, and the first first, each also with the largest first.
  for (int direction = 0; direction < 2; ++direction) {
    std::vector<std::size_t> by_size = order;
    std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t i) { return all[i].bytes; });
    improve(all, order, schedule);
    improve(all, by_size, schedule);
    std::ranges::reverse(order);
  }

  std::vector<std::vector<const Buffer*>> alive(schedule.functions.size());
  std::vector<Index> sums(alive.size());
  for (const Lifetime& each : all) {
    for (std::size_t f = each.first; f <= each.last; ++f) {
      alive[f].push_back(each.buffer);
      schedule.peak_bytes = std::max(schedule.peak_bytes, sums[f] += each.bytes);
    }
  }
  for (std::size_t f = 0; f < alive.size(); ++f) schedule.functions[f].live_bytes = bytes_covered(alive[f]);
}

}  // namespace tarn::codegen
