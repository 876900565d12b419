#!/usr/bin/env bash
# Runs the tarn command and the examples as a user would. Usage: command.sh FOLDER_OF_PROGRAMS PART
set -euo pipefail
PATH=$1:$PATH
source_dir=$(cd "$(dirname "$0")/.." && pwd)
models=$source_dir/examples/models
work=$(mktemp -d)
set -E
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO"; tail -n 20 out err' ERR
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

examples() {
  quickstart data >out
  grep -Eq '^test accuracy (9.|100)' out
  autograd_tour >out
  pooling_recipes >out
  gradient_penalty >out
  tail -n 1 out | grep -Eq 'slope (0.9|1.[01])'
  hessian_vector >out
  [ "$(tail -n 2 out | cut -c 1-21 | uniq | wc -l)" = 1 ]
  signals_and_volumes >out
  attention_pooling >out
  grep -Eq '^attention pooling (9[0-9]|100)' out
  custom_pooling data >out
  grep -q 'windows2d+mul+softmax+mul+sum(x)' out
  [ "$(grep -c '%' out)" = 7 ]
  siamese data >out
  grep -Eq '^test accuracy (9.|100)' out
  auxiliary_head data >out
  grep -Eq '^test accuracy (9.|100)' out
  [ -s siamese.onnx ]
  [ -s auxiliary_head.onnx ]
  sed 's/"in_channels": 3/"in_channels": 1/; s/128/16/g; s/256/32/' "$models/vit.json" >vit.json
  sed 's/^\[/[{"type": "Flatten", "end_dim": 2},/; s/"in_channels": 40/"in_channels": 28/' "$models/convgru.json" >convgru.json
  for model in vit convgru; do
    tarn train --data data --model $model.json --epochs 8 --out $model >out
    tail -n 1 out | grep -Eq '^test accuracy (9.|100)\.'
  done
  for port in unet dcgan mobilenet_v3 convnext grad_cam; do
    $port "$source_dir/tests/reference/ports/$port.safetensors" >out
  done
}

training() {
  tarn train --data data --model "$models/poolnet.json" --epochs 2 --validation 0.1 --threads 2 --profile --out run >trained
  grep -q 'kernels, 2 threads' trained
  grep -Eq '^epoch 2/2 100% +loss [0-9.]+ +[0-9]+ images/s +0:00 left$' trained
  grep -q 'backward calls' trained
  tail -n 1 trained | grep -Eq '^test accuracy (9.|100)\.[0-9]{2}%$'
  [ "$(grep -c validation_accuracy run/metrics.jsonl)" = 2 ]
  tarn eval run --data data >out
  [ "$(tail -n 1 out)" = "$(tail -n 1 trained)" ]
  tarn predict run/last.safetensors data --passes 3 --top 1 >out
  grep -Eq '^data:4 +3 ' out
  tarn summary run >out
  grep -q '70,954' out
  tarn summary "$models/lenet.json" --shape 1,28,28 >out
  grep -q '61,706' out
  tarn train --data data --model "$models/poolnet.json" --weights run/last.safetensors --epochs 1 >out
  grep -q 'all keys matched' out
  [ -s runs/run-1/best.safetensors ]

  tarn train --data data --classes 'a b,c,d,e,f,g,h,i,j,<k>' --epochs 1 --rotate 5 --mixup 0.2 --balance weights \
    --out named >trained
  grep -q ' 0, called a b$' trained
  grep -q '^augmentation  mixup 0.2, rotate 5' trained
  grep -q '&#60;k&#62;' named/report.html
  tarn eval named data >out
  [ "$(tail -n 1 out)" = "$(tail -n 1 trained)" ]
  tarn predict named data --top 1 >out
  grep -Eq '^data:4 +e ' out
  refuses '--classes has 2 names.*10 classes' train --data data --classes a,b
  refuses '--rotate must be from 0 to 180' train --data data --rotate 200

  refuses 'already' train --data data --out run
  refuses 'cannot change' train --resume --out run --epochs 9
  refuses 'NaN.*--lr' train --data data --model "$models/lenet.json" --optimizer sgd --lr 1e9 --out wild
  tarn eval wild --data data >out
  refuses 'nowhere' train --data nowhere
  refuses 'nothing.json' train --data data --model nothing.json
  refuses 'layer 0.*channels' train --data data --model "$models/resnet8.json"
  refuses 'epochs' train --data data --epochs 0
  refuses 'command'
  TARN_SIMD=mmx refuses 'TARN_SIMD' train --data data
  truncate -s 1000 data/train-images-idx3-ubyte
  refuses 'train-images-idx3-ubyte.*cut off' train --data data
}

tables() {
  echo 'x,y,kind' >table.csv
  for i in $(seq 100); do printf '%s\n' "$i.5,1,<b>&low" "-$i.5,2,=high()" >>table.csv; done
  tarn train --data table.csv --out run >out
  grep -q 'validation accuracy 100.00%' out
  grep -q '&#60;b&#62;&#38;low' run/report.html
  printf 'y,x\n2,-40\n' >new.csv
  tarn predict run new.csv --json --top 1 >out
  grep -q '"class": "=high()"' out
  tarn predict run new.csv --csv >out
  grep -q "^\"new.csv:1\",1,\"'=high()\"" out
  [ "$(cat table.csv | tarn predict run /dev/stdin --top 1 | wc -l)" = 200 ]
  tarn inspect table.csv --label kind >inspected
  grep -q "^labels  *column 'kind'" inspected
  tarn train --data table.csv --label kind --epochs 1 >out
  head -n "$(wc -l <inspected)" out | cmp - inspected
  iconv -t UTF-16 table.csv >wide.csv
  refuses 'wide.csv: line 1 is not UTF-8.*--encoding' eval run wide.csv
  tarn eval run wide.csv --encoding utf-16 >out
  grep -q '^validation accuracy 100.00%' out
  tarn train --data wide.csv --encoding utf-16 --ignore y --epochs 1 --out wide >out
  tarn train --resume --out wide >out
  grep -q '^inputs  *x$' out
  refuses 'cannot change' train --resume --out wide --ignore x
  (cat table.csv && echo '3.5,1,<b>&lou') >slip.csv
  tarn train --data slip.csv --epochs 1 >out 2>err
  grep -q "slip.csv: the label '<b>&lou' is in only one row" err
  refuses "--classes renames.*'<b>&low' would become" train --data table.csv --classes '=high(),<b>&low'
  refuses 'without --shift.*--rotate' train --data table.csv --rotate 10 --out unsuited
  [ ! -e unsuited ]
  # With no model, one is made for signals and volumes too.
  tarn train --data "$source_dir/tests/files/volumes.npz" --channels none --validation 0 --epochs 1 >out
  grep -q Conv3d out
  tarn train --data "$source_dir/tests/files/keras.npz" --channels first --epochs 1 >out
  grep -q Conv1d out
}

trials() {
  echo 'x,y,patient,kind' >table.csv
  for i in $(seq 60); do printf '%s\n' "$i.5,$((i * 7 % 13)),p$((i % 10)),<b>ill" "$((10 - i)).5,$((i * 5 % 11)),p$((i % 10)),well" >>table.csv; done
  local table=(--data table.csv --label kind --group patient --epochs 4)
  tarn train "${table[@]}" --folds 3 --out folds >trained
  tail -n 1 trained | grep -Eq '^cross-validated accuracy (8.|9.|100)\...% \+- [0-9.]+% over 3 runs$'
  [ "$(cat folds/*/held-out.csv | grep '^test,' | cut -d , -f 2 | sort -u | wc -l)" = 120 ]
  tarn eval folds/fold-2-seed-0 table.csv >out 2>err
  grep -q "^fold-2-seed-0: $(tail -n 1 out | cut -d ' ' -f 3)" trained
  # A run that never began is made from the stored command, wherever one stands.
  rm -r folds/fold-3-seed-0
  (cd data && tarn train --resume --out ../folds >../out)
  [ "$(tail -n 4 out)" = "$(tail -n 4 trained)" ]
  refuses 'runs here already' train "${table[@]}" --folds 3 --out folds
  refuses 'other --folds' train "${table[@]}" --folds 2 --out folds --resume
  cp -r folds before
  refuses 'typo.csv' train --data typo.csv --folds 3 --out folds --overwrite
  refuses 'cannot change' train "${table[@]}" --folds 3 --epochs 9 --out folds --resume
  diff -r before folds
  tarn train "${table[@]}" --seeds 2 --out before --overwrite >out
  [ "$(ls before | xargs)" = 'seed-0 seed-1 trials.json' ]
  cp table.csv copy.csv
  tarn eval folds/fold-2-seed-0 copy.csv >out 2>err
  tail -n 1 out | grep -q '^partly training'
  refuses '10 groups.*11 --folds' train "${table[@]}" --folds 11

  tarn train "${table[@]}" --folds 3 --lr 1e-9 --out '<idle>' >out
  tarn compare folds '<idle>' >out
  grep -q '^folds has the best cross-validated accuracy' out
  grep -Eq '^lr +0.01 +1e-09$' out
  grep -q '&#60;idle&#62; is .* behind' compare.html
  refuses 'table.csv: it is there already' compare folds --out table.csv

  # A threshold reaches eval, predict and the exported file, and can be chosen anew.
  tarn train "${table[@]}" --threshold recall=1 --positive '<b>ill' --out run >out
  tarn train --resume --out run --threshold f1 >out
  tarn train --resume --out run --threshold recall=1 >trained
  tarn eval run table.csv --json >out 2>err
  grep -q '{"accuracy":1.0,"examples":[0-9.]*,"name":"<b>ill"}' out
  grep -Eq '"part":"validation","thresholds":\[0\.[0-9]+,-1' out
  tarn export run run.onnx >out
  tarn summary run.onnx | grep -q "^output 'decision': int64"
  tarn predict run table.csv --top 1 >expected 2>err
  tarn predict run.onnx table.csv --top 1 >out 2>err
  cmp expected out

  mkdir twice && cp table.csv twice/train.csv && head -n 4 table.csv >twice/test.csv
  tarn inspect twice --label kind >out 2>err
  grep -q '3 held-out examples with the same input.*test example 1 = training example 1' err
}

# Wherever the signals land, the end must be the same.
resuming() {
  local recipe=(--data data --model "$models/poolnet.json" --epochs 6 --batch-size 50 --crop 2 --flip)
  tarn train "${recipe[@]}" --out whole >out
  : >out # Or the wait below could end on the output of the run before.
  tarn train "${recipe[@]}" --out parts >out &
  until grep -q 'threads$' out || ! kill -0 $!; do sleep 0.01; done
  kill -INT $! || true
  wait $! || [ $? = 130 ]
  for pause in 0.02 0.11 0.17 0.23 0.29 0.31; do
    for signal in KILL INT; do
      timeout --signal $signal $pause tarn train --resume --out parts --threads 1 >out 2>err || true
      tarn summary parts/last.safetensors >out
    done
  done
  tarn train --resume --out parts >out
  for file in last.safetensors best.safetensors metrics.jsonl report.html; do cmp whole/$file parts/$file; done
}

pictures() {
  pooling_gallery data >out
  autoencoder data >out
  grep -q '>adaptive average<' pooling_gallery.svg
  [ -s autoencoder.png ]
  resnet18 "$source_dir/tests/files/dtypes.safetensors" autoencoder.png 2>err || true
  grep -q 'missing: bn1.bias.*layer4.0.downsample.1.running_var' err
  mkdir -p photos/{noise,ramp}
  for i in $(seq 12); do
    cp "$source_dir/tests/files/noise.png" "photos/noise/$i.png"
    cp "$source_dir/tests/files/progressive.jpg" "photos/ramp/$i.jpg"
  done
  tarn train --data photos --shape 3,16,16 --out run >out
  tarn predict run photos/ramp "$source_dir/tests/files/noise.png" >out
  [ "$(grep -Ec 'jpg +ramp |noise.png +noise ' out)" = 13 ]
  # Its own runs are no class, and a name that is not UTF-8 is shown as text.
  cp photos/noise/1.png photos/ramp/$'\xFF\x9B.png'
  for i in 1 2; do (cd photos && tarn train --data . --shape 3,16,16 --validation 0 --epochs 8 >../out); done
  grep -q 'reading files: 0 of 25' out
  grep -q 'in 2 classes' out
  tarn predict run photos/ramp >out
  cat out photos/runs/run-2/report.html | iconv -f UTF-8 -t UTF-8 >/dev/null

  tarn inspect photos --sheet sheet.png >out
  grep -Eq '^ +13  ramp$' out
  [ -s sheet.png ]
  touch photos/noise/empty.png photos/ramp/empty.jpg
  for command in 'train --data photos --out never' 'eval run photos' 'inspect photos' 'predict run photos'; do
    if tarn $command >out 2>err; then false; fi
    [ "$(grep -Ec 'empty.(png|jpg)|2 examples.*--skip-damaged' err)" = 3 ]
  done
  [ ! -e never ]
  [ "$(wc -l <out)" = 25 ]
  tarn predict run photos/noise/empty.png photos/ramp --skip-damaged >out 2>err
  [ "$(wc -l <out)" = 13 ]
  tarn train --data photos --skip-damaged --shape 3,16,16 --epochs 1 --out rest >out
  tarn train --resume --out rest >out
  [ "$(grep -c '^left out *the damaged' out)" = 2 ]

  # A pretrained model gets pictures of its own size, in the units that it shows or that the user names.
  rm photos/*/empty.*
  silent=$source_dir/tests/files/onnx/sigmoid.onnx
  refuses 'how the model wants its pixels.*--normalize' train --data photos --model "$silent" --shape 1,1,2
  refuses 'how the model wants its pixels.*--normalize' predict "$silent" photos/ramp --shape 1,1,2
  pretrained=$source_dir/tests/files/onnx/dynamo.onnx
  tarn predict "$pretrained" photos/ramp >out 2>err
  grep -q 'mean 0 and std 255' err
  tarn train --data photos --model "$pretrained" --epochs 1 --normalize imagenet >out
  grep -q 'mean 123.675, 116.28, 103.53 ' out
  grep -Eq 'input +\([0-9]+, 3, 12, 12\)' out
  tarn train --data photos --model "$pretrained" --epochs 1 --mean 0.2 --std 0.4 >out
  grep -q 'mean 51 and std 102' out
  tarn predict "$pretrained" photos/ramp --normalize -1..1 >expected
  tarn predict "$pretrained" photos/ramp --mean 0.5 --std 0.5 >out
  cmp expected out
  tarn predict "$source_dir/tests/files/onnx/planes.onnx" photos/ramp >out
  [ "$(wc -l <out)" = 13 ]
}

# Classifiers that other programs wrote.
imported() {
  local files=$source_dir/tests/files/onnx
  printf 'a,b,label\n2,1,1\n-1,3,0\n' >two.csv
  tarn predict "$files/sigmoid.onnx" two.csv --ignore label >out
  grep -Eq '^two.csv:1 +0 88.08%  1 73.11%$' out
  tarn predict "$files/binary.onnx" two.csv --ignore label >out
  grep -Eq '^two.csv:1 +1 88.08%  0 11.92%$' out
  tarn eval "$files/binary.onnx" two.csv >out
  [ "$(tail -n 2 out | xargs)" = 'loss 0.2201 accuracy 100.00%' ]
  sed 's/,1$/,dog/; s/,0$/,cat/' two.csv >pets.csv
  tarn eval "$files/binary.onnx" pets.csv --classes cat,dog >out
  grep -q '^accuracy 100.00%' out
  refuses '--classes has 3 names.*2 classes' predict "$files/binary.onnx" pets.csv --classes a,b,c
  tarn predict "$files/binary.onnx" two.csv --ignore label --outputs logits >out
  grep -Eq '^two.csv:1 +1 70.70%' out

  tarn predict "$files/planes.onnx" data >out 2>err
  grep -q 'left out all but the test part' err
  tarn predict "$files/planes.onnx" data --normalize none 2>err | cmp - out
  refuses "not clear whether the last layer.*--features 'maps'.*--features 'y'" train --data data --model "$files/planes.onnx"
  tarn train --data data --model "$files/planes.onnx" --features maps --epochs 1 --out tuned >out
  grep -q "keeping 1 of the model's 2 weights and biases, which give 2 features" out
  [ "$(grep -c normalising out || true)" = 0 ]
  tarn train --data data --model "$files/planes.onnx" --features maps --epochs 1 --out tuned --resume >out
  grep -q resuming out
}

onnx() {
  tarn train --data data --classes a,b,c,d,e,f,g,h,i,j --model "$models/lenet.json" --epochs 2 --out run >out
  grep -aq '"tarn.format_version":"3"' run/last.safetensors
  tarn export run model.onnx >out
  refuses 'must end in .onnx' export run run/best.safetensors
  (ulimit -f 1 && refuses 'cut.onnx: cannot write' export run cut.onnx)
  [ -z "$(find . -name '*cut.onnx*')" ]
  tarn eval run data >expected
  tarn eval model.onnx data >out
  cmp expected out
  tarn predict model.onnx data --top 1 >out
  grep -Eq '^data:4 +d ' out
  tarn summary model.onnx >out
  grep -Eq '^Conv +0/Conv +\(1, 6, .* 156$' out
  grep -q 'total .*61,706' out

  # Columns are matched by name, since the graph normalises each in its own way.
  rows 64 >table.csv
  awk -F, '{ print $2 "," $3 "," $1 }' table.csv >turned.csv
  tarn train --data table.csv --epochs 3 --out table >out
  tarn export table table.onnx >out
  for file in table turned; do tarn train --data $file.csv --model table.onnx --epochs 1 | tail -n 4 | sed 2d >$file.said; done
  cmp table.said turned.said

  echo '[{"type": "Conv2d", "in_channels": 1, "out_channels": 4, "kernel_size": 4, "stride": 4}, {"type": "BatchNorm2d", "num_features": 4},
         {"type": "ReLU"}, {"type": "Flatten"}, {"type": "Dropout", "p": 0.1}, {"type": "Linear", "in_features": 196, "out_features": 10}]' >norm.json
  tarn train --data data --model norm.json --epochs 2 --out run --overwrite >out
  tarn export run model.onnx >out
  # The checkpoints of a fine-tuned model need no other file, and a stopped run ends as one that went through.
  for flags in --freeze '--lr 0.001 --shift 0'; do
    cp model.onnx pretrained.onnx
    tarn train --data data --model pretrained.onnx $flags --epochs 12 --out whole --overwrite >trained
    tail -n 1 trained | grep -Eq '^test accuracy (9.|100)\.'
    rm -rf halted
    (tarn train --data data --model pretrained.onnx $flags --epochs 12 --out halted 2>err || true) | grep -qm 1 ' done: '
    rm pretrained.onnx
    tarn train --resume --out halted >out
    cmp whole/best.safetensors halted/best.safetensors
    tarn eval halted data >out
    [ "$(tail -n 1 out)" = "$(tail -n 1 trained)" ]
  done
  tarn export whole tuned.onnx >out
  tarn eval tuned.onnx data >out
  [ "$(tail -n 1 out)" = "$(tail -n 1 trained)" ]
  refuses 'cannot have augmentation' train --data data --model model.onnx --freeze --flip
  refuses 'needs a trained model' train --data data --freeze
  refuses 'cannot change on resuming' train --resume --out whole --mean 0.5 --std 0.5
  imported
}

c_files() {
  tarn summary "$models/lenet.json" --shape 1,28,28 >planned
  tarn train --data data --model "$models/lenet.json" --epochs 2 --out run >out
  tarn export run model.c >out
  grep -Eq '^ *246,824 .* 416,520  total$' out
  grep -Eq '^ *246,824 .* 416,520  total$' planned
  grep -q '#define MODEL_INPUT_SIZE 784' model.h
  for file in small.c small.onnx; do
    tarn export run $file --int8 --data data >out
    tail -n 1 out | grep -Eq '^test accuracy (9.|100)\...% in floats, and (9.|100)\...% in int8$'
  done
  [ "$(wc -c <small.onnx)" -lt 80000 ]
  tarn eval small.onnx data | tail -n 1 | grep -Eq '^test accuracy (9.|100)\.'
  refuses 'requires --data' export run never.c --int8
  refuses 'requires --int8' export run never.c --data data
  refuses 'data: it is empty' export run never.c --int8 --data ''
  refuses 'is for ONNX' export run never.c --any-size
  refuses 'nowhere' export run never.c --int8 --data nowhere
  (ulimit -f 8 && refuses 'never.c: cannot write' export run never.c)
  [ -z "$(find . -name '*never*')" ]

  printf 'size,colour,kind\n' >table.csv
  for i in $(seq 20); do printf '%s,red,a\n,blue,b\n' "$i.5"; done >>table.csv
  tarn train --data table.csv --label kind --epochs 1 --threshold f1 --out table >out 2>err
  tarn export table table.c >out
  grep -q 'input\[1\]: 1 if size is empty' table.h
  grep -q 'input\[3\]: 1 if colour is red' table.h
  grep -q 'TABLE_OUTPUT_1_START 2 /. decision' table.h
}

source "$source_dir/tests/runs.sh"
source "$source_dir/tests/photos.sh"
source "$source_dir/tests/tasks.sh"
"$2"
