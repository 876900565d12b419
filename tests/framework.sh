# The part of check.sh that builds tarn without its extras, as on a machine that lacks their libraries.

# Fills a folder with headers and libraries under the names of the extras' own, which stop any build that uses them.
make_decoys() {
  local name
  for name in zlib.h archive.h archive_entry.h utf8proc.h iconv.h png.h jpeglib.h tiffio.h webp/decode.h stb_image.h \
    stb/stb_image.h protozero/pbf_reader.hpp protozero/pbf_writer.hpp fast_float/fast_float.h CLI/CLI.hpp sndfile.h; do
    mkdir -p "$(dirname "$1/$name")"
    echo "#error The framework must not use $name." >"$1/$name"
  done
  for name in z archive utf8proc iconv png png16 jpeg tiff webp webpdemux sndfile; do
    echo "ASSERT(0, \"The framework must not link lib$name.\")" >"$1/lib$name.so"
  done
}

# As a user would, against the installed package.
build_quickstart() {
  rm -rf "$work/prefix" "$work/build"
  cmake --install build/framework --prefix "$work/prefix" >/dev/null
  cmake -S tests/consumer -B "$work/build" "${flags[@]}" -DCMAKE_PREFIX_PATH="$work/prefix" -DLIBRARY=tarn::framework \
    -DSOURCE="$root/examples/quickstart.cpp"
  cmake --build "$work/build"
}

# train_and_measure LIMIT_IN_BYTES
train_and_measure() {
  local quickstart=$work/build/consumer size
  "$quickstart" "$work" | tee "$work/said"
  awk '/^test accuracy/ { accuracy = $3 + 0 } END { exit accuracy < 88 }' "$work/said"
  strip "$quickstart"
  size=$(stat -c %s "$quickstart")
  echo "The stripped quickstart has $size bytes, and must have fewer than $1."
  ((size < $1))
}

check_framework() {
  install_packages dataset-fashion-mnist
  local work=$root/build/framework-user file
  rm -rf "$work"
  make_decoys "$work/decoys"
  local flags=(-DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS="-I$work/decoys" -DCMAKE_EXE_LINKER_FLAGS="-L$work/decoys")
  build_and_test framework -DTARN_EXTRAS=OFF -DTARN_ONLY_AVX2=OFF "${flags[@]}"

  build_quickstart
  # Each search for a package, a header or a library leaves a variable in the cache, whether it finds one or not.
  if grep -iE '^[^/#:]*(zlib|archive_|_archive|utf8proc|protozero|fast_float|cli11|iconv|png|jpeg|tiff|webp|stb|sndfile)[^:]*:' \
    build/framework/CMakeCache.txt "$work/build/CMakeCache.txt" | grep -v :CPACK_; then
    echo "CMake looked for a library of the extras." >&2
    return 1
  fi

  local packed=/usr/share/datasets/fashion-mnist
  if "$work/build/consumer" "$packed" 2>"$work/said"; then return 1; fi
  grep gunzip "$work/said"
  for file in "$packed"/*.gz; do gunzip <"$file" >"$work/$(basename "$file" .gz)"; done
  train_and_measure 4200000

  # By default a program has the kernels three times, once for each instruction set, and they are two thirds of it.
  cmake -S . -B build/framework -DTARN_ONLY_AVX2=ON
  cmake --build build/framework --parallel "$jobs" --target tarn_{core,autograd,nn}
  build_quickstart
  train_and_measure 2500000
}
