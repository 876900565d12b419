# The parts of command.sh that hold `tarn train` to losing no run.

# rows COUNT: a table whose label is the sign of its first column.
rows() {
  echo 'x,y,label'
  for i in $(seq $(($1 / 2))); do printf '%s\n' "$i.5,$((i % 7)),up" "-$i.5,$((i % 5)),down"; done
}

# Starts a run that would go on for hours, and waits for its first epoch.
start_long_run() {
  : >long
  tarn train --epochs 100000000 "$@" >long 2>&1 &
  until grep -q 'epoch 1 done' long || ! kill -0 $!; do sleep 0.01; done
}

stopped_by() {
  local status=0
  kill "-$1" $!
  wait $! || status=$?
  [ "$status" = "$2" ]
}

folders() {
  rows 64 >table.csv
  for i in 1 2 3; do tarn train --data table.csv --epochs 2 --seed $i >"out$i" & done
  wait
  [ "$(cksum runs/run-{1,2,3}/last.safetensors | cut -d' ' -f1 | sort -u | wc -l)" = 3 ]
  rm -r runs/run-1
  tarn train --resume >out
  grep -q 'resuming runs/run-3' out

  start_long_run --data table.csv
  refuses 'run-4: another process' train --resume
  refuses 'another process' train --data table.csv --out runs/run-4 --overwrite
  stopped_by HUP 129
  grep -q 'stopped and saved' long
  (tarn train --resume 2>err || echo $? >status) | head -n 30 >out
  [ "$(cat status)" = 141 ]
  grep -q 'stopped and saved' err

  cp -r runs/run-2 before
  sed 's/up/\xFF/' table.csv >latin.csv
  refuses 'UTF-8' train --data latin.csv --out runs/run-2 --overwrite
  (ulimit -f 60 && refuses 'cannot write' train --data table.csv --out runs/run-2 --overwrite)
  refuses 'NaN.*old run' train --data table.csv --out runs/run-2 --overwrite --optimizer sgd --lr 1e30 --batch-size 4
  diff -r before runs/run-2
  tarn train --data table.csv --out runs/run-2 --overwrite --epochs 3 >out
  [ "$(wc -l <runs/run-2/metrics.jsonl)" = 3 ]
  [ "$(ls -A runs/run-2 | wc -l)" = 6 ]

  # A run that was killed before its first save has left an empty folder, or none.
  mkdir killed
  for folder in killed unmade; do
    refuses 'no run to resume.*--data' train --resume --out $folder
    tarn train --data table.csv --epochs 2 --seed 2 --out $folder --resume >out
  done
  tarn train --data table.csv --epochs 2 --seed 2 --out plain >out
  cmp plain/last.safetensors killed/last.safetensors
  for said in 'starting from' resuming; do
    tarn train --data table.csv --epochs 1 --weights plain/best.safetensors --out further --resume >out
    grep -q "$said" out
  done
  refuses 'shape.*cannot change' train --resume --out plain --shape 1,2

  # Of many short epochs, each has its line.
  tarn train --data table.csv --epochs 250 --out many >out
  [ "$(wc -l <many/metrics.jsonl)" = 250 ]
}

changes() {
  rows 64 >table.csv
  start_long_run --data table.csv --out run
  stopped_by TERM 143
  sed -i 's/up$/UP/; s/down$/up/; s/UP$/down/' table.csv
  refuses 'data has changed' train --resume --out run
  rows 64 | sed 's/^7.5/7.25/' >table.csv
  refuses 'data has changed' train --resume --out run

  mkdir -p here elsewhere
  cp "$source_dir"/tests/files/rows-{x,y}.npy here
  (cd here && tarn train --data rows-x.npy --label rows-y.npy --epochs 1 --out ../arrays >out)
  cp here/rows-x.npy elsewhere/rows-y.npy
  (cd elsewhere && tarn train --resume --out ../arrays >out)

  # On its own data, wherever that lies, a run is measured on what it held out. These labels can only be learnt by heart.
  (echo 'x,y,label' && for i in $(seq 40); do echo "$((i * 37 % 41)).5,$((i * i % 43)),$((i * 7 % 11 % 2))"; done) >noise.csv
  tarn train --data noise.csv --validation 0.25 --epochs 60 --out heart >trained
  cp noise.csv moved.csv
  for model in heart heart/best.safetensors; do
    tarn eval $model moved.csv >out
    [ "$(tail -n 1 out)" = "$(tail -n 1 trained)" ]
    grep -Eq '^training accuracy .* on the (29|30) examples' out
  done
  sed -i '2s/^/1/' noise.csv moved.csv
  tarn eval heart noise.csv >out
  grep -q '^partly training accuracy' out
  tarn eval heart moved.csv >out
  grep -q '^accuracy [0-9]' out
  tarn train --data noise.csv --validation 0 --epochs 1 --out heart --overwrite >out
  tarn eval heart noise.csv >out
  tail -n 1 out | grep -q '^training accuracy'

  # Edits keep the length of the header.
  rows 64 >table.csv
  tarn train --data table.csv --epochs 1 --out done >out
  cp done/last.safetensors whole
  LC_ALL=C sed 's/\[\\"down\\",\\"up\\"\]/[]               /' whole >done/last.safetensors
  refuses 'last.safetensors: .*classes' train --resume --out done
  refuses 'last.safetensors: .*classes' eval done/last.safetensors table.csv
  LC_ALL=C sed -E ':more; s/(history[\\":]*\[ *)[^] ]/\1 /; t more' whole >done/last.safetensors
  refuses 'last.safetensors: .*history' train --resume --out done
}

# tarn 0.1 wrote this run, and was stopped in the fourth of its six epochs.
old_run() {
  cp -r "$source_dir/tests/files/stopped-run" run
  tarn train --resume --out run --data run/table.csv >out
  grep -q 'validation accuracy 100.00%' out
  [ "$(wc -l <run/metrics.jsonl)" = 6 ]
  cmp <(head -n 3 run/metrics.jsonl) "$source_dir/tests/files/stopped-run/metrics.jsonl"
}

bad_data() {
  rows 64 >table.csv
  tarn train --data table.csv --epochs 1 --batch-size 2 --out run >out
  grep -aq 'tarn.batch_size":"2"' run/best.safetensors
  sed '6s/^[^,]*/3e38/' table.csv >huge.csv
  refuses 'huge.csv: row 5 .*too large' train --data huge.csv
  refuses 'huge.csv:5 .*too large' predict run huge.csv
  refuses 'huge.csv:5 .*too large' eval run huge.csv
  sed '2,$s/[a-z]*$/3/' table.csv >same.csv
  refuses "every label is '3'" train --data same.csv
  (echo 'x,label' && for i in $(seq 300); do echo "$i.5,$((i + 100))"; done) >measured.csv
  tarn train --data measured.csv --epochs 1 --out measured >out 2>err
  grep -q '300 different numbers.*measurements' err
  refuses "'x_test': an example has 1 values" train --data "$source_dir/tests/files/other-test-shape.npz"
  [ ! -e runs ]

  (cat table.csv && printf '1.5,1,a\033[2J\302\233b\n') >steering.csv
  tarn train --data steering.csv --epochs 1 --out steering >out 2>&1
  for format in --top=3 --csv --json; do tarn predict steering table.csv $format >>out; done
  tarn eval steering steering.csv >>out
  grep -qF 'a\u001b[2J\u009bb' out
  [ "$(cat out steering/report.html | LC_ALL=C grep -c $'\033\\|\302\233' || true)" = 0 ]
}

memory() {
  # 20,000 rows by 5,000 classes are 400 MB of probabilities.
  rows 20000 >table.csv
  echo '[{"type": "Linear", "in_features": 2, "out_features": 5000}]' >wide.json
  rows 8 >few.csv
  tarn train --data few.csv --model wide.json --epochs 1 --out wide >out
  (ulimit -v 300000 && tarn predict wide table.csv --top 1 --threads 1 >out)
  [ "$(wc -l <out)" = 20000 ]

  # One example's maps take 16 MB, so that 64 at a time would not fit.
  (for i in $(seq 80); do echo "$(seq -s, "$i" $((i + 3999))),$((i % 2))"; done) >signals.csv
  echo '[{"type": "Conv1d", "in_channels": 1, "out_channels": 1024, "kernel_size": 1},
         {"type": "AdaptiveAvgPool1d", "output_size": 1}, {"type": "Flatten"},
         {"type": "Linear", "in_features": 1024, "out_features": 2}]' >long.json
  (ulimit -v 600000 && tarn train --data signals.csv --label last --shape 1,4000 --model long.json --batch-size 2 \
    --validation 0.9 --epochs 1 --threads 1 --out long >out && tarn eval long signals.csv --label last --threads 1 >out)
}
