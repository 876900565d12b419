// The limits that Linux sets a container or a job. `root` is the folder that holds proc/ and sys/.
#pragma once

#include <tarn/core/shape.hpp>

#include <filesystem>
#include <limits>

namespace tarn::core::os {

inline constexpr Index unlimited = std::numeric_limits<Index>::max();

/// The cores' worth of time that this process is granted, rounded up.
Index cpu_quota(const std::filesystem::path& root);

/// In bytes.
Index memory_limit(const std::filesystem::path& root);

}  // namespace tarn::core::os
