#include "fast/plan_cache.hpp"

#include <tarn/core/parallel.hpp>

#include <map>
#include <mutex>

#include "fast/table.hpp"

namespace tarn::core {
namespace {

struct KeptPlans {
  std::mutex mutex;
  std::map<PlanKey, std::shared_ptr<const void>> plans;
  Index bytes = 0;
};

// Never destroyed: ops may still run while the program ends.
KeptPlans& kept_plans() {
  static auto* const instance = new KeptPlans;
  return *instance;
}

}  // namespace

void PlanKey::start(const void* kind) {
  add(reinterpret_cast<std::intptr_t>(kind));
  add(reinterpret_cast<std::intptr_t>(&kernels::current_level()));
  add(num_threads());
}

void PlanKey::add(const Shape& shape) {
  add(shape.size());
  for (const Index size : shape) add(size);
}

void PlanKey::add(std::span<const Axis> axes) {
  for (const Axis& a : axes) {
    for (const Index n :
         {static_cast<Index>(a.kind), a.input, a.output, a.kernel, a.stride, a.dilation, a.before, a.after})
      add(n);
  }
}

std::shared_ptr<const void> find_plan(const PlanKey& key) {
  KeptPlans& kept = kept_plans();
  const std::lock_guard lock(kept.mutex);
  const auto found = kept.plans.find(key);
  return found == kept.plans.end() ? nullptr : found->second;
}

void keep_plan(const PlanKey& key, std::shared_ptr<const void> plan, Index table_bytes) {
  constexpr Index limit = 32 << 20;
  const Index bytes = table_bytes + 4096;  // For the key and the plan itself.
  if (bytes > limit) return;
  KeptPlans& kept = kept_plans();
  const std::lock_guard lock(kept.mutex);
  if (kept.bytes + bytes > limit) {
    kept.plans.clear();
    kept.bytes = 0;
  }
  if (kept.plans.emplace(key, std::move(plan)).second) kept.bytes += bytes;
}

}  // namespace tarn::core
