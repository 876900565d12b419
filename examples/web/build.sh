#!/usr/bin/env bash
# Makes index.html, which needs no server, from the model.c of the current folder: a classifier of pictures.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

"${CLANG:-clang}" --target=wasm32-wasi -O2 -msimd128 -Wall -Wextra -pedantic -nostartfiles -Wl,--no-entry,--strip-all \
  -I. model.c "$here/exports.c" -o model.wasm
{
  cat "$here/page.html"
  printf '<script>start("%s");</script>\n' "$(base64 <model.wasm | tr -d '\n')"
} >index.html
echo "wrote index.html"
