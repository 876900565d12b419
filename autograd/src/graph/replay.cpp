// Keeps a function's plans, and finds the one for each piece of a call.
#include <deque>
#include <list>

#include "capture.hpp"
#include "plan.hpp"

namespace tarn::graph {

// What a call has done.
struct Report {
  std::string first_break;
  std::vector<std::shared_ptr<const std::string>> pieces;
};

class Plans::Cache {
 public:
  class Call;

  explicit Cache(Index calls) : wait(calls) {}

  // A plan is taken out while it runs, so threads that run at once come to have one each.
  template <class Condition>
  std::list<Plan> take(std::size_t piece, Condition is_wanted) {
    const std::lock_guard lock(mutex);
    if (piece >= idle.size()) idle.resize(piece + 1);
    std::list<Plan> taken;
    const auto found = std::ranges::find_if(idle[piece], is_wanted);
    if (found != idle[piece].end()) taken.splice(taken.begin(), idle[piece], found);
    return taken;
  }

  void put_back(std::list<Plan>& taken, std::size_t piece) {
    const std::lock_guard lock(mutex);
    idle[piece].splice(idle[piece].begin(), taken);
    if (std::ssize(idle[piece]) > most) idle[piece].pop_back();
  }

  void keep(Report report) {
    const std::lock_guard lock(mutex);
    last = std::move(report);
  }

  std::mutex mutex;
  std::deque<std::list<Plan>> idle;  // For the first piece of a call, the second, and so on. The latest come first.
  Workspaces workspaces;
  Report last;
  std::atomic<std::size_t> variables = 0, steps = 0;  // Of the last piece, to make room for the next.
  const Index wait;
};

class Plans::Cache::Call final : public Capture {
 public:
  Call(Cache& cache, std::span<const Tensor> arguments, const State& state)
      : Capture(false), cache_(cache), given_(arguments), state_(state) {
    reserve(cache.variables, cache.steps);
  }

  Report report;

 private:
  std::vector<Tensor> run(const Graph& piece, const std::string& reason) override {
    if (report.first_break.empty()) report.first_break = in_current_layer(reason);
    std::list<Plan> plan = cache_.take(report.pieces.size(), [&](const Plan& known) { return known.fits(piece); });
    if (plan.empty()) plan.emplace_back(piece, cache_.wait);
    std::vector<Tensor> results = plan.front().run(piece, cache_.workspaces);
    if (!state_.empty() && report.first_break.empty()) plan.front().remember(state_, piece, given_[0].array());
    cache_.variables = piece.variables.size();
    cache_.steps = piece.steps.size();
    report.pieces.push_back(plan.front().description());
    cache_.put_back(plan, report.pieces.size() - 1);
    return results;
  }

  Cache& cache_;
  std::span<const Tensor> given_;
  const State& state_;
};

Plans::Plans(Index wait) : cache_(std::make_unique<Cache>(wait)) {}

Plans::~Plans() = default;

void Plans::run(std::span<const Tensor> arguments, core::Callback<> function, const State& state) {
  if (is_capturing()) return function();  // Its ops are a part of that graph.
  Cache::Call call(*cache_, arguments, state);
  call.call(arguments, function);
  if (core::modes().detect_anomaly) call.report.first_break = "a DetectAnomaly wants to see each op";
  cache_->keep(std::move(call.report));
}

Tensor Plans::repeat(const Tensor& x, const State& state) {
  if (state.empty() || !x.defined() || core::modes().detect_anomaly) return {};
  std::list<Plan> plan = cache_->take(0, [&](const Plan& known) { return known.can_repeat(state, x.array()); });
  if (plan.empty()) return {};
  Tensor y = plan.front().repeat(x.array(), cache_->workspaces);
  cache_->keep({"", {plan.front().description()}});
  cache_->put_back(plan, 0);
  return y;
}

std::string Plans::first_break() const {
  const std::lock_guard lock(cache_->mutex);
  return cache_->last.first_break;
}

std::string Plans::describe() const {
  const std::lock_guard lock(cache_->mutex);
  std::string lines;
  for (const auto& piece : cache_->last.pieces) lines += (lines.empty() ? "" : "and then:\n") + *piece;
  return lines;
}

Index Plans::size() const {
  const std::lock_guard lock(cache_->mutex);
  Index count = 0;
  for (const std::list<Plan>& plans : cache_->idle) count += std::ssize(plans);
  return count;
}

void Plans::clear() {
  const std::lock_guard lock(cache_->mutex);
  for (std::list<Plan>& plans : cache_->idle) plans.clear();
  cache_->workspaces.clear();
  cache_->last = {};
}

}  // namespace tarn::graph
