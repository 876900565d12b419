#!/usr/bin/env bash
# Runs fuzz targets from seeds. What they learn, and any input that fails, stays in FOLDER/corpus.
# Usage: run.sh FOLDER SECONDS [TARGETS...]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
folder=$1 seconds=$2
shift 2
(($# > 0)) || set -- idx npy npz csv safetensors model onnx exif image layout pooling conv

seed() {
  case $1 in
    npy | npz | safetensors) cp "$root"/tests/files/*."$1" . ;;
    idx) printf '\0\0\10\2\0\0\0\2\0\0\0\3abcdef' | tee plain | gzip >packed ;;
    exif) printf 'MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0' >turned ;;
    image) cp "$root"/tests/files/*.{bmp,gif,pgm,ppm,tif,webp} "$root"/tests/files/{dim,alpha}.png . ;;
    onnx)
      cp "$root"/tests/files/onnx/script.onnx "$root"/tests/files/onnx/operators/*.onnx .
      grep -rhoE '"[A-Za-z_0-9]+"' "$root/nn/extras/onnx/in" | sort -u >../onnx.words
      ;;
    layout)
      printf 'Train/cat/1.png\nTrain/dog/1.png\ntest/test/cat/1.png\nval/2.png\n' >parts
      printf 'images/1.png\nimages/2.png\nlabels.csv:a,b,split/1.png,cat,train/2,dog,test\n' >listed
      printf 'x_train.csv:id,a/1,2/2,3\ny_train.csv:id,b/1,cat/2,dog\ntest.csv:a/1\n' >tables
      printf 'w/train/x.npy\nw/train/y.npy\nw/test/x.npy\n' >arrays
      ;;
    csv)
      printf '# note\n# a b c\n 1 2 0\n 3 4 1\n' >spaces
      printf 'a,b,label\n1,2.5,cat\n3,4e1,"dog"\n' >commas
      printf '\357\273\277Title\r\nid;a;b;class\r\n0;1,5;2;1\r\n1;3;4;0\r\n' >semicolons
      printf '1\t0\t255\n0\t7\t8\n' >tabs
      ;;
    model)
      cp "$root"/examples/models/*.json .
      grep -hoE '\{"type"[^{}]*\}' ./*.json "$root"/tests/bench/*pooling.json | sort -u | split -l 1
      grep -rhoE '"[A-Za-z_0-9]+"' "$root/nn/src/json" | sort -u >../model.words
      ;;
  esac
}

for target in "$@"; do
  corpus=$folder/corpus/$target
  mkdir -p "$corpus"
  (cd "$corpus" && seed "$target")
  flags=(-max_total_time="$seconds" -timeout=60 -max_len=4096 -rss_limit_mb=4096 -artifact_prefix="$corpus-")
  [[ ! -f $corpus.words ]] || flags+=(-dict="$corpus.words")
  [[ $target != pooling && $target != conv ]] || flags+=(-len_control=0 -max_len=128) # Enough for every argument.
  options=''
  if [[ $target == onnx ]]; then
    flags+=(-max_len=16384 -malloc_limit_mb=1000000000)
    options=allocator_may_return_null=1:max_allocation_size_mb=32 # libFuzzer itself takes 21.
  fi
  echo "Fuzzing $target for $seconds s"
  ASAN_OPTIONS=$options TARN_FUZZ=$target "$folder/bin/fuzz" "${flags[@]}" "$corpus" 2>"$corpus.log" || { tail -n 60 "$corpus.log"; exit 1; }
  tail -n 1 "$corpus.log"
done
