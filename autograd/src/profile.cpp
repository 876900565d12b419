#include <tarn/autograd/profile.hpp>
#include <tarn/core/error.hpp>

#include <algorithm>
#include <iomanip>
#include <utility>
#include <vector>

#include "node.hpp"

namespace tarn {
namespace {

// Null while an op is being timed, so that the ops it calls are not.
thread_local Profile* listening = nullptr;

// The outermost timer of this thread, and how many there are.
thread_local OpGroup outermost;
thread_local int timers = 0;

}  // namespace

OpGroup current_group() { return timers > 1 ? outermost : OpGroup(); }

Profile::Profile() : outer_(std::exchange(listening, this)) {}

Profile::~Profile() { listening = outer_; }

double Profile::other_seconds() const {
  double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  for (const auto& [name, row] : rows_) seconds -= row.forward.seconds + row.backward.seconds;
  return std::max(seconds, 0.0);
}

OpTimer::OpTimer(std::string_view name, Pass pass) : profile_(listening) {
  if (timers++ == 0) {
    ++outermost.number;
    outermost.name[name.copy(outermost.name.data(), outermost.name.size() - 1)] = '\0';
  }
  if (profile_ == nullptr) return;
  Profile::Row& row = profile_->rows_[std::string(name)];
  cost_ = pass == Pass::forward ? &row.forward : &row.backward;
  listening = nullptr;
  work_at_start_ = core::shared_work();
  start_ = std::chrono::steady_clock::now();
}

void OpTimer::start_at_last_op() {
  if (profile_ != nullptr) start_ = profile_->last_op_ended_;
}

OpTimer::~OpTimer() {
  --timers;
  if (profile_ == nullptr) return;
  profile_->last_op_ended_ = std::chrono::steady_clock::now();
  cost_->seconds += std::chrono::duration<double>(profile_->last_op_ended_ - start_).count();
  ++cost_->calls;
  const core::SharedWork work = core::shared_work();
  cost_->work.total += work.total - work_at_start_.total;
  cost_->work.busiest += work.busiest - work_at_start_.busiest;
  listening = profile_;
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  const auto seconds = [](const auto& row) { return row.second.forward.seconds + row.second.backward.seconds; };
  std::vector<std::pair<std::string, Profile::Row>> rows(profile.rows().begin(), profile.rows().end());
  std::sort(rows.begin(), rows.end(), [&](const auto& a, const auto& b) { return seconds(a) > seconds(b); });
  rows.push_back({"(outside any op)", {.forward = {0, profile.other_seconds()}, .backward = {}}});
  double total = 0;
  for (const auto& row : rows) total += seconds(row);

  const auto columns = [](const auto& calls, const auto& time, const auto& share, const char* unit) {
    return text(std::fixed, std::setw(16), calls, std::setprecision(2), std::setw(11), time, std::setprecision(1),
                std::setw(7), share, unit);
  };
  out << text(std::left, std::setw(28), "op") << columns("forward calls", "ms", "share", " ")
      << columns("backward calls", "ms", "share", "\n");
  for (const auto& [name, row] : rows) {
    out << text(std::left, std::setw(28), name);
    for (const Profile::Cost& cost : {row.forward, row.backward}) {
      out << columns(cost.calls, 1e3 * cost.seconds, total > 0 ? 100 * cost.seconds / total : 0, "%");
    }
    out << '\n';
  }
  return out << text("total ", std::fixed, std::setprecision(2), 1e3 * total, " ms\n");
}

}  // namespace tarn
