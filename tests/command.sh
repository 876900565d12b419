#!/usr/bin/env bash
# Runs the tarn command and the examples as a user would. Usage: command.sh FOLDER_OF_PROGRAMS
set -euo pipefail
PATH=$1:$PATH
models=$(cd "$(dirname "$0")/../examples/models" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO"; cat out err' ERR
cd "$work"
touch out err
mkdir data
make_data data

# refuses PATTERN ARGUMENTS...: tarn exits with 1, and one line on stderr that matches.
refuses() {
  local status=0
  tarn "${@:2}" >out 2>err || status=$?
  [ "$status" = 1 ] && [ "$(wc -l <err)" = 1 ] && grep -q -- "$1" err
}

quickstart data >out
grep -Eq '^test accuracy (9.|100)' out

autograd_tour >out
custom_pooling >out
signals_and_volumes >out
compare_pooling data >out
[ "$(grep -c '%' out)" = 7 ]

tarn train --data data --model "$models/poolnet.json" --epochs 2 --threads 2 --profile --out run >out
grep -q 'FractionalMaxPool2d' out
grep -q 'kernels, 2 threads' out
grep -Eq '^epoch 2/2 100% +loss [0-9.]+ +[0-9]+ images/s +0:00 left$' out
grep -q 'backward calls' out
tail -n 1 out | grep -Eq '^test accuracy (9.|100)\.[0-9]{2}%$'
[ -s run/last.safetensors ]

refuses 'nowhere' train --data nowhere --model "$models/lenet.json"
refuses 'nothing.json' train --data data --model nothing.json
refuses 'channels' train --data data --model "$models/resnet8.json"
refuses 'epochs' train --data data --model "$models/lenet.json" --epochs 0
TARN_SIMD=mmx refuses 'TARN_SIMD' train --data data --model "$models/lenet.json"
head -c 1000 data/train-images-idx3-ubyte >short
mv short data/train-images-idx3-ubyte
refuses 'train-images-idx3-ubyte.*cut off' train --data data --model "$models/lenet.json"
