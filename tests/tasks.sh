# The parts of command.sh that take each task from its data to an exported file.

# scores NAME COMPARISON DATA...: `trained` ends in such a score, and so do `eval` of the run and of its exported file.
scores() {
  tail -n 1 trained | awk "\$1 == \"test\" && \$2 == \"$1\" { exit !(\$3 + 0 $2) } { exit 1 }"
  tarn export run run.onnx >exported
  for model in run.onnx run; do
    tarn eval $model "${@:3}" >out 2>err
    [ "$(tail -n 1 out)" = "$(tail -n 1 trained)" ]
  done
  tarn train --resume --out run >resumed 2>err
  [ "$(tail -n 1 resumed)" = "$(tail -n 1 trained)" ]
}

regress() {
  mkdir houses
  for part in train:300 test:30; do
    awk -v rows="${part#*:}" 'BEGIN { srand(rows); print "town,size,age,price"
      for (i = 0; i < rows; i++) { size = 50 + int(100 * rand()); hill = rand() < 0.5
        print (hill ? "<b>hill" : "=port") "," size "," (i % 7 ? i % 50 : "") "," 2000 * size + 100000 * hill } }' >"houses/${part%:*}.csv"
  done
  tarn train --data houses --task regress --label price --epochs 15 --out run >trained
  scores rmse '< 15000' houses
  grep -q '^guessing the mean gives rmse [0-9]\{5\}$' out
  grep -q 'Predicted against true' run/report.html
  printf 'size,town,age\n100,<b>hill,\n' >new.csv
  tarn predict run new.csv --csv >out
  awk -F, 'NR == 1 && $0 != "input,price" || NR == 2 && ($2 < 280000 || $2 > 320000) { exit 1 }' out
  refuses "task is regress" eval run houses --task classify
  refuses "cannot change on resuming" train --resume --out run --task classify

  make_task_data . && rm -r squares/*/masks
  tarn train --data squares --task regress --label left --shape 1,16,16 --epochs 15 --out run --overwrite >trained
  scores rmse '< 90' squares
}

multilabel() {
  make_task_data . && rm -r squares/*/masks
  tarn train --data squares --task multilabel --label tags --shape 1,16,16 --epochs 15 --shift 0 --out run >trained
  scores f1 '> 0.85' squares
  grep -Eq '^ *f1 +precision +recall +threshold +examples +tag$' out
  grep -q 'By tag' run/report.html
  tarn predict run squares/test/images --json >out
  grep -q '"tag": "north"' out
  tarn predict run squares/test/images --csv >out
  [ "$(head -n 1 out)" = input,tags,north,west ]
}

segment() {
  make_task_data .
  rm squares/*/squares.csv
  tarn inspect squares --sheet sheet.png >out
  grep -q '^task  *segment$' out
  tarn train --data squares --tile 12 --epochs 10 --width 0.5 --shift 2 --out run >trained
  scores dice '> 0.95' squares
  grep -q '<h2>Masks' run/report.html

  # The predicted masks are data again: they have their pictures' sizes, and the values of the true ones.
  mkdir again
  cp -r squares/test/images again
  tarn predict run again/images --out again/masks >out
  refuses 'overlays/0.png: this is an input' predict run again/masks/overlays --out again/masks --overwrite
  mv again/masks/overlays .
  [ "$(ls overlays | wc -l)" = 21 ]
  tarn eval run again >out
  [ "$(tail -n 1 out)" = 'dice 1.0000' ]
  refuses '0.png: it is there already' predict run again/images --out again/masks

  rm squares/train/images/7.pgm squares/train/masks/8.pgm
  if tarn train --data squares --out never >out 2>err; then false; fi
  grep -q 'masks/7.pgm: the mask has no picture' err
  grep -q 'images/8.pgm: it has no mask' err
  [ ! -e never ]
}

sounds() {
  make_task_data .
  tarn train --data tones --epochs 12 --width 0.5 --out run >trained
  grep -q ' at 2000 Hz' trained
  scores accuracy '== 100' tones
  grep -q 'samples from -1 to 1 at 2000 Hz' exported
  grep -q '<h2>Spectrograms' run/report.html
  tarn predict run rising.wav --top 1 --out pictures >out
  sed -n 2p out | grep -Eq '^ +0.00 to 0.[0-9]+ s  low '
  tail -n 1 out | grep -Eq ' to 1.00 s  high '
  [ -s pictures/rising.png ]
  refuses 'not trained on images' predict run squares/test/images/0.pgm
}
