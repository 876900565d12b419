// The entry points of the pooling kernels, which turn a Reducer into a type.
#pragma once

#include "pool_channels.hpp"
#include "pool_columns.hpp"
#include "pool_lines.hpp"
#include "pool_taps.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T, class Body>
void with_reducer(Reducer reducer, Body body) {
  if (reducer == Reducer::max) body.template operator()<Max<T>>();
  if (reducer == Reducer::max_with_index) body.template operator()<MaxWithIndex<T>>();
  if (reducer == Reducer::sum) body.template operator()<Sum<T>>();
}

template <class T>
TARN_KERNEL void by_channels(Reducer reducer, const Slab<T>& slab) {
  if (reducer == Reducer::route) pool_channels<Route<T>>(slab);
  with_reducer<T>(reducer, [&]<class R>() { pool_channels<R>(slab); });
}

template <class T>
TARN_KERNEL void by_taps(Reducer reducer, const Slab<T>& slab) {
  with_reducer<T>(reducer, [&]<class R>() { pool_taps<R>(slab); });
}

template <class T>
TARN_KERNEL void by_columns(Reducer reducer, const Columns<T>& job) {
  if (reducer == Reducer::route) pool_columns<Route<T>>(job);
  with_reducer<T>(reducer, [&]<class R>() { pool_columns<R>(job); });
}

template <class T>
TARN_KERNEL void by_lines(Reducer reducer, const Lines<T>& job) {
  with_reducer<T>(reducer, [&]<class R>() { pool_lines<R>(job); });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
