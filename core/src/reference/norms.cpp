// Softmax and the norms, as xtensor expressions. Those are slow to compile, so all of them are in this file.
#include <tarn/core/xtensor.hpp>

#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xmath.hpp>
#else
#include <xtensor/xmath.hpp>
#include <xtensor/xtensor.hpp>
#endif

#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {

// Every array is seen with four axes. An axis of size 1 broadcasts.
using Values = xt::xtensor<double, 4>;
using Axes = std::vector<std::size_t>;

Values values_of(const Array& x, const Shape& shape) {
  Values::shape_type sizes{};
  std::copy(shape.begin(), shape.end(), sizes.begin());
  Values values(sizes);
  const Doubles numbers(x);
  for (Index i = 0; i < x.numel(); ++i) values.data()[i] = numbers[i];
  return values;
}

Array array_of(const Values& values, const Shape& shape) {
  Array array = Array::empty(shape, float64);
  std::copy_n(values.data(), values.size(), array.writable<double>());
  return array;
}

Array vector_of(const Values& values, DType dtype) { return array_of(values, {std::ssize(values)}).to(dtype); }

// Along each of the axes in turn, which it keeps with size 1.
Values sum_over(Values values, const Axes& axes) {
  for (const std::size_t axis : axes) values = Values(xt::sum(values, std::array{axis}, xt::keep_dims));
  return values;
}

Values mean_over(const Values& values, const Axes& axes) {
  const Values sums = sum_over(values, axes);
  return sums / static_cast<double>(values.size() / sums.size());  // NOLINT(bugprone-integer-division): it is exact.
}

struct Standardized {
  Standardized(const Values& x, const Axes& axes, double eps) : mean(mean_over(x, axes)) {
    mean = mean + mean_over(x - mean, axes);  // This makes the mean of a constant exact.
    const Values centred = x - mean;
    variance = mean_over(centred * centred, axes);
    deviation = xt::sqrt(variance + eps);
    values = centred / deviation;
  }

  Values mean, variance, deviation, values;
};

// The gradient of x, from that of its standardized values n, divided by the deviation. The two means are how the
// mean and the variance themselves move with x.
Values through_moments(const Values& grad, const Values& n, const Axes& axes) {
  const Values centred = grad - mean_over(grad, axes);
  return centred - Values(n * mean_over(grad * n, axes));
}

// The lines run along axis 1.
Values lines_of(const Array& x, int axis) {
  return values_of(x, {x.shape().sub(0, axis).numel(), x.size(axis), x.shape().sub(axis + 1, x.rank()).numel(), 1});
}

Values along_lines(const Array& vector) { return values_of(vector, {1, vector.numel(), 1, 1}); }

// The axes are the samples that share a cell, the groups, the cells of a group, and the pixels.
Values cells_of(const Array& x, Index cells, Index width) {
  const Index planes = x.size(0) * x.size(1);
  return values_of(x, {planes / cells, cells / width, width, x.numel() / planes});
}

// A norm's constants and its input, laid out to broadcast.
struct CellNorm {
  CellNorm(const NormConstants& norm, const Array& x)
      : cells(norm.rows.size(1)), width(norm.width), scale(row(norm, 1)), centred(of(x) - row(norm, 0)) {
    y = Values(centred * scale) + row(norm, 2);
  }

  Values of(const Array& x) const { return cells_of(x, cells, width); }
  Values row(const NormConstants& norm, Index i) const {
    return values_of(norm.rows.slice(0, i, i + 1), {1, cells / width, width, 1});
  }

  Index cells, width;
  Values scale, centred, y;
};

Values zero_where_not_positive(const Values& values, const Values& y) { return xt::where(y <= 0.0, 0.0, values); }

}  // namespace

// Less its maximum, a line has the same softmax, and its exp cannot overflow.
void softmax(const Array& x, int axis, bool log, const Array& y) {
  const Values lines = lines_of(x, axis);
  const Values shifted = lines - Values(xt::amax(lines, std::array<std::size_t, 1>{1}, xt::keep_dims));
  const Values terms = xt::exp(shifted);
  const Values total = sum_over(terms, {1});
  y.copy_from(array_of(log ? Values(shifted - Values(xt::log(total))) : Values(terms / total), x.shape()));
}

void softmax_grad(const Array& y, const Array& grad, int axis, bool log, const Array& dx) {
  const Values g = lines_of(grad, axis);
  const Values p = log ? Values(xt::exp(lines_of(y, axis))) : lines_of(y, axis);
  const Values slopes = log ? Values(g - Values(p * sum_over(g, {1}))) : Values(p * Values(g - sum_over(g * p, {1})));
  dx.copy_from(array_of(slopes, y.shape()));
}

void layer_norm(const Array& x, int axis, const Array& weight, const Array& bias, double eps, const Array& y) {
  const Values scaled = Standardized(lines_of(x, axis), {1}, eps).values * along_lines(weight);
  y.copy_from(array_of(scaled + along_lines(bias), x.shape()));
}

std::array<Array, 2> layer_norm_grad(const Array& x, const Array& grad, int axis, const Array& weight, double eps,
                                     const Array& dx) {
  const Standardized n(lines_of(x, axis), {1}, eps);
  const Values g = lines_of(grad, axis);
  dx.copy_from(array_of(through_moments(g * along_lines(weight), n.values, {1}) / n.deviation, x.shape()));
  return {vector_of(sum_over(g * n.values, {0, 2}), x.dtype()), vector_of(sum_over(g, {0, 2}), x.dtype())};
}

Moments channel_moments(const Array& x, Index cells, Index width) {
  const Standardized n(cells_of(x, cells, width), {3, 2, 0}, 0);
  const auto by_cell = [&](const Values& by_group) {
    return vector_of(by_group, x.dtype()).reshape({-1, 1}).expand({-1, width}).contiguous().reshape({cells});
  };
  return {by_cell(n.mean), by_cell(n.variance), width};
}

Array normalize(const NormConstants& norm, const Array& x) {
  const Values y = CellNorm(norm, x).y;
  return array_of(norm.relu ? zero_where_not_positive(y, y) : y, x.shape()).to(x.dtype());
}

Normalizer::Gradients normalize_backward(const NormConstants& norm, const Array& x, const Array& grad,
                                         bool from_batch) {
  const CellNorm cell(norm, x);
  const Values n = cell.centred * cell.row(norm, 3);
  const Values g = norm.relu ? zero_where_not_positive(cell.of(grad), cell.y) : cell.of(grad);
  const Values direct = g * cell.scale;
  return {array_of(from_batch ? through_moments(direct, n, {3, 2, 0}) : direct, x.shape()).to(x.dtype()),
          vector_of(sum_over(g * n, {3, 0}), x.dtype()), vector_of(sum_over(g, {3, 0}), x.dtype())};
}

}  // namespace tarn::core::reference
