file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/fast/level.cpp$")
if(WIN32)
  list(FILTER sources EXCLUDE REGEX "/src/runtime/os/posix.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/src/runtime/os/windows[a-z_]*.cpp$")
endif()
tarn_layer(core ${sources})
target_include_directories(tarn_core SYSTEM PUBLIC "$<BUILD_INTERFACE:${TARN_xtensor_INCLUDE};${TARN_xtl_INCLUDE}>")
target_link_libraries(tarn_core PRIVATE Threads::Threads $<$<PLATFORM_ID:Windows>:synchronization>)
tarn_flags(tarn_core -fno-math-errno $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=cheap -ftree-vectorize>)
# All of the number crunching is here, and users who debug their own code still want that quick.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT TARN_SANITIZED)
  tarn_flags(tarn_core -O2)
endif()
set_target_properties(tarn_core PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP numbers)
tarn_unity_groups(src/io)
# The system's headers keep their macros to themselves. Files may be larger than 2 GiB on 32-bit machines too.
set_source_files_properties(src/runtime/os/posix.cpp src/runtime/os/windows.cpp src/runtime/os/windows_paths.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS "_FILE_OFFSET_BITS=64;NOMINMAX")

# The kernels, once for each instruction set. They are optimised in any build, and never merged with other code by LTO.
function(tarn_level name arch bytes registers)
  set(target tarn_kernels_${name})
  add_library(${target} OBJECT src/fast/level.cpp)
  tarn_strict(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(${target} PRIVATE include src)
  target_include_directories(${target} SYSTEM PRIVATE ${TARN_xsimd_INCLUDE})
  string(TOUPPER ${name} upper)
  target_compile_definitions(${target} PRIVATE TARN_${upper} TARN_LEVEL=${name} TARN_LEVEL_NAME="${name}"
                             TARN_ARCH=${arch} TARN_VECTOR_BYTES=${bytes} TARN_REGISTERS=${registers})
  tarn_flags(${target} -fno-lto -fno-math-errno -fno-strict-aliasing -Wno-psabi ${ARGN})
  # GCC would keep pairs of offsets in vector registers, of which the product has none to spare.
  tarn_flags(${target} $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
  if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # There GCC aligns the stack to only 16 bytes, yet spills wider vectors with moves that need more (its bug 54412).
    tarn_flags(${target} -Wa,-muse-unaligned-vector-move)
  endif()
  if(TARN_SANITIZED)
    target_compile_definitions(${target} PRIVATE TARN_SANITIZED)
    # xsimd's exp converts lanes that are out of range, and then discards them.
    tarn_flags(${target} -fno-sanitize=float-cast-overflow)
  else()
    tarn_flags(${target} -O2 $<$<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>:-g0>)
  endif()
  target_sources(tarn_core PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# From the narrowest up: of a function that several levels have, the linker keeps the first.
set(avx2 avx2 xsimd::fma3<xsimd::avx2> 32 16 -mavx2 -mfma)
if(TARN_PROCESSOR STREQUAL x86_64 AND TARN_ONLY_AVX2)
  target_compile_definitions(tarn_core PRIVATE TARN_X86_KERNELS TARN_ONLY_AVX2)
  tarn_level(${avx2})
elseif(TARN_PROCESSOR STREQUAL x86_64)
  target_compile_definitions(tarn_core PRIVATE TARN_X86_KERNELS)
  tarn_level(sse2 xsimd::sse2 16 16)
  tarn_level(${avx2})
  tarn_level(avx512 xsimd::avx512dq 64 32 -mfma -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
  # GCC 12 warns about the placeholder values in its own AVX-512 header.
  tarn_flags(tarn_kernels_avx512 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION MATCHES "^(18|19|20)\\.")
    tarn_flags(tarn_kernels_avx512 -mevex512) # These have a switch for 512 bits, which Zig turns off.
  endif()
elseif(TARN_PROCESSOR STREQUAL aarch64)
  target_compile_definitions(tarn_core PRIVATE TARN_NEON_KERNELS)
  tarn_level(neon xsimd::neon64 16 32)
endif()
