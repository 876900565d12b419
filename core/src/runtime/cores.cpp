#include "runtime/cores.hpp"

#include <tarn/core/error.hpp>
#include <tarn/core/shape.hpp>

#include <sched.h>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace tarn::core {
namespace {

// 0 unless `value` is a positive whole number.
int positive_number(std::string_view value) {
  int number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  return error == std::errc() && end == value.data() + value.size() ? std::max(number, 0) : 0;
}

int quota_of_group(const std::filesystem::path& group) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {  // Version 2, or else version 1.
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(ceil_div(quota, period)) : 0;
}

int tighter(int a, int b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

}  // namespace

int cpu_quota(const std::filesystem::path& root) {
  int cores = 0;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // number:controllers:/path
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    std::filesystem::path group = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    // The limits of all enclosing groups hold too.
    cores = tighter(cores, quota_of_group(group));
    for (const auto& part : std::filesystem::path(line.substr(second + 1)).relative_path()) {
      cores = tighter(cores, quota_of_group(group /= part));
    }
  }
  return cores;
}

int default_thread_count() {
  if (const char* value = std::getenv("TARN_NUM_THREADS"); value != nullptr && *value != '\0') {
    check(positive_number(value) > 0, "TARN_NUM_THREADS: needs a positive whole number, got '", value, "'");
    return positive_number(value);
  }
  // Cluster schedulers set this one. It is not ours to refuse, and may hold a list.
  if (const char* value = std::getenv("OMP_NUM_THREADS"); value != nullptr && positive_number(value) > 0) {
    return positive_number(value);
  }
  int cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return std::max(tighter(cores, cpu_quota("/")), 1);
}

}  // namespace tarn::core
