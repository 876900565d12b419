#!/usr/bin/env bash
# Trains a model from a user's project in a folder of its own, which gets tarn in one of these ways:
#   consumer.sh installed|archive|deb BUILD_FOLDER [CMAKE_FLAGS...]
#   consumer.sh subdirectory|fetched CHECKOUT [CMAKE_FLAGS...]
set -euo pipefail
way=$1 from=$(cd "$2" && pwd)
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")/consumer" "$work/project"
cd "$work"

pack() { cpack --config "$from/CPackConfig.cmake" -G "$1" -B packed >/dev/null; }
case $way in
  installed) cmake --install "$from" --prefix "$work/first" >/dev/null && mv first prefix ;;
  archive) pack TGZ && mkdir prefix && tar -xzf packed/*.tar.gz -C prefix --strip-components 1 ;;
  deb) pack DEB && dpkg -x packed/*.deb root && mv root/usr prefix ;;
  subdirectory) set -- -DTARN_FOLDER="$from" "$@" ;;
  fetched) set -- -DTARN_URL="file://$from" -DTARN_TAG="$(git -C "$from" rev-parse HEAD)" "$@" ;;
esac
cmake -S project -B build -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON --no-warn-unused-cli \
  -DCMAKE_DISABLE_FIND_PACKAGE_{Catch2,CLI11,OpenMP}=ON "$@"
cmake --build build --parallel 2
build/consumer

fail() { echo "consumer.sh $way: $*" >&2 && exit 1; }
if [[ -e prefix/bin/tarn ]]; then
  prefix/bin/tarn --version
  # A program with a layer of its own trains, stops when its output is closed, resumes and predicts.
  for i in $(seq 40); do printf '%s\n' "$i.5,up" "-$i.5,down"; done >table.csv
  echo '[{"type": "Linear", "in_features": 1, "out_features": 4}, {"type": "Swish"},
         {"type": "Linear", "in_features": 4, "out_features": 2}]' >model.json
  build/own_layer train --data table.csv --model model.json --epochs 2000 --out run 2>err | grep -qm 1 ' done: ' || true
  grep -q 'stopped and saved' err || fail "the run did not stop"
  build/own_layer train --resume --out run >out
  [[ $(wc -l <run/metrics.jsonl) == 2000 ]] || fail "the run did not resume"
  echo '-7.5' >new.csv
  build/own_layer predict run new.csv --top 1 | grep ' down ' || fail "the prediction is wrong"
fi
if [[ $way == installed ]]; then
  # The framework needs none of the extras' libraries, which CMake cannot find under this root.
  cmake -S project -B bare -DLIBRARY=tarn::framework -DCMAKE_PREFIX_PATH="$work/prefix" --no-warn-unused-cli \
    -DCMAKE_FIND_ROOT_PATH="$work/nowhere" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY}=ONLY "$@"
  cmake --build bare
  bare/consumer
fi
commands_for() { grep '"command"' build/compile_commands.json | grep -E -- "$1"; }
! commands_for 'consumer\.cpp' | grep -E -- ' -(W|m|f|DTARN|O2)' || fail "tarn's flags reached the user's code"
! commands_for 'tarn_tests|tarn_command|quickstart' || fail "tarn's tests or examples were built"
if [[ $way == subdirectory || $way == fetched ]]; then
  commands_for 'level\.cpp' >kernel_commands
  ! grep -v -- ' -O2 ' kernel_commands || fail "the kernels are not optimised"
  cmake --install build --prefix "$work/theirs" >/dev/null
  [[ ! -e theirs ]] || fail "tarn added files to the user's install"
fi
strip build/consumer
size=$(stat -c %s build/consumer)
echo "The stripped program has $size bytes."
((size < 5000000)) || fail "that is 5 MB or more"
