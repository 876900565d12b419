#!/usr/bin/env bash
# The extras use only the framework's installed headers, and the framework none of the extras'. The build's include paths
# see to most of that. This looks for the ways around them.
set -euo pipefail
cd "$(dirname "$0")/.."
failed=0

if grep -rnE '#include <tarn/core/(os|compiler)\.hpp>' nn/extras; then failed=1; fi

while IFS='"' read -r place header _; do
  file=${place%%:*}
  home=${file%%/*}
  [[ $file == nn/extras/* ]] && home=nn/extras
  target=$(realpath -m --relative-to . "$(dirname "$file")/$header")
  if [[ $target != $home/* || ($home == nn && $target == nn/extras/*) ]]; then
    echo "$file includes $target"
    failed=1
  fi
done < <(grep -rE '#include ".*\.\./' core autograd nn)
exit $failed
