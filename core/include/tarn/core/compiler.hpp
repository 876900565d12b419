// What tarn uses beyond standard C++. GCC and Clang have all of it, the latter also as clang-cl. These are macros, as a
// function that a kernel file compiled for AVX could be shared by the linker. This header is not installed.
#pragma once

// Store the result, wrapped around, and say whether it was.
#define TARN_ADD_OVERFLOWS __builtin_add_overflow
#define TARN_SUB_OVERFLOWS __builtin_sub_overflow
#define TARN_MUL_OVERFLOWS __builtin_mul_overflow

#define TARN_RESTRICT __restrict
#define TARN_PREFETCH __builtin_prefetch
#define TARN_PRAGMA(words) _Pragma(#words)
#define TARN_UNROLL(times) TARN_PRAGMA(GCC unroll times)
#define TARN_NOINLINE [[gnu::noinline]]
#define TARN_INLINE_ALL_CALLS [[gnu::flatten]]

// The compiler's own vector type, which has shuffles and conversions on every instruction set.
#define TARN_VECTOR_OF(bytes) [[gnu::vector_size(bytes)]]
#define TARN_CONVERT_LANES __builtin_convertvector
#define TARN_BIT_CAST __builtin_bit_cast
#define TARN_KEEP_IN_REGISTER(vector) asm("" : "+x"(vector))
#define TARN_KEEP_POINTER(pointer) asm("" : "+r"(pointer))  // As it is, and not worked out again from its parts.

#ifdef __clang__
#define TARN_SHUFFLE(Positions, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define TARN_SCHEDULE_EARLY
#else
#define TARN_SHUFFLE(Positions, a, b, ...) __builtin_shuffle(a, b, Positions{__VA_ARGS__})
#define TARN_SCHEDULE_EARLY [[gnu::optimize("schedule-insns", "sched-pressure")]]
#endif

// x86's instructions that tell what the processor has, and which of its registers the system saves.
#define TARN_CPUID(leaf, a, b, c, d) asm("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(leaf), "c"(0))
#define TARN_XGETBV(low) asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx")

// A type's readable name, which is the caller's to free, or null.
#if __has_include(<cxxabi.h>) && !defined(_MSC_VER)
#include <cxxabi.h>
#define TARN_DEMANGLE(name) abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
#else
#include <cstring>
#define TARN_DEMANGLE(name) _strdup(std::strchr(name, ' ') + 1)  // After "class" or "struct".
#endif
