# The parts of command.sh that are about photos.

make_photos() {
  mkdir -p photos/{tall,wide}
  for i in $(seq 8); do
    for class in tall wide; do cp "$source_dir/tests/files/hub/$class.png" "photos/$class/$i.png"; done
  done
}

photos() {
  make_photos
  small=(--data photos --shape 3,24,24 --width 0.25)
  tarn train "${small[@]}" --epochs 4 --out run >out
  grep -q 'Whiten2d' out
  grep -q '^optimiser  *muon' out
  grep -q '^flips  *no: there are too few' out
  grep -q '^time  *about ' out
  tarn train --resume --out run --width 0.25 >out
  refuses 'another --width' train --resume --out run --width 2
  refuses 'progressive true.*cannot change' train --resume --out run --no-progressive

  # Weights bring their own model.
  tarn train --data photos --shape 3,24,24 --weights run/best.safetensors --freeze --out head >out
  grep -q 'all keys matched' out
  refuses 'none of the weights fit' train --data photos --shape 3,24,24 --weights "$source_dir/tests/files/dtypes.safetensors"
  refuses '--frozen-layers needs a trained model' train --data photos --frozen-layers 2

  # The exported file looks at the mirror image too.
  tarn train "${small[@]}" --epochs 3 --flip --out mirrored >out
  grep -q '^predicts  *with the mean' out
  tarn export mirrored mirrored.onnx >out
  tarn predict mirrored photos >expected
  tarn predict mirrored.onnx photos >out
  cmp expected out

  # Pictures keep their proportions in training, in predict and in the exported file.
  tarn train --data photos --shape 1,16,16 --keep-aspect --epochs 6 --out kept >trained
  tail -n 1 trained | grep -q 'accuracy 100'
  tarn export kept kept.onnx >out
  grep -q "other heights and widths" out
  tarn summary kept.onnx | grep -q "^input 'input': float32 (-1, 1, -1, -1)"
  tarn predict kept photos >expected
  tarn predict kept.onnx photos >out
  cmp expected out

  # A plan is resumed as it is, and repeated by the flags that it prints.
  tarn train --data photos --shape 1,8,8 --minutes 0.1 --out timed >trained
  read -ra flags < <(sed -En 's/^plan .* give (--epochs [0-9]+) and (--width [0-9.]+) .*/\1 \2/p' trained)
  tarn train --data photos --shape 1,8,8 "${flags[@]}" --out repeated >out
  cmp timed/metrics.jsonl repeated/metrics.jsonl
  tarn train --resume --out timed --minutes 5 >out
  cmp timed/metrics.jsonl repeated/metrics.jsonl
  refuses '--minutes.*--epochs' train --data photos --minutes 1 --epochs 2
  refuses '--width is for the default model' train --data photos --width 2 --model "$models/lenet.json"
}

pretrained() {
  make_photos
  cp -r "$source_dir/tests/files/hub/transformers" hub
  tarn predict hub photos/tall/1.png >out
  grep -Eq '( +(ant|bee|cat) [0-9.]+%){3}' out
  tarn train --data photos --model hub --freeze --out frozen >out
  tail -n 1 out | grep -q 'accuracy 100'
  tarn train --data photos --model hub --epochs 3 --out tuned >trained
  grep -q 'mean 102, 127.5, 153 ' trained
  grep -Eq 'input +\([0-9]+, 3, 32, 32\)' trained
  grep -q '^frozen  *the first [0-9]* layers' trained
  tarn train --resume --out tuned --model hub >out
  grep -q '^frozen  *the first [0-9]* layers' out
  refuses 'folder that holds config.json' train --data photos --model hub/model.safetensors
  refuses 'no config.json' train --data photos --model photos
  sed -i.old 's/"resnet"/"vit"/' hub/config.json
  refuses 'vit.*tarn knows.*efficientnet' train --data photos --model hub

  # A run needs its model's folder no more, and its exported file keeps the crop.
  rm -r hub
  tarn export tuned tuned.onnx >out
  tarn predict tuned photos >expected
  tarn predict tuned.onnx photos >out
  cmp expected out
}
