#!/usr/bin/env bash
# Installs a build, moves the prefix, and trains with it from a project of one's own.
# Usage: installed_package.sh CMAKE BUILD_FOLDER [CMAKE_FLAGS...]
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$1" --install "$2" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/moved"
cp -r "$(dirname "$0")/consumer" "$work/project"
"$1" -S "$work/project" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/moved" "${@:3}"
"$1" --build "$work/build"
"$work/build/consumer"
