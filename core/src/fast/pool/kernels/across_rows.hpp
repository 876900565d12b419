// Pooling across rows, with the lanes along them: each line is reduced from rows that are as long as it is.
#pragma once

#include "fast/pool/kernels/reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Reduces some rows for U vectors that are `apart` from each other, the first at element `at` of its row.
template <class R, class T, int U>
void reduce_rows(R (&reducers)[U], const Slab<T>& slab, const Index* row, const Index* end, Index at, Index apart) {
  const auto each_vector = [&](auto use) {
    repeat<U>([&](int u) {
      const Index tap = at + *row * slab.columns * slab.channels + u * apart;
      use(reducers[u], load(slab.source + tap), is<R, MaxWithIndex> ? load(slab.positions + tap) : Positions<T>(0));
    });
  };
  if (row == end) return repeat<U>([&](int u) { reducers[u].start(Positions<T>(0)); });
  each_vector([](R& reducer, Vec<T> v, Positions<T> position) { reducer.start(position), reducer.add_first(v); });
  while (++row != end) each_vector([](R& reducer, Vec<T> v, Positions<T> position) { reducer.add(v, position); });
}

// A step does U vectors of one line, or with `Abreast` one vector of U units, which suits short lines. The last step
// either way overlaps the one before, if it must. A line's last vector may spill into the next line of its unit.
template <class R, class T, int U, bool Abreast>
TARN_KERNEL void sweep_lines(const Slab<T>& given) {
  const Slab<T> slab = given;  // A copy that stores cannot alias.
  const RowList& list = slab.list;
  const Index row_size = slab.columns * slab.channels;
  constexpr Index units_at_once = Abreast ? U : 1;
  constexpr Index block = Abreast ? lanes<T> : U * lanes<T>;
  const Index source_size = list.source_rows * row_size;
  const Index target_size = list.lines * row_size;
  const Index unit_pixels = list.source_rows * list.row_pixels;
  for (Index next_unit = 0; next_unit < slab.units; next_unit += units_at_once) {
    const Index unit = std::min(next_unit, slab.units - units_at_once);
    for (Index line = 0, height = 1; line < list.lines; line += height) {
      if (list.heights != nullptr) height = list.heights[line];
      const Index width = height * row_size;
      const Index last_block = ((width + lanes<T> - 1) & -lanes<T>)-block;
      for (Index next = 0; next < width; next += block) {
        const Index column = Abreast ? next : std::min(next, last_block);
        R reducers[U];
        reduce_rows(reducers, slab, list.rows + list.starts[line], list.rows + list.starts[line + 1],
                    unit * source_size + column, Abreast ? source_size : lanes<T>);
        const Index within = line * row_size + column;
        const Index lanes_used =
            target_size - within - (block - lanes<T>);  // From the step's last vector in a unit on.
        repeat<U>([&](int u) {
          const Index at = unit * target_size + within + u * (Abreast ? target_size : lanes<T>);
          const Index count = Abreast || u + 1 == U ? lanes_used : lanes<T>;
          store(slab.target + at, reducers[u].value(), count);
          if constexpr (is<R, MaxWithIndex>) {
            const Positions<T> origin = splat<T>(slab.origin - (Abreast ? unit + u : unit) * unit_pixels);
            store_argmax(slab.argmax, at, reducers[u].winner + origin, count);
          }
        });
      }
    }
  }
}

template <class T>
TARN_KERNEL void across_rows(Reducer reducer, const Slab<T>& slab) {
  const Index vectors = core::ceil_div(slab.columns * slab.channels, lanes<T>);
  with_reducer<T>(reducer, [&]<class R>() {
    if (vectors < 3 && slab.units >= 4) return sweep_lines<R, T, 4, true>(slab);
    with_constant<4>(core::ceil_div(vectors, core::ceil_div(vectors, 4)),
                     [&]<int U>() { sweep_lines<R, T, U, false>(slab); });
  });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
