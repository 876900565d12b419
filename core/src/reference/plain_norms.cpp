// Batch norm and group norm. Plane number p belongs to cell p % cells, and `width` cells make a group.
#include "planes.hpp"
#include "reference.hpp"

namespace tarn::core::reference {
namespace {

// A floating array as planes of float64.
struct Doubles {
  explicit Doubles(const Array& x) : array(x.to(float64).contiguous()), at(array, Layout::planar) {}

  Array array;
  Planes<const double> at;
};

struct Group {
  // Calls body(cell, plane, pixel) for each of its elements.
  template <class Body>
  void each(const Doubles& x, Body body) const {
    for (Index cell = first; cell < first + width; ++cell) {
      for (Index plane = cell; plane < x.array.size(0) * x.at.channels; plane += cells) {
        for (Index i = 0; i < x.at.pixels; ++i) body(cell, plane, i);
      }
    }
  }
  double count(const Array& x) const {
    return static_cast<double>(x.numel()) * static_cast<double>(width) / static_cast<double>(cells);
  }

  Index first, width, cells;
};

struct Constants {
  explicit Constants(const Array& rows)
      : table(rows.to(float64)),
        cells(rows.size(1)),
        mean(table.data<double>()),
        scale(mean + cells),
        shift(scale + cells),
        inverse_deviation(shift + cells) {}
  double output(Index cell, double x) const { return (x - mean[cell]) * scale[cell] + shift[cell]; }

  Array table;
  Index cells;
  const double *mean, *scale, *shift, *inverse_deviation;
};

}  // namespace

Moments channel_moments(const Array& x, Index cells, Index width) {
  const Doubles in(x);
  const Array mean = Array::empty({cells}, float64);
  const Array variance = Array::empty({cells}, float64);
  for (Group group{0, width, cells}; group.first < cells; group.first += width) {
    const double first = in.at(group.first, 0);  // About it, the mean of a constant is exact.
    double sum = 0;
    double squares = 0;
    group.each(in, [&](Index, Index plane, Index i) { sum += in.at(plane, i) - first; });
    const double centre = first + sum / group.count(x);
    group.each(
        in, [&](Index, Index plane, Index i) { squares += (in.at(plane, i) - centre) * (in.at(plane, i) - centre); });
    std::fill_n(mean.writable<double>() + group.first, width, centre);
    std::fill_n(variance.writable<double>() + group.first, width, squares / group.count(x));
  }
  return {mean.to(x.dtype()), variance.to(x.dtype()), width};
}

Array normalize(const Array& x, const Array& constants, bool relu) {
  const Doubles in(x);
  const Constants norm(constants);
  const Array y = Array::empty(x.shape(), float64, x.nearest_layout());
  const Planes<double> out(y, x.nearest_layout());
  Group{0, norm.cells, norm.cells}.each(in, [&](Index cell, Index plane, Index i) {
    const double value = norm.output(cell, in.at(plane, i));
    out(plane, i) = relu && value < 0 ? 0 : value;
  });
  return y.to(x.dtype());
}

// With n the normalised input and s = scale * grad, dx = s - mean of s - n * mean of s * n. The two means are how the
// group's own mean and variance move with x.
Normalizer::Gradients normalize_backward(const Array& x, const Array& grad, const Array& constants, Index width,
                                         bool relu, bool from_batch) {
  const Doubles in(x);
  const Doubles grads(grad);
  const Constants norm(constants);
  const Array dx = Array::empty(x.shape(), float64, x.nearest_layout());
  const Array weight_grad = Array::full({norm.cells}, 0, float64);
  const Array bias_grad = Array::full({norm.cells}, 0, float64);
  const Planes<double> out(dx, x.nearest_layout());
  const auto g = [&](Index cell, Index plane, Index i) {
    return relu && norm.output(cell, in.at(plane, i)) <= 0 ? 0 : grads.at(plane, i);
  };
  const auto n = [&](Index cell, Index plane, Index i) {
    return (in.at(plane, i) - norm.mean[cell]) * norm.inverse_deviation[cell];
  };
  for (Group group{0, width, norm.cells}; group.first < norm.cells; group.first += width) {
    double sum = 0;
    double dot = 0;
    group.each(in, [&](Index cell, Index plane, Index i) {
      bias_grad.writable<double>()[cell] += g(cell, plane, i);
      weight_grad.writable<double>()[cell] += g(cell, plane, i) * n(cell, plane, i);
      sum += norm.scale[cell] * g(cell, plane, i);
      dot += norm.scale[cell] * g(cell, plane, i) * n(cell, plane, i);
    });
    group.each(in, [&](Index cell, Index plane, Index i) {
      const double moved = from_batch ? (sum + n(cell, plane, i) * dot) / group.count(x) : 0;
      out(plane, i) = norm.scale[cell] * g(cell, plane, i) - moved;
    });
  }
  return {dx.to(x.dtype()), weight_grad.to(x.dtype()), bias_grad.to(x.dtype())};
}

}  // namespace tarn::core::reference
