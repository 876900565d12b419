# The parts of check.sh that build for another processor or system. What they download goes under build/, with package
# lists of its own, so that the system stays as it is.

# private_apt FOLDER OPTIONS_AND_COMMAND...
private_apt() {
  mkdir -p "$1/lists/partial"
  (cd "$1" && apt-get -qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o APT::Sandbox::User="$(id -un)" "${@:2}")
}

# Sets `flags` to use Debian's libraries that are only headers. They are copied, as /usr/include has Linux's own too.
use_headers() {
  local copy=$root/build/packages-headers name
  mkdir -p "$copy"
  dpkg -L libxsimd-dev libxtensor-dev xtl-dev nlohmann-json3-dev libcli11-dev catch2 libprotozero-dev libfast-float-dev \
    libstb-dev | grep -E '\.(h|hpp|cmake|a)$' | xargs cp --parents --preserve=timestamps --target-directory "$copy"
  flags=(-DTARN_{protozero,fast_float}_HEADERS="$copy/usr/include" -DTARN_stb_HEADERS="$copy/usr/include/stb")
  for name in xsimd xtensor xtl nlohmann_json CLI11 Catch2; do
    flags+=("-D${name}_DIR=$(find "$copy/usr" -path "*/cmake/$name" -print -quit)")
  done
}

# Debian's sources of the libraries, to build for another system. They stand in for what CMake fetches.
sources=$root/build/packages-sources
use_sources() {
  install_packages dpkg-dev
  if [[ ! -d $sources/libarchive ]]; then
    mkdir -p "$sources"
    local mirror name
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | sed -n 1p)
    echo "deb-src $mirror bookworm main" >"$sources/sources.list"
    local apt=(private_apt "$sources" -o "Dir::Etc::SourceList=$sources/sources.list" -o Dir::Etc::SourceParts=-)
    "${apt[@]}" update
    for name in zlib utf8proc libpng1.6 libjpeg-turbo libarchive; do
      "${apt[@]}" source --download-only "$name"
      rm -rf "${sources:?}/$name"
      dpkg-source -q --no-check -x "$sources/${name}"_*.dsc "$sources/$name"
    done
  fi
  install -D /dev/null "$sources/zlib/win32/zlib1.rc" # Debian leaves it out. Only a library that is not built lists it.
  flags+=(-DFETCHCONTENT_SOURCE_DIR_TARN_{ZLIB="$sources/zlib",ARCHIVE="$sources/libarchive",UTF8PROC="$sources/utf8proc"})
}

# test_on_arm TOOLCHAIN TRIPLE TESTS
test_on_arm() {
  install_packages "g++-$2" qemu-user
  use_headers
  use_sources
  flags+=(-DCMAKE_DISABLE_FIND_PACKAGE_Iconv=ON) # The cross compiler's C library comes without iconv's tables.
  cmake -S . -B "build/$1" --toolchain "cmake/$1.cmake" "${flags[@]}" --no-warn-unused-cli -DTARN_WERROR=ON \
    -DTARN_BUILD_EXAMPLES=OFF -DTARN_IMAGES=OFF -DTARN_SOUNDS=OFF -DCMAKE_FIND_ROOT_PATH="/usr/$2" \
    -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY
  cmake --build "build/$1" --parallel "$jobs"
  ctest --test-dir "build/$1" --output-on-failure --parallel "$jobs" -R "$3"
}

check_arm() { test_on_arm aarch64 aarch64-linux-gnu 'kernels|convolution|plans|ops|pooling|modules|optimizers|arrays'; }
check_arm32() { test_on_arm arm32 arm-linux-gnueabihf 'arrays|files|formats|tables|checkpoints|modules|optimizers'; }

check_windows() {
  install_packages g++-mingw-w64-x86-64-posix libz-mingw-w64-dev wine wine64
  local prefix=$root/build/packages-windows mingw=/usr/x86_64-w64-mingw32 name
  export WINEPREFIX=$root/build/wine WINEDEBUG=-all WINEPATH=$prefix/iconv/Library/bin LC_ALL=C.UTF-8
  local target=(--toolchain "$root/cmake/mingw.cmake" -DCMAKE_BUILD_TYPE=Release --no-warn-unused-cli
    "-DCMAKE_FIND_ROOT_PATH=$prefix;$mingw" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY
    -DZLIB_LIBRARY=$mingw/lib/libz.a)
  use_headers
  use_sources
  for name in libpng1.6 libjpeg-turbo; do
    cmake -S "$sources/$name" -B "$prefix/$name" "${target[@]}" -DCMAKE_INSTALL_PREFIX="$prefix" -Wno-dev \
      -D{PNG_SHARED,PNG_TESTS,ENABLE_SHARED,WITH_SIMD,WITH_TURBOJPEG}=OFF >/dev/null
    cmake --build "$prefix/$name" --parallel "$jobs" --target install >/dev/null
  done
  if command -v micromamba >/dev/null; then # Debian has no iconv for Windows.
    [[ -d $prefix/iconv ]] || micromamba create --yes --quiet -p "$prefix/iconv" --platform win-64 --no-deps -c conda-forge libiconv
    flags+=(-DIconv_INCLUDE_DIR="$prefix/iconv/Library/include" -DIconv_LIBRARY="$prefix/iconv/Library/lib/iconv.lib")
  fi
  cmake -S . -B build/windows "${target[@]}" "${flags[@]}" -DTARN_WERROR=ON
  cmake --build build/windows --parallel "$jobs"

  # Whether such a move fails depends on where the stack happens to be, so tests alone would not show it.
  x86_64-w64-mingw32-objdump -d build/windows/bin/tarn.exe >build/windows/tarn.s
  grep -q 'vmovups.*%zmm' build/windows/tarn.s
  if grep -E -m 3 'vmov(ap[sd]|dqa[0-9]*) .*(\(.*%[yz]mm|%[yz]mm.*\()' build/windows/tarn.s; then return 1; fi

  wineboot --init
  ctest --test-dir build/windows --output-on-failure --parallel "$jobs"
  for name in $(basename -s .hpp examples/course/solutions/*.hpp); do wine build/windows/bin/course_solutions.exe "$name"; done
  cmake --preset release
  cmake --build --preset release --parallel "$jobs" --target tarn_command make_data
  bash tests/wine.sh "$root/build/bin" "$root/build/windows/bin"
}

# build_for_mac PROCESSOR TARGET
build_for_mac() {
  local tools=$root/build/packages-zig folder=$root/build/macos-$1 tool
  mkdir -p "$folder"
  for tool in cc c++ ar ranlib; do
    local options=''
    [[ $tool != c* ]] || options="-target $1-macos.13.3"
    printf '#!/bin/sh\nexec "%s" -m ziglang %s %s "$@"\n' "$tools/bin/python" "$tool" "$options" >"$folder/zig-$tool"
    chmod +x "$folder/zig-$tool"
  done
  # macOS has iconv. Zig has its header, but not the list of its symbols that the linker needs.
  printf '%s\n' '--- !tapi-tbd' 'tbd-version: 4' "targets: [ ${1/aarch64/arm64}-macos ]" 'install-name: /usr/lib/libiconv.2.dylib' \
    'exports:' "  - targets: [ ${1/aarch64/arm64}-macos ]" '    symbols: [ _iconv, _iconv_close, _iconv_open ]' '...' >"$folder/libiconv.tbd"
  # Nor has it most of CommonCrypto, which libarchive does without if this header names no version of macOS.
  install -D /dev/null "$folder/include/AvailabilityMacros.h"
  cmake -S . -B "$folder" "${flags[@]}" --no-warn-unused-cli -DTARN_WERROR=ON -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_PROCESSOR="$1" \
    -DCMAKE_{C_COMPILER="$folder/zig-cc",CXX_COMPILER="$folder/zig-c++",AR="$folder/zig-ar",RANLIB="$folder/zig-ranlib"} \
    -DCMAKE_INSTALL_NAME_TOOL=/bin/false -DCMAKE_FIND_ROOT_PATH="$folder" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
    -DIconv_INCLUDE_DIR="$folder" -DIconv_LIBRARY="$folder/libiconv.tbd" -DCMAKE_CXX_FLAGS=-g0 \
    "-DCMAKE_C_FLAGS=-g0 -I$folder/include -Dfdopen=fdopen" # Or Debian's zlib defines it away, as for Mac OS 9.
  cmake --build "$folder" --parallel "$jobs" --target "$2"
  file "$folder/bin/tarn" | grep "Mach-O 64-bit ${1/aarch64/arm64} executable"
}

check_macos() {
  install_packages python3-venv file
  /usr/bin/python3 -m venv build/packages-zig
  build/packages-zig/bin/pip install --quiet ziglang==0.14.1
  export ZIG_GLOBAL_CACHE_DIR=$root/build/packages-zig/cache
  use_headers
  use_sources
  build_for_mac aarch64 all
  build_for_mac x86_64 tarn_command
}
