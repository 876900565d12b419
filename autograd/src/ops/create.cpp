#include <tarn/autograd/create.hpp>

#include <numeric>

namespace tarn {

Tensor full(const Shape& shape, double value, DType dtype) {
  shape.numel("full");
  return Tensor(Array::full(shape, value, dtype));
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

}  // namespace tarn
