#!/usr/bin/env bash
# Prints the table of lines. With --check, it fails unless docs/architecture.md has that table.
# It counts every line, comments and blank ones too, of each .cpp and .hpp file in core/, autograd/ and nn/.
set -euo pipefail
cd "$(dirname "$0")/.."

table() {
  find core autograd nn -name '*.[ch]pp' -exec awk '{ ++lines[FILENAME] } END { for (file in lines) print file, lines[file] }' {} + | awk '
    function part_of(file) {
      if (file ~ /^nn\/extras\/(formats|include\/tarn\/autograd)\//) return "formats"
      if (file ~ /^nn\/extras\/(readers|include\/tarn\/data)\//) return "readers"
      if (file ~ /^nn\/extras\/.*onnx(\/|\.hpp)/) return "onnx"
      if (file ~ /^nn\/extras\/(codegen\/|.*c_export)/) return "c"
      if (file ~ /^nn\/extras\//) return "training"
      if (file ~ /^core\/src\/fast\//) return "fast"
      if (file ~ /^autograd\/src\/graph\//) return "graph"
      if (file ~ /^core\/.*\/os(\/|\.hpp)/) return "system"
      return substr(file, 1, index(file, "/") - 1)
    }
    # To the nearest hundred, so that a small change leaves the page as it is.
    function row(name, count, style,   figure) {
      count = int(count / 100 + 0.5) * 100
      figure = count < 1000 ? count : sprintf("%d,%03d", count / 1000, count % 1000)
      print "| " style name style " | " style figure style " |"
    }
    { n[part_of($1)] += $2; whole += $2 }
    END {
      student = n["core"] + n["autograd"] + n["nn"]
      framework = student + n["fast"] + n["graph"] + n["system"]
      print "| Part, with its headers and comments | Lines |"
      print "|---|---|"
      row("`core`: arrays, their ops, the plain reference loops, threads, memory and files", n["core"])
      row("`autograd`: tensors, the tape, and the ops with their gradients", n["autograd"])
      row("`nn`: modules, layers, optimisers, JSON models, datasets and the loader", n["nn"])
      row("What a student needs: those three, without the next three", student, "**")
      row("`core/src/fast`: the SIMD kernels and their plans", n["fast"])
      row("`autograd/src/graph`: what `nn::compile` captures, fuses and runs", n["graph"])
      row("`os/` and `os.hpp` in `core`: the calls to the operating system", n["system"])
      row("The framework", framework, "**")
      row("File formats: archives, NumPy, IDX, images and sounds", n["formats"])
      row("The readers of data sets", n["readers"])
      row("ONNX, in and out", n["onnx"])
      row("The C writer", n["c"])
      row("The trainer and the command", n["training"])
      row("The extras", whole - framework, "**")
      row("All of tarn", whole, "**")
    }'
}

if [[ ${1:-} != --check ]]; then
  table
elif ! diff <(sed -n '/^| Part, with its headers/,/^$/p' docs/architecture.md | sed '/^$/d') <(table); then
  echo "The table of lines in docs/architecture.md is out of date; ./run size prints the new one." >&2
  exit 1
fi
