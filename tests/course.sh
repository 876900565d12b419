#!/usr/bin/env bash
# Holds the manual and the course to what they show. Usage: course.sh FOLDER_OF_PROGRAMS PART [ARGUMENTS...]
set -euo pipefail
PATH=$1:$PATH
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# output PROGRAM PAGE NUMBER: the program prints the ```text block that follows its own, if one does before the next.
# After ```text about, a number may be off by 5% or by 0.1. After ```text timed, it may be any. Spacing is free.
output() {
  "$1" >real 2>&1 || { cat real && false; }
  awk -v wanted="$3" '
    /^```cpp/ { ++programs }
    inside && /^```/ { exit }
    programs == wanted && /^```text/ { inside = 1 }
    inside { print }' "$2" >shown
  [ -s shown ] || return 0
  awk '
    function words(line) { gsub(/-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?/, " & ", line); return line " | " }
    NR == 1 { kind = $2; next }
    NR == FNR { shown = shown words($0); next }
    { real = real words($0) }
    END {
      count = split(shown, a)
      if (count != split(real, b)) exit 1
      for (i = 1; i <= count; ++i) {
        if (a[i] "" == b[i] "") continue
        if (kind == "" || a[i] !~ /^-?[0-9]/ || b[i] !~ /^-?[0-9]/) exit 1
        gap = (a[i] - b[i]) ^ 2
        if (kind != "timed" && gap > 0.1 ^ 2 && gap > (0.05 * a[i]) ^ 2) exit 1
      }
    }' shown real || { diff <(sed 1d shown) real && false; }
}

exercises() {
  for name in "$@"; do
    echo "$name"
    course_solutions "$name"
    status=0
    course_exercises "$name" >out || status=$?
    [ "$status" = 1 ]
    grep -q "run exercise $name\`" "$root"/docs/course/[0-9]*.md
  done
}

steps() {
  for name in "$@"; do
    pond_solved "$name"
    status=0
    "pond_without_$name" "$name" >out || status=$?
    [ "$status" = 1 ]
    grep -q 'is not written yet' out
    grep -q "run exercise $name\`" "$root"/docs/course/[0-9]*.md
  done
  [ "$(cat "$root"/examples/course/{pond/*.hpp,solutions/*.cpp} | wc -l)" -lt 1500 ]
}

# The curves of training and the noise of pictures differ a little between processors, so only their labels are compared.
figures() {
  course_figures .
  for file in "$root"/docs/course/figures/*.svg; do
    name=$(basename "$file")
    filter=''
    [[ ! $name =~ ^(rates|shapes|receptive_fields|initialization|normalization|residual|dropout|attention).svg ]] || filter='s/<[^>]*>//g; /^$/d'
    diff <(sed "$filter" "$file") <(sed "$filter" "$name")
    grep -q "figures/$name" "$root"/docs/course/*.md
  done
}

# Each relative link of the manual leads to a file, and to a heading if it names one.
links() {
  local failed=0
  for page in "$root"/{README,CHANGELOG}.md "$root"/docs/*.md "$root"/docs/course/*.md; do
    for link in $(sed '/^```/,/^```/d; s/`[^`]*`//g' "$page" | grep -oE '\]\([^):]+\)' | tr -d ']()'); do
      file=$(dirname "$page")/${link%%#*}
      [[ $link != \#* ]] || file=$page
      [ -e "$file" ] || { echo "$page: $link" && failed=1 && continue; }
      [[ $link != *\#* ]] || sed -nE 's/^#+ //p' "$file" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-' | grep -x -- "${link#*#}" >/dev/null ||
        { echo "$page: $link" && failed=1; }
    done
  done
  return $failed
}

"$2" "${@:3}"
