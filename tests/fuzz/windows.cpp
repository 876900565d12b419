// Pooling and convolution with any arguments. Where they are accepted, the kernels must agree with the plain loops.
#include <tarn/tarn.hpp>

#include <fuzzer/FuzzedDataProvider.h>
#include <cmath>

#include "targets.hpp"

using namespace tarn;

namespace {

class Choices {
 public:
  explicit Choices(std::string_view bytes) : data_(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()) {}

  Index between(Index low, Index high) { return data_.ConsumeIntegralInRange(low, high); }
  bool flag() { return data_.ConsumeBool(); }

  // Mostly small, and now and then at the edge of an integer type.
  Index number() {
    const Index kind = between(0, 15);
    if (kind < 13) return kind < 10 ? between(1, 5) : between(-1, 80);
    const Index edge = std::numeric_limits<Index>::max() >> between(0, 32);
    return kind == 13 ? edge : kind == 14 ? edge - between(0, 3) : -edge - 1;
  }
  double real() { return flag() ? static_cast<double>(between(-8, 16)) / 2 : data_.ConsumeFloatingPoint<double>(); }

  Size size(Index shift = 0) {
    Shape each;
    for (Index i = flag() ? rank : 1; i > 0; --i) each.push_back(std::max(number(), keep + shift) - shift);
    return each;
  }
  Size size_or(const Size& usual) { return flag() ? size() : usual; }
  Padding padding() {
    const Index kind = between(0, 4);
    if (kind < 3) return kind == 0 ? Padding(0) : Padding(kind == 1 ? same : same_lower);
    const Size before = size(1);
    return sides(before, kind == 3 ? before : size(1));
  }

  // Few distinct values, so that there are ties, and sums are exact.
  Tensor input(Index channels) {
    Shape shape{between(0, 3), channels};
    for (int i = 0; i < rank; ++i) shape.push_back(between(0, std::min<Index>(600, 6000 / (shape.numel() + 1))));
    const Tensor x = randint(-4, 5, shape).to(dtype);
    return flag() ? x.channels_last() : x;
  }

 private:
  FuzzedDataProvider data_;

 public:
  const int rank = static_cast<int>(between(1, 3));
  const DType dtype = flag() ? float64 : float32;
};

// The results and gradients of `op` at one level.
using Run = std::function<std::vector<Tensor>()>;
std::vector<Tensor> outcome(const std::string& level, const Run& op, const std::vector<Tensor>& inputs) {
  set_simd_level(level);
  manual_seed(1);
  for (const Tensor& x : inputs) x.requires_grad_().zero_grad();
  std::vector<Tensor> results = op();
  results[0].backward(randint(1, 4, results[0].shape()).to(results[0].dtype()));
  for (const Tensor& x : inputs) results.push_back(x.grad());
  const NoGrad guard;
  manual_seed(1);
  results.push_back(op()[0]);
  return results;
}

void compare_levels(Choices& choose, const Run& op, const std::vector<Tensor>& inputs) {
  const std::vector<std::string> levels = simd_levels();
  const std::vector<Tensor> expected = outcome("scalar", op, inputs);
  const std::vector<Tensor> got = outcome(levels.data()[choose.between(1, std::ssize(levels) - 1)], op, inputs);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::vector<double> a = got[i].to_vector<double>();
    const std::vector<double> b = expected[i].to_vector<double>();
    double scale = 1;
    for (const double value : b) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
    const double tolerance = got[i].dtype() == int64 ? 0 : 1e-3 * scale;
    const auto agree = [&](double u, double v) {
      return u == v || std::abs(u - v) <= tolerance || (std::isnan(u) && std::isnan(v));
    };
    if (!std::ranges::equal(a, b, agree))
      throw std::logic_error(text("result ", i, " differs for input ", inputs[0].shape(), ":\n", got[i], expected[i]));
  }
}

// A valid op may fill the memory or run for hours, which is no fault.
bool is_costly(const Shape& output) { return output.numel("fuzz") > 20'000; }

Pooler any_pooler(Choices& c, Index family) {
  const Size kernel = c.size();
  switch (family) {
    case 0:
      return Pooler::max(
          "max", c.rank, kernel,
          {.stride = c.size_or({}), .padding = c.padding(), .dilation = c.size_or(1), .ceil_mode = c.flag()});
    case 1: return Pooler::adaptive_max("adaptive_max", c.rank, kernel);
    case 2: {
      const bool by_ratio = c.flag();
      return Pooler::fractional_max("fractional", c.rank, kernel,
                                    {.output_size = by_ratio ? Size() : c.size(),
                                     .output_ratio = by_ratio ? Ratio(c.real() / 8) : Ratio(),
                                     .random_samples = {},
                                     .sequence = c.flag() ? Sequence::random : Sequence::pseudorandom,
                                     .overlap = c.flag(),
                                     .share_channels = c.flag()});
    }
    case 3: return Pooler::adaptive_avg("adaptive_avg", c.rank, kernel);
    case 4:
      return Pooler::avg("avg", c.rank, kernel,
                         {.stride = c.size_or({}),
                          .padding = c.padding(),
                          .ceil_mode = c.flag(),
                          .count_include_pad = c.flag(),
                          .divisor_override = c.flag() ? std::optional(c.number()) : std::nullopt,
                          .dilation = c.size_or(1)});
    default: {
      const double p = c.real();
      return Pooler::lp("lp", c.rank, p, kernel,
                        {.stride = c.size_or({}),
                         .ceil_mode = c.flag(),
                         .padding = c.padding(),
                         .dilation = c.size_or(1),
                         .absolute = true,
                         .rescale_partial = c.flag()});
    }
  }
}

}  // namespace

void fuzz_pooling(std::string_view bytes) {
  Choices c(bytes);
  manual_seed(0);
  const Index family = c.between(0, 6);
  const Tensor x = c.input(c.between(0, 40));
  if (family == 6) {
    const Unpooler unpool{"unpool",
                          c.rank,
                          c.size(),
                          {.stride = c.size_or({}),
                           .padding = c.padding(),
                           .output_size = c.size_or({}).values,
                           .dilation = c.size_or(1)}};
    const Shape shape = unpool.output_shape(x.shape());
    if (is_costly(shape)) return;
    const Tensor where = randint(0, shape.sub(2, shape.size()).numel("fuzz") + c.between(0, 1), x.shape());
    return compare_levels(c, [&] { return std::vector{unpool(x, where)}; }, {x});
  }
  const Pooler pool = any_pooler(c, family);
  if (is_costly(pool.output_shape(x.shape()))) return;
  const bool indexed = family < 3 && c.flag();
  const Run op = [&]() -> std::vector<Tensor> {
    if (!indexed) return {pool(x)};
    const ValuesAndIndices y = pool.with_indices(x);
    return {y.values, y.indices};
  };
  compare_levels(c, op, {x});
}

void fuzz_conv(std::string_view bytes) {
  Choices c(bytes);
  manual_seed(0);
  const Index groups = c.flag() ? c.number() : 1;
  const Index copies = std::clamp<Index>(groups, 1, 20);
  Shape shape{copies * c.between(0, 40 / copies), c.between(0, 40 / copies)};
  for (int i = 0; i < c.rank; ++i) shape.push_back(c.flag() ? 3 : c.between(0, 6));
  const Tensor x = c.input(copies * shape[1]);
  const Convolver conv{"conv",
                       c.rank,
                       shape.sub(2, shape.size()),
                       {.stride = c.size_or(1), .padding = c.padding(), .dilation = c.size_or(1), .groups = groups}};
  const Shape output = conv.rule().on(x.shape()).output;
  if (is_costly(output.with(1, 1)) || output.with(1, 1).numel() * shape.numel() > 500'000) return;
  const Tensor weight = randint(-2, 3, shape).to(c.dtype);
  const Tensor bias = randint(-2, 3, {shape[0]}).to(c.dtype);
  compare_levels(c, [&] { return std::vector{conv(x, weight, bias)}; }, {x, weight, bias});
}
