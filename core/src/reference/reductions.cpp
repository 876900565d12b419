// Reductions, running sums and sorting. Each sees its lines as the rows of a matrix of float64 or int64.
#include <cmath>
#include <numeric>

#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {

Array widened(const Array& x) { return x.to(is_floating(x.dtype()) ? float64 : int64).contiguous(); }

// Calls body.operator()<T>() with the type of a widened array.
template <class Body>
void dispatch_wide(const Array& x, Body body) {
  x.dtype() == float64 ? body.template operator()<double>() : body.template operator()<Index>();
}

// Integers wrap around.
double plus(double a, double b) { return a + b; }
Index plus(Index a, Index b) {
  return static_cast<Index>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

}  // namespace

Array reduce_to(Reduce op, const Array& x, const Shape& kept) {
  Shape axes;  // The kept ones come first.
  for (const bool is_kept : {true, false}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if ((kept[axis] > 1) == is_kept) axes.push_back(axis);
    }
  }
  const Array rows = widened(x.permute(axes));
  const Index length = x.numel() / kept.numel();
  Array result = Array::empty(kept, rows.dtype());
  dispatch_wide(rows, [&]<class T>() {
    const auto merge = [&](T total, T value) {
      if (op == Reduce::sum) return plus(total, value);
      const bool wins = op == Reduce::max ? value > total : value < total;
      return wins || std::isnan(value) ? value : total;
    };
    const T* row = rows.data<T>();
    T* out = result.writable<T>();
    for (Index i = 0; i < result.numel(); ++i, row += length)
      out[i] = std::accumulate(row, row + length, op == Reduce::sum ? T(0) : row[0], merge);
  });
  return result;
}

void cumsum(const Array& x, int axis, bool from_end, const Array& y) {
  const Array rows = widened(x.transpose(axis, -1)).clone();
  const Index length = x.size(axis);
  dispatch_wide(rows, [&]<class T>() {
    T* all = rows.writable<T>();
    for (T* row = all; row != all + rows.numel(); row += length) {
      T total = 0;
      for (Index i = 0; i < length; ++i) {
        T& value = row[from_end ? length - 1 - i : i];
        value = total = plus(total, value);
      }
    }
  });
  y.copy_from(rows.transpose(axis, -1));
}

void rank(const Array& x, int axis, const Ranking& ranking, const Array& positions) {
  const Array rows = widened(x.transpose(axis, -1));
  const Array found = Array::empty(positions.transpose(axis, -1).shape(), int64);
  const Index length = x.size(axis);
  std::vector<Index> order(static_cast<std::size_t>(length));
  dispatch_wide(rows, [&]<class T>() {
    const auto is_nan = [](T value) { return std::isnan(value); };
    const auto is_less = [&](T a, T b) { return a < b || (is_nan(b) && !is_nan(a)); };
    auto* out = found.writable<Index>();
    for (const T* row = rows.data<T>(); row != rows.data<T>() + rows.numel(); row += length, out += ranking.count) {
      std::iota(order.begin(), order.end(), Index{0});
      std::sort(order.begin(), order.end(), [&](Index i, Index j) {
        if (is_less(row[i], row[j])) return !ranking.largest;
        return is_less(row[j], row[i]) ? ranking.largest : i < j;
      });
      std::copy_n(order.data() + ranking.first, ranking.count, out);
      const Index first_nan = std::find_if(row, row + length, is_nan) - row;
      if (ranking.nan_wins && first_nan < length) *out = first_nan;
    }
  });
  positions.copy_from(found.transpose(axis, -1));
}

}  // namespace tarn::core::reference
