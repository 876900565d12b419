#!/usr/bin/env bash
# Lines that a PyTorch user would write, and that would do nothing or harm. Each must give an error, or if it is
# marked as wrong, at least a warning.
# Usage: must_not_compile.sh COMPILER
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/mistakes.cpp" <<'CPP'
#include <tarn/tarn.hpp>
using namespace tarn;
void mistakes(nn::Sequential& model, nn::Layer& fc, nn::ModuleList<>& list, const Tensor& x, const Tensor& y) {
  model[-1] = nn::Linear(8, 5);  // wrong
  model[0] = nn::Identity();  // wrong
  list[0] = model;  // wrong
  fc = nn::Linear(512, 5);  // wrong
  x.grad() = y;  // wrong
  x.slice(0, 0, 2) = y;  // wrong
  x[0] = y;  // wrong
  x.detach() = y * 2;  // wrong
  x.array().slice(0, 0, 2) = y.array();  // wrong
  tarn::NoGrad();  // wrong
  tarn::DetectAnomaly();  // wrong
  tarn::Profile();  // wrong
  tarn::RandomScope{tarn::RandomState{1}};  // wrong
  x.register_hook([](const Tensor& grad) { return grad; });  // wrong
  fc.register_forward_hook([](const Tensor&, const Tensor& output) { return output; });  // wrong
  const auto fast = nn::compile(nn::Linear(8, 5));  // wrong
  x[0, 1].copy_(y);  // error
  nn::MaxPool2d(2, {2, 1});  // error
  nn::Conv2d(1, 4, 3, {2, 1});  // error
  nn::ConvTranspose2d(1, 4, 3, {2, 1});  // error
  nn::LPPool2d(2, 2, {2, 1});  // error
  nn::FractionalMaxPool2d(2, {4, 4});  // error
  avg_pool3d(x, 2, {2, 1, 1});  // error
  conv2d(x, y, {}, {2, 1});  // error
  windows2d(x, 2, {2, 1});  // error
  unfold(x, 2, {2, 1});  // error
  interpolate(x, {8, 8});  // error
  nn::Sequential declared(nn::Flatten(), nn::ReLU());  // wrong
  nn::Conv2d(1, 8, 3, {.padding = 1, .stride = 2});  // wrong
  model.replace(-1, nn::Linear(8, 5));
  x.set_grad(y);
  x.slice(0, 0, 2).copy_(y);
  const tarn::NoGrad no_grad;
}
CPP
"$1" -std=c++20 -c -o /dev/null -I"$root"/{core,autograd,nn}/include "$work/mistakes.cpp" 2>"$work/said" || true
# Errors can hide warnings, so the lines that gave one are taken out for a second round.
lines_with() { sed -n -E "s/.*mistakes\.cpp:([0-9]+):[0-9]+: $1.*/\1/p" "$work/said"; }
lines_with error >"$work/found"
grep -n '// error' "$work/mistakes.cpp" | cut -d: -f1 | (! grep -vxFf "$work/found")
grep -nE '// (wrong|error)' "$work/mistakes.cpp" | cut -d: -f1 >"$work/expected"
sed -i "$(sed 's/$/s,.*,,/' "$work/found")" "$work/mistakes.cpp"
"$1" -std=c++20 -c -o /dev/null -I"$root"/{core,autograd,nn}/include "$work/mistakes.cpp" 2>"$work/said"
lines_with warning >>"$work/found"
sort -nu "$work/found" | diff "$work/expected" -
