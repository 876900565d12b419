// A plan holds all that an op can work out from shapes alone. It never changes, so threads share it, and it is kept for
// the next call with those shapes.
#pragma once

#include <tarn/core/windows.hpp>

#include <memory>
#include <span>

namespace tarn::core {

/// All that a plan depends on, as numbers. The SIMD level and the thread count are always among them.
class PlanKey {
 public:
  /// `kind` is an address that stands for the plan's type.
  template <class... Parts>
  explicit PlanKey(const void* kind, const Parts&... parts) {
    start(kind);
    (add(parts), ...);
  }
  bool operator<(const PlanKey& other) const { return numbers_ < other.numbers_; }

 private:
  void start(const void* kind);
  void add(Index number) { numbers_.at(count_++) = number; }
  void add(const Shape& shape);
  void add(std::span<const Axis> axes);

  std::size_t count_ = 0;
  std::array<Index, 48> numbers_{};
};

std::shared_ptr<const void> find_plan(const PlanKey& key);
/// All plans are dropped when their tables come to 32 MB.
void keep_plan(const PlanKey& key, std::shared_ptr<const void> plan, Index table_bytes);

/// The Plan for `parts`, from make() if there is none yet. A Plan has a member `table_bytes()`.
template <class Plan, class Make, class... Parts>
std::shared_ptr<const Plan> cached_plan(Make make, const Parts&... parts) {
  static char kind = 0;
  const PlanKey key(&kind, parts...);
  if (const auto found = find_plan(key)) return std::static_pointer_cast<const Plan>(found);
  std::shared_ptr<const Plan> plan = make();
  keep_plan(key, plan, plan->table_bytes());
  return plan;
}

}  // namespace tarn::core
