#pragma once

#include <filesystem>

namespace tarn::core {

/// The cores' worth of time that Linux control groups grant this process, rounded up, or 0 for no limit.
/// `root` is the folder that holds proc/ and sys/.
int cpu_quota(const std::filesystem::path& root);

/// The thread count to use when the program sets none.
int default_thread_count();

}  // namespace tarn::core
