#!/usr/bin/env bash
# Runs the tarn command for Windows under Wine, and passes runs between it and Linux's.
# Usage: wine.sh FOLDER_OF_LINUX_PROGRAMS FOLDER_OF_WINDOWS_PROGRAMS
set -Eeuo pipefail
PATH=$1:$PATH
windows=(wine "$2/tarn.exe")
source_dir=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO"; tail -n 20 out err' ERR
cd "$work"
touch out err
data='données 数据' # No code page of Windows but UTF-8 has all of these.
mkdir "$data"
make_data "$data"
recipe=(--data "$data" --model "$source_dir/examples/models/poolnet.json" --epochs 12 --batch-size 50 --flip)

# stop_early FOLDER COMMAND...: starts a run, sees that it keeps its folder to itself, and presses Ctrl-C.
stop_early() {
  : >out
  "${@:2}" train "${recipe[@]}" --out "$1" >out 2>&1 &
  local run=$! status=0
  until grep -q '^epoch 1 done' out || ! kill -0 $run; do sleep 0.01; done
  kill -STOP $run
  "${@:2}" train --resume --out "$1" 2>err || true
  kill -CONT $run
  kill -INT $run
  wait $run || status=$?
  grep -q "$1: another process is training" err
  [ $status = 130 ]
  grep -q "stopped and saved.*$1" out
}

echo "A stopped run ends with the same bits as a whole one, on the same kernels as on Linux."
"${windows[@]}" train "${recipe[@]}" --out whole >trained
tarn train "${recipe[@]}" --out linux >out
grep -F "$(grep -o '[a-z0-9]* kernels' out)" trained
stop_early 'Лауф 🙂' "${windows[@]}"
cp -r 'Лауф 🙂' begun_on_windows
"${windows[@]}" train --resume --out 'Лауф 🙂' >out
for file in last.safetensors best.safetensors metrics.jsonl; do cmp whole/$file "Лауф 🙂/$file"; done

echo "Each system opens the other's checkpoints, and finishes its runs."
for run in whole linux; do
  tarn predict $run "$data" --top 1 | awk '{ print $3 }' >expected
  "${windows[@]}" predict $run "$data" --top 1 | awk '{ print $3 }' >out
  [ "$(sort -u out | wc -l)" = 10 ]
  cmp expected out
done
tarn train --resume --out begun_on_windows --data "$data" >out
grep -Eq '^test accuracy (9.|100)' out
stop_early begun_on_linux tarn
"${windows[@]}" train --resume --out begun_on_linux --data "$data" >out
grep -Eq '^test accuracy (9.|100)' out

echo "A run is overwritten, and a path may start with a slash."
"${windows[@]}" train "${recipe[@]}" --epochs 2 --out whole --overwrite >out
[ "$(ls -A whole | xargs)" = 'best.safetensors held-out.csv held-out.json last.safetensors metrics.jsonl report.html' ]
[ "$(wc -l <whole/metrics.jsonl)" = 2 ]
"${windows[@]}" eval "$work/whole" --data "$data" >out

echo "Folders of pictures may have any names, and paths either slash."
mkdir -p 写真/{bruit,rampe\ é}
for i in $(seq 12); do
  cp "$source_dir/tests/files/noise.png" "写真/bruit/$i ß.png"
  cp "$source_dir/tests/files/progressive.jpg" "写真/rampe é/$i.jpg"
done
"${windows[@]}" train --data '.\写真\' --shape 3,16,16 >out
"${windows[@]}" predict 'runs\run-1' '写真\rampe é' '写真/bruit/1 ß.png' --top 1 >out
[ "$(grep -Ec 'jpg +rampe é |ß.png +bruit ' out)" = 13 ]
"${windows[@]}" export runs/run-1 模型.onnx >out
[ "$(tarn predict 模型.onnx 写真/bruit --top 1 | grep -c 'png *bruit ')" = 12 ]
