#!/usr/bin/env bash
# Every way in which tarn claims to build and run, on Debian 12 for x86-64. Each part builds under build/.
# Usage: check.sh [PARTS...]
set -euo pipefail
cd "$(dirname "$0")/.."
source cmake/packages.sh
root=$PWD
jobs=$(getconf _NPROCESSORS_ONLN)
clang=(-DCMAKE_CXX_COMPILER=clang++-19)

# build_and_test NAME CMAKE_FLAGS...
build_and_test() {
  cmake -S . -B "build/$1" -DTARN_WERROR=ON --no-warn-unused-cli "${@:2}"
  cmake --build "build/$1" --parallel "$jobs"
  ctest --test-dir "build/$1" --output-on-failure --parallel "$jobs"
}

under_sanitizer() {
  install_packages clang-19 libclang-rt-19-dev
  cmake --preset "$1"
  cmake --build --preset "$1" --parallel "$jobs"
  ctest --preset "$1" --parallel "$jobs"
}

build_release() {
  cmake --preset release
  cmake --build --preset release --parallel "$jobs"
}

# Sets `flags` to use these NAME=VERSION packages: from conda-forge if micromamba is there, and else as CMake fetches them.
use_versions() {
  local prefix=$root/build/packages-$1 name
  shift
  flags=()
  if command -v micromamba >/dev/null; then
    [[ -d $prefix/conda-meta ]] || micromamba create --yes --quiet -p "$prefix" -c conda-forge "$@"
    for name in xsimd xtensor xtl nlohmann_json Catch2 CLI11; do
      flags+=($(find "$prefix"/{lib,share}/cmake "$prefix/share" -maxdepth 1 -name "$name" -printf "-D${name}_DIR=%p\n" -quit 2>/dev/null || true))
    done
    # conda's Catch2 needs its own C++ library.
    flags+=("-DCMAKE_EXE_LINKER_FLAGS=-L$prefix/lib -Wl,-rpath,$prefix/lib")
  else
    flags=(-DCMAKE_DISABLE_FIND_PACKAGE_{xsimd,xtensor,xtl,nlohmann_json,Catch2,CLI11}=ON)
  fi
}
newest=(newest xsimd=13.2.0 xtensor=0.27.1 xtl=0.8.2 nlohmann_json=3.12.0 catch2=3.16.0 cli11=2.7.2)

check_gcc() { TARN_WERROR=ON ./run test; }

source tests/framework.sh

check_packages() {
  install_packages file
  build_release
  bash tests/consumer.sh archive build
  bash tests/consumer.sh deb build
}

check_large() {
  build_release
  build/bin/tarn_tests --filenames-as-tags --warn NoAssertions '[#large]'
}

# An instruction that leaked from a wide kernel into shared code would stop the program.
check_no_avx() {
  install_packages qemu-user
  build_release
  local old_cpu=(qemu-x86_64 -cpu qemu64)
  "${old_cpu[@]}" build/bin/readme_1
  "${old_cpu[@]}" build/bin/tarn_tests --filenames-as-tags '[#kernels],[#convolution],[#ops][live],[#pooling_fixtures],[#pooling_cases],[#modules],[#optimizers],[#formats]'
}

check_devices() {
  install_packages gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm clang-19 lld-19 wasi-libc \
    libclang-rt-19-dev-wasm32 chromium chromium-driver python3-selenium
  build_release
  CLANG=clang-19 /usr/bin/python3 -B tests/end_to_end/devices.py build/bin/tarn
}

check_course() {
  install_packages chromium chromium-driver python3-selenium dataset-fashion-mnist
  build_release
  for name in fashion race; do TARN_ANSWERS=$root/examples/course/solutions ./run exercise $name; done
  /usr/bin/python3 -B tests/end_to_end/teaching.py build/bin/tarn
}

check_subdirectory() { bash tests/consumer.sh subdirectory . -DBUILD_SHARED_LIBS=ON; }
check_fetched() { bash tests/consumer.sh fetched . -DCMAKE_BUILD_TYPE=Debug; }

check_clang() {
  install_packages clang-19
  build_and_test clang "${clang[@]}" -DBUILD_SHARED_LIBS=ON
}

check_gcc_newest() {
  use_versions "${newest[@]}"
  build_and_test gcc_newest "${flags[@]}" -DTARN_IMAGES=OFF -DTARN_SOUNDS=OFF
}

check_clang_newest() {
  install_packages clang-19
  use_versions "${newest[@]}"
  build_and_test clang_newest "${clang[@]}" "${flags[@]}"
}

check_xsimd14() {
  command -v micromamba >/dev/null || { echo "This part needs micromamba." >&2 && return 1; }
  use_versions xsimd14 xsimd=14.2.0
  cmake -S . -B build/xsimd14 "${flags[0]}"
  cmake --build build/xsimd14 --parallel "$jobs" --target tarn_kernels_{sse2,avx2,avx512}
}

check_libcxx() {
  install_packages clang-19 libc++-19-dev libc++abi-19-dev
  build_and_test libcxx "${clang[@]}" -DCMAKE_CXX_FLAGS=-stdlib=libc++
}

source tests/cross.sh

# Without unity files, which shows that each source includes what it needs.
check_debug() {
  cmake --preset debug -DTARN_WERROR=ON
  cmake --build --preset debug --parallel "$jobs" --target readme_1
  build/debug/bin/readme_1
}

check_asan() { under_sanitizer asan; }
check_tsan() { under_sanitizer tsan; }

all=(gcc framework packages large no_avx devices course subdirectory fetched clang gcc_newest clang_newest xsimd14 libcxx arm arm32 windows macos debug asan tsan)
(($# > 0)) || set -- "${all[@]}"
for part in "$@"; do
  [[ " ${all[*]} " == *" $part "* ]] || { echo "check: there is no part '$part'; choose from ${all[*]}" >&2 && exit 2; }
done
install_packages "${library_packages[@]}"
failed=()
for part in "$@"; do
  echo "== $part"
  # Not inside `if` or `||`, where a failing step would not end the part.
  set +e
  (
    set -e
    "check_$part"
  )
  (($? == 0)) || failed+=("$part")
  set -e
done
((${#failed[@]} == 0)) || { echo "check: these parts failed: ${failed[*]}" >&2 && exit 1; }
echo "check: all of these passed: $*"
