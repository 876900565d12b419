#include <tarn/autograd/create.hpp>

#include <cmath>
#include <numeric>

namespace tarn {

Tensor full(const Shape& shape, double value, DType dtype) {
  shape.numel("full");
  return Tensor(Array::full(shape, value, dtype));
}

Array detail::array_for(Index count, const Shape& shape, DType dtype) {
  check(shape.numel("from_vector") == count, "from_vector: ", count, " values do not fill shape ", shape);
  return Array::empty(shape, dtype);
}

Tensor arange(Index count, DType dtype) {
  check(count >= 0, "arange: the count must not be negative, got ", count);
  const Array result = Array::empty({count}, int64);
  auto* out = result.mutable_data<Index>();
  std::iota(out, out + count, Index{0});
  return Tensor(result.to(dtype));
}

Tensor rand(const Shape& shape, DType dtype) { return Tensor(core::uniform(shape, dtype)); }

Tensor randn(const Shape& shape, DType dtype) { return Tensor(core::normal(shape, dtype)); }

Tensor randint(Index low, Index high, const Shape& shape) {
  Index range = 0;
  check(low < high && !__builtin_sub_overflow(high, low, &range),
        "randint: needs low < high, at most 2^63 - 1 apart, got ", low, " and ", high);
  const Array result = Array::empty(shape, int64);
  RandomState stream = core::reserve_random(result.numel());
  std::generate_n(result.mutable_data<Index>(), result.numel(), [&] { return low + stream.below(range); });
  return Tensor(result);
}

Tensor multinomial(const Tensor& weights, Index count, bool replacement) {
  core::check_floating("multinomial", weights.dtype());
  check(weights.dim() > 0 && weights.size(-1) > 0 && count > 0,
        "multinomial: needs weights (..., classes) and a positive count, got ", weights.shape(), " and ", count);
  const Index classes = weights.size(-1);
  Shape shape = weights.shape();
  shape[-1] = count;
  const Array result = Array::empty(shape, int64);
  auto* out = result.mutable_data<Index>();
  const Array draws = core::uniform(shape, float64);
  std::vector<double> left = weights.to_vector<double>();
  for (const double w : left)
    check(w >= 0 && std::isfinite(w), "multinomial: weights must be finite and not negative, got ", w);
  std::vector<double> sums(static_cast<std::size_t>(classes));
  for (Index i = 0; i < result.numel(); ++i) {
    double* row = left.data() + i / count * classes;
    if (!replacement || i % count == 0) std::partial_sum(row, row + classes, sums.begin());
    check(sums.back() > 0 && std::isfinite(sums.back()), "multinomial: row ", i / count, " needs ",
          replacement ? 1 : count, " or more positive weights, with a finite sum");
    const double mark = std::min(draws.data<double>()[i] * sums.back(), std::nextafter(sums.back(), 0));
    out[i] = std::upper_bound(sums.begin(), sums.end(), mark) - sums.begin();
    if (!replacement) row[out[i]] = 0;
  }
  return Tensor(result);
}

}  // namespace tarn
