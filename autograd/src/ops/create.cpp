#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/ops/random.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/compiler.hpp>
#include <tarn/core/gather.hpp>

#include <cmath>
#include <numeric>

namespace tarn {

using namespace ops;

namespace {

void check_fits(const char* op, double value, DType dtype) {
  const bool is_integer = dtype == uint8 || dtype == int64;
  check(!is_integer || std::abs(value) <= (dtype == uint8 ? 255 : 0x1p63), op, ": ", value, " does not fit ", dtype);
}

// Any other random tensor. As an op it is timed, and is not exported as a constant.
template <class Function>
struct Sampled {
  const char* name;
  Function sample;
  Value value(const Inputs&) const { return sample(); }
};

template <class Function>
Tensor sampled(const char* name, Function sample) {
  return apply(Sampled<Function>{name, sample}, {});
}

Array choose_classes(const Tensor& weights, Index count, bool replacement) {
  const Index classes = weights.size(-1);
  Shape shape = weights.shape();
  shape[-1] = count;
  Array result = Array::empty(shape, int64);
  auto* out = result.writable<Index>();
  const Array draws = core::Draw::reserve(false, shape, float64).values();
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
  return result;
}

}  // namespace

Tensor ops::random_in_order(const core::Draw& draw, const Shape& order) { return apply(Random{draw, order}, {}); }

Tensor full(const Shape& shape, double value, DType dtype) {
  shape.numel("full");
  check_fits("full", value, dtype);
  return Tensor(Array::full(shape, value, dtype));
}

Tensor detail::full_of_integer(const Shape& shape, Index value, std::optional<DType> dtype) {
  check(dtype || static_cast<long double>(static_cast<float>(value)) == static_cast<long double>(value),
        "full: float32 cannot hold ", value, "; give a dtype, such as tarn::int64");
  return made_exact(full(shape, static_cast<double>(value), dtype.value_or(float32)), value);
}

Tensor detail::made_exact(const Tensor& filled, Index value) {
  constexpr Index exact_in_double = Index{1} << 53;
  const bool was_rounded = filled.dtype() == int64 && (value > exact_in_double || value < -exact_in_double);
  return was_rounded ? filled.copy_(value) : filled;
}

Array detail::array_for(Index count, const Shape& shape, DType dtype) {
  check(shape.numel("from_vector") == count, "from_vector: ", count, " values do not fill shape ", shape);
  return Array::empty(shape, dtype);
}

Tensor arange(Index count, DType dtype) {
  check(count >= 0, "arange: the count must not be negative, got ", count);
  const Array result = Array::empty({count}, int64);
  auto* out = result.writable<Index>();
  std::iota(out, out + count, Index{0});
  return Tensor(result.to(dtype));
}

Tensor detail::integer_range(Index start, Index end, Index step) {
  Index span = 0;
  check(step != 0 && !TARN_SUB_OVERFLOWS(end, start, &span) && span != INT64_MIN &&
            (span == 0 || (span > 0) == (step > 0)),
        "arange: steps of ", step, " do not lead from ", start, " to ", end);
  return arange(span / step + (span % step != 0 ? 1 : 0)) * step + start;
}

Tensor detail::real_range(double start, double end, double step, DType dtype) {
  const double count = (end - start) / step;
  check(count >= 0 && count < 0x1p62 && std::isfinite(step), "arange: steps of ", step, " do not lead from ", start,
        " to ", end);
  return Tensor(Array::in_steps(static_cast<Index>(std::ceil(count)), start, step, dtype));
}

Tensor linspace(double start, double end, Index steps, DType dtype) {
  check(steps >= 0, "linspace: the number of steps must not be negative, got ", steps);
  const double step = (end - start) / static_cast<double>(std::max<Index>(steps - 1, 1));
  Tensor values(Array::in_steps(steps, start, step, dtype));
  if (steps > 1) values[-1].copy_(end);  // The steps may miss it by a rounding.
  return values;
}

Tensor eye(Index rows, Index columns, DType dtype) {
  Shape{rows, columns}.numel("eye");
  Tensor result = zeros({rows, columns}, dtype);
  Tensor(result.array().strided({std::min(rows, columns)}, {columns + 1})).copy_(1);
  return result;
}

Tensor one_hot(const Tensor& labels, Index num_classes) {
  const OpTimer timer("one_hot");
  check(labels.dtype() == int64, "one_hot: labels must be int64, got ", labels.dtype());
  check(num_classes > 0 || (num_classes == -1 && labels.numel() > 0),
        "one_hot: num_classes must be positive, or -1 if there are labels; got ", num_classes, " for shape ",
        labels.shape());
  const Index classes =
      num_classes > 0 ? num_classes : std::clamp<Index>(labels.max().item<Index>(), 0, INT64_MAX - 1) + 1;
  const Shape shape = labels.shape().with(labels.dim(), classes);
  shape.numel("one_hot");
  const Array positions = labels.unsqueeze(-1).array();
  core::check_positions("one_hot", positions, shape, labels.dim());
  Tensor rows = zeros(shape, int64);
  core::scatter_add(rows.array(), labels.dim(), positions, Array::full({}, 1, int64).expand(positions.shape()));
  return rows;
}

Tensor full_like(const Tensor& other, double value, std::optional<DType> dtype) {
  check_fits("full_like", value, dtype.value_or(other.dtype()));
  return Tensor(
      Array::full_in_order(other.shape(), value, dtype.value_or(other.dtype()), other.outline().memory_order()));
}

Tensor rand_like(const Tensor& other, std::optional<DType> dtype) {
  return random_in_order(core::Draw::reserve(false, other.shape(), dtype.value_or(other.dtype())),
                         other.outline().memory_order());
}

Tensor randn_like(const Tensor& other, std::optional<DType> dtype) {
  return random_in_order(core::Draw::reserve(true, other.shape(), dtype.value_or(other.dtype())),
                         other.outline().memory_order());
}

Tensor randperm(Index count) {
  check(count >= 0, "randperm: the count must not be negative, got ", count);
  return sampled("randperm", [&] { return core::permutation(count, core::reserve_random(count)); });
}

Tensor rand(const Shape& shape, DType dtype) {
  return random_in_order(core::Draw::reserve(false, shape, dtype), core::order_of(Layout::planar, shape.size()));
}

Tensor randn(const Shape& shape, DType dtype) {
  return random_in_order(core::Draw::reserve(true, shape, dtype), core::order_of(Layout::planar, shape.size()));
}

Tensor randint(Index low, Index high, const Shape& shape) {
  Index range = 0;
  check(low < high && !TARN_SUB_OVERFLOWS(high, low, &range), "randint: needs low < high, at most 2^63 - 1 apart, got ",
        low, " and ", high);
  return sampled("randint", [&] {
    Array result = Array::empty(shape, int64);
    RandomState stream = core::reserve_random(result.numel());
    std::generate_n(result.writable<Index>(), result.numel(), [&] { return low + stream.below(range); });
    return result;
  });
}

Tensor multinomial(const Tensor& weights, Index count, bool replacement) {
  core::check_floating("multinomial", weights.dtype());
  check(weights.dim() > 0 && weights.size(-1) > 0 && count > 0,
        "multinomial: needs weights (..., classes) and a positive count, got ", weights.shape(), " and ", count);
  return sampled("multinomial", [&] { return choose_classes(weights, count, replacement); });
}

}  // namespace tarn
