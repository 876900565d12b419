#include <tarn/core/error.hpp>
#include <tarn/core/simd.hpp>

#include <atomic>
#include <cstdlib>

#include "kernels/table.hpp"

namespace tarn::kernels {

// kernels/level.cpp defines those of these that the target processor can have.
// clang-format off
namespace scalar { extern const Level level; }
namespace sse2 { extern const Level level; }
namespace avx2 { extern const Level level; }
namespace avx512 { extern const Level level; }
namespace neon { extern const Level level; }
// clang-format on

namespace {

std::vector<Level> detect_levels() {
  std::vector<Level> levels{scalar::level};
#if defined(TARN_X86_KERNELS)
  // xsimd 8's own detection reads the wrong CPUID bits.
  __builtin_cpu_init();
  levels.push_back(sse2::level);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) levels.push_back(avx2::level);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    levels.push_back(avx512::level);
  }
#elif defined(TARN_NEON_KERNELS)
  levels.push_back(neon::level);
#endif
  return levels;
}

const std::vector<Level>& levels() {
  static const auto* const all = new std::vector<Level>(detect_levels());  // Outlives static users.
  return *all;
}

const Level& find_level(std::string_view who, std::string_view name) {
  for (const Level& level : levels()) {
    if (level.name == name) return level;
  }
  fail(who, ": '", name, "' is not a level that this CPU has; choose from ", joined(simd_levels()));
}

std::atomic<const Level*> chosen = nullptr;

}  // namespace

const Level& current_level() {
  if (chosen == nullptr) {
    const char* forced = std::getenv("TARN_SIMD");
    chosen = forced != nullptr && *forced != '\0' ? &find_level("TARN_SIMD", forced) : &levels().back();
  }
  return *chosen;
}

}  // namespace tarn::kernels

namespace tarn {

std::string simd_level() { return kernels::current_level().name; }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  for (const kernels::Level& level : kernels::levels()) names.emplace_back(level.name);
  return names;
}

void set_simd_level(std::string_view level) { kernels::chosen = &kernels::find_level("set_simd_level", level); }

}  // namespace tarn
