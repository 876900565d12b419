#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tarn {

/// The kernels in use: "scalar", "sse2", "avx2", "avx512" or "neon". The default is the environment variable
/// `TARN_SIMD`, else the best that the CPU has.
std::string simd_level();

/// The levels that this CPU can run, from "scalar" to the best.
std::vector<std::string> simd_levels();

/// Switches to one of `simd_levels()`, or throws. No op may be running on another thread.
void set_simd_level(std::string_view level);

}  // namespace tarn
