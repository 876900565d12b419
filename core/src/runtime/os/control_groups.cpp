#include "runtime/os/control_groups.hpp"

#include <fstream>

namespace tarn::core::os {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& controllers, const std::string& wanted) {
  return (',' + controllers + ',').find(',' + wanted + ',') != std::string::npos;
}

// Version 1 has a folder for each list of controllers, whose name may have them in another order than proc/ has.
fs::path mount_of(const fs::path& mounts, const std::string& controller) {
  std::error_code no_mounts;
  for (const fs::directory_entry& entry : fs::directory_iterator(mounts, no_mounts)) {
    if (lists(entry.path().filename().string(), controller)) return entry.path();
  }
  return mounts / controller;
}

// The limits of all enclosing groups hold too.
Index tightest(const fs::path& root, const std::string& controller, Index (*limit_of)(const fs::path& group)) {
  Index limit = unlimited;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // number:controllers:/path
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool version_2 = controllers.empty();
    if (!version_2 && !lists(controllers, controller)) continue;
    fs::path group = root / "sys/fs/cgroup";
    if (!version_2) group = mount_of(group, controller);
    limit = std::min(limit, limit_of(group));
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path())
      limit = std::min(limit, limit_of(group /= part));
  }
  return limit;
}

}  // namespace

Index cpu_quota(const fs::path& root) {
  return tightest(root, "cpu", [](const fs::path& group) {
    Index quota = 0;
    Index period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {  // Version 2, or else version 1.
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? ceil_div(quota, period) : unlimited;
  });
}

Index memory_limit(const fs::path& root) {
  return tightest(root, "memory", [](const fs::path& group) {
    Index bytes = 0;
    if (!(std::ifstream(group / "memory.max") >> bytes)) std::ifstream(group / "memory.limit_in_bytes") >> bytes;
    return bytes > 0 ? bytes : unlimited;
  });
}

}  // namespace tarn::core::os
