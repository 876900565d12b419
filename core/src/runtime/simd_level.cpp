#include <tarn/core/compiler.hpp>
#include <tarn/core/error.hpp>
#include <tarn/core/simd.hpp>

#include <atomic>
#include <cstdlib>

#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::kernels {

// fast/level.cpp defines those of these that the target processor can have.
// clang-format off
namespace sse2 { extern const Level level; }
namespace avx2 { extern const Level level; }
namespace avx512 { extern const Level level; }
namespace neon { extern const Level level; }
// clang-format on

namespace {

#if defined(TARN_X86_KERNELS)
struct Features {
  unsigned eax, ebx, ecx, edx;
};

Features cpuid(unsigned leaf) {
  Features found{};
  TARN_CPUID(leaf, found.eax, found.ebx, found.ecx, found.edx);
  return found;
}

bool has_bits(unsigned word, std::initializer_list<unsigned> bits) {
  return std::all_of(bits.begin(), bits.end(), [&](unsigned bit) { return (word >> bit & 1U) != 0; });
}

// xsimd 8's own detection reads the wrong bits, and the compiler's needs a library that not every toolchain links.
void add_avx_levels(std::vector<Level>& levels) {
  enum : unsigned { fma = 12, has_xgetbv = 27, avx = 28 };                                       // In leaf 1.
  enum : unsigned { avx2 = 5, avx512f = 16, avx512dq, avx512cd = 28, avx512bw = 30, avx512vl };  // In leaf 7.
  enum : unsigned { xmm = 1, ymm, masks = 5, zmm_halves, more_zmm };                             // Registers.
  if (cpuid(0).eax < 7 || !has_bits(cpuid(1).ecx, {fma, has_xgetbv, avx})) return;
  unsigned saved = 0;
  TARN_XGETBV(saved);
  const unsigned sets = cpuid(7).ebx;
  if (!has_bits(saved, {xmm, ymm}) || !has_bits(sets, {avx2})) return;
  levels.push_back(kernels::avx2::level);
#ifndef TARN_ONLY_AVX2
  if (has_bits(saved, {masks, zmm_halves, more_zmm}) &&
      has_bits(sets, {avx512f, avx512dq, avx512cd, avx512bw, avx512vl}))
    levels.push_back(avx512::level);
#endif
}
#endif

std::vector<Level> detect_levels() {
  std::vector<Level> levels{Level{"scalar"}};
#if defined(TARN_X86_KERNELS)
#ifndef TARN_ONLY_AVX2
  levels.push_back(sse2::level);
#endif
  add_avx_levels(levels);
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

bool core::has_simd() { return kernels::table<float>().lanes > 0; }

std::string simd_level() { return kernels::current_level().name; }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  for (const kernels::Level& level : kernels::levels()) names.emplace_back(level.name);
  return names;
}

void set_simd_level(std::string_view level) { kernels::chosen = &kernels::find_level("set_simd_level", level); }

}  // namespace tarn
