// Every level, layout and thread count against a naive reference in xtensor, which shares no code with the library.
#include <tarn/xtensor.hpp>

#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xtensor.hpp>
#else
#include <xtensor/xtensor.hpp>
#endif

#include "support.hpp"

namespace {

enum class Family { max, avg, lp, adaptive_max, adaptive_avg, fractional };

struct Case {
  Family family;
  int rank;
  Shape shape, kernel{}, stride{}, dilation{}, before{}, after{}, output{};
  std::optional<Same> same{};
  bool ceil_mode = false, count_pad = true, absolute = false, rescale = true, overlap = true, share = false;
  std::optional<Index> divisor{};
  double p = 2;
  Tensor samples{};

  Pooler pooler() const {
    const Padding padding = same ? Padding(*same) : sides(before, after);
    switch (family) {
      case Family::max:
        return Pooler::max("max", rank, kernel,
                           {.stride = stride, .padding = padding, .dilation = dilation, .ceil_mode = ceil_mode});
      case Family::avg:
        return Pooler::avg("avg", rank, kernel,
                           {.stride = stride,
                            .padding = padding,
                            .ceil_mode = ceil_mode,
                            .count_include_pad = count_pad,
                            .divisor_override = divisor,
                            .dilation = dilation});
      case Family::lp:
        return Pooler::lp("lp", rank, p, kernel,
                          {.stride = stride,
                           .ceil_mode = ceil_mode,
                           .padding = padding,
                           .dilation = dilation,
                           .absolute = absolute,
                           .rescale_partial = rescale});
      case Family::adaptive_max: return Pooler::adaptive_max("adaptive_max", rank, output);
      case Family::adaptive_avg: return Pooler::adaptive_avg("adaptive_avg", rank, output);
      default:
        return Pooler::fractional_max(
            "fractional", rank, kernel,
            {.output_size = output, .random_samples = samples, .overlap = overlap, .share_channels = share});
    }
  }
  bool has_indices() const {
    return family == Family::max || family == Family::adaptive_max || family == Family::fractional;
  }
};

struct Taps {
  std::vector<Index> real;
  double padded = 0, kernel = 0;
};

Taps range(Index first, Index end) {
  Taps taps;
  for (Index i = first; i < end; ++i) taps.real.push_back(i);
  taps.padded = taps.kernel = static_cast<double>(end - first);
  return taps;
}

std::vector<Taps> sliding_windows(const Case& c, int axis) {
  const Index size = c.shape[2 + axis], k = c.kernel[axis], s = c.stride[axis], d = c.dilation[axis];
  Index a = c.before[axis], b = c.after[axis];
  const double steps = static_cast<double>(size + a + b - d * (k - 1) - 1) / static_cast<double>(s);
  auto count = static_cast<Index>(c.ceil_mode ? std::ceil(steps) : std::floor(steps)) + 1;
  if (c.ceil_mode && (count - 1) * s >= size + a) --count;
  if (c.same) {
    count = (size + s - 1) / s;
    const Index total = std::max<Index>(0, (count - 1) * s + d * (k - 1) + 1 - size);
    a = c.same == same ? total / 2 : (total + 1) / 2;
    b = total - a;
  }
  std::vector<Taps> windows(std::max<Index>(count, 0));
  for (Index o = 0; o < count; ++o) {
    for (Index i = o * s - a; i < o * s - a + k * d; i += d) {
      if (i >= 0 && i < size) windows[o].real.push_back(i);
      windows[o].padded += i < size + b ? 1 : 0;
      windows[o].kernel += 1;
    }
  }
  return windows;
}

template <class Real>
std::vector<Taps> windows_of(const Case& c, int axis, Index plane) {
  if (c.family <= Family::lp) return sliding_windows(c, axis);
  const Index size = c.shape[2 + axis], count = c.output[axis];
  std::vector<Taps> windows;
  if (c.family != Family::fractional) {
    for (Index o = 0; o < count; ++o) windows.push_back(range(o * size / count, ((o + 1) * size + count - 1) / count));
    return windows;
  }
  const Index row = c.share ? plane - plane % c.shape[1] : plane;
  const Real u = c.samples.array().data<float>()[row * c.rank + (c.rank == 2 ? 1 - axis : axis)];
  const Index k = c.kernel[axis];
  const auto start = [&](Index o) {
    if (o >= count - 1) return o == count ? size : size - k;
    const Real alpha = static_cast<Real>(size - k) / static_cast<Real>(count - 1);
    return static_cast<Index>((static_cast<Real>(o) + u) * alpha) - static_cast<Index>(u * alpha);
  };
  for (Index o = 0; o < count; ++o) windows.push_back(range(start(o), c.overlap ? start(o) + k : start(o + 1)));
  return windows;
}

// Each window of a plane, with its taps as positions in the plane. Empty if an axis has no window, or an empty one.
std::vector<Taps> plane_windows(const Case& c, Index plane, DType dtype, Shape& output) {
  std::vector<Taps> all{{{0}, 1, 1}};
  for (int axis = 0; axis < c.rank; ++axis) {
    const std::vector<Taps> along =
        dtype == float64 ? windows_of<double>(c, axis, plane) : windows_of<float>(c, axis, plane);
    output[2 + axis] = std::ssize(along);
    std::vector<Taps> next;
    for (const Taps& outer : all) {
      for (const Taps& inner : along) {
        if (inner.real.empty()) return {};
        next.push_back({{}, outer.padded * inner.padded, outer.kernel * inner.kernel});
        for (const Index i : outer.real) {
          for (const Index j : inner.real) next.back().real.push_back(i * c.shape[2 + axis] + j);
        }
      }
    }
    all = std::move(next);
  }
  return all;
}

struct Reduced {
  double value = 0;
  std::size_t winner = 0;
  std::vector<double> slopes;
};

Reduced reduce_window(const Case& c, const Taps& taps, const std::vector<double>& x) {
  Reduced r{0, 0, std::vector<double>(x.size())};
  if (c.has_indices() || (c.family == Family::lp && std::isinf(c.p))) {
    const auto key = [&](double v) { return c.has_indices() ? v : c.p > 0 ? std::abs(v) : -std::abs(v); };
    for (std::size_t i = 0; i < x.size(); ++i)
      r.winner = key(x[i]) > key(x[r.winner]) || std::isnan(x[i]) ? i : r.winner;
    r.value = c.has_indices() ? x[r.winner] : std::abs(x[r.winner]);
    r.slopes[r.winner] = c.has_indices() || x[r.winner] > 0 ? 1 : x[r.winner] < 0 ? -1 : 0;
  } else if (c.family == Family::lp) {
    const bool odd = !c.absolute && std::abs(std::fmod(c.p, 2)) == 1;
    const double factor = c.rescale ? taps.kernel / taps.padded : 1;
    double sum = 0;
    for (const double v : x) sum += factor * std::pow(odd ? v : std::abs(v), c.p);
    r.value = std::copysign(std::pow(std::abs(sum), 1 / c.p), sum);
    for (std::size_t i = 0; i < x.size() && r.value != 0; ++i) {
      const double inner = odd ? std::pow(x[i], c.p - 1) : x[i] == 0 ? 0 : std::pow(std::abs(x[i]), c.p) / x[i];
      r.slopes[i] = factor * inner * r.value / sum;
    }
  } else {
    const double divisor = c.divisor     ? static_cast<double>(*c.divisor)
                           : c.count_pad ? taps.padded
                                         : static_cast<double>(x.size());
    for (const double v : x) r.value += v / divisor;
    r.slopes.assign(x.size(), 1 / divisor);
  }
  return r;
}

struct Expected {
  Tensor y, indices, grad, dx;
};

std::optional<Expected> reference(const Case& c, const Tensor& input) {
  Shape shape = c.shape;
  std::vector<Taps> windows = plane_windows(c, 0, input.dtype(), shape);
  if (windows.empty()) return std::nullopt;
  const Index planes = shape[0] * shape[1];
  const Expected e{zeros(shape, float64), zeros(shape, float64), randint(-8, 9, shape).to(float64),
                   zeros(c.shape, float64)};
  const auto by_plane = [&](const Tensor& t) {
    const Array rows = t.array().to(float64).reshape({planes, -1});
    return core::adapt(rows, rows.mutable_data<double>());
  };
  const xt::xtensor<double, 2> x = by_plane(input);
  auto y = by_plane(e.y), indices = by_plane(e.indices), grad = by_plane(e.grad), dx = by_plane(e.dx);
  for (Index plane = 0; plane < planes; ++plane) {
    if (c.family == Family::fractional) windows = plane_windows(c, plane, input.dtype(), shape);
    for (std::size_t o = 0; o < windows.size(); ++o) {
      const std::vector<Index>& taps = windows[o].real;
      std::vector<double> values(taps.size());
      std::transform(taps.begin(), taps.end(), values.begin(), [&](Index i) { return x(plane, i); });
      const Reduced r = reduce_window(c, windows[o], values);
      y(plane, o) = r.value;
      indices(plane, o) = static_cast<double>(taps[r.winner]);
      for (std::size_t t = 0; t < taps.size(); ++t) dx(plane, taps[t]) += grad(plane, o) * r.slopes[t];
    }
  }
  return e;
}

// Large cases have several tiles for each plane, and several tasks for each thread.
Case random_case(Dice& dice, bool large) {
  Case c{static_cast<Family>(dice.between(0, 5)), static_cast<int>(dice.between(1, 3)), {dice.between(1, 2)}};
  if (c.family == Family::fractional) c.rank = std::max(c.rank, 2);
  c.shape.push_back(large ? dice.pick({1, 3, 9}) : dice.pick({1, 3, 4, 7, 8, 9, 17, 20, 33, 40, 131}));
  const Index most = large ? std::array{3000, 70, 20}.at(c.rank - 1) : std::array{40, 9, 5}.at(c.rank - 1);
  for (int axis = 0; axis < c.rank; ++axis) {
    const Index size = dice.between(large ? most / 2 : 1, most);
    const bool wide = axis == c.rank - 1 && dice.one_in(5);
    const Index k = wide ? dice.between(1, std::min<Index>(size, 90)) : dice.between(1, 3);
    c.shape.push_back(size);
    c.kernel.push_back(c.family == Family::fractional ? std::min({k, size, Index{4}}) : k);
    c.stride.push_back(wide ? k / 2 + 1 : dice.pick<Index>({1, 2, 3, k}));
    c.dilation.push_back(dice.pick({1, 1, 1, 2, 3}));
    c.before.push_back(dice.one_in(2) ? 0 : dice.between(0, k));
    c.after.push_back(dice.one_in(2) ? 0 : dice.between(0, k));
    c.output.push_back(c.family == Family::fractional ? dice.between(1, size - c.kernel[-1] + 1)
                                                      : dice.pick<Index>({1, 3, dice.between(1, size + 3)}));
  }
  if (dice.one_in(5)) c.same = dice.pick({same, same_lower});
  if (c.family == Family::avg && dice.one_in(5)) c.divisor = dice.pick({-3, 5});
  for (bool* flag : {&c.ceil_mode, &c.count_pad, &c.absolute, &c.rescale, &c.overlap, &c.share}) *flag = dice.one_in(2);
  c.p = dice.pick({1.0, 2.0, 3.0, 4.0, 0.5, 1.5, 11.0, -1.0, -2.5, inf, -inf});
  c.samples = rand({c.shape[0], c.shape[1], c.rank});
  return c;
}

Tensor random_input(Dice& dice, const Case& c) {
  const DType dtype =
      c.has_indices() ? dice.pick({float32, float32, float64, int64, uint8}) : dice.pick({float32, float64});
  if (c.family == Family::lp && std::isfinite(c.p)) {
    // An odd p is ill-conditioned where terms cancel, so there each plane has one sign.
    const bool odd = !c.absolute && std::abs(std::fmod(c.p, 2)) == 1;
    const Shape signs =
        odd ? c.shape.sub(0, 2).with(2, 1) : Shape{c.shape[0], c.shape[1], c.shape.sub(2, c.shape.size()).numel()};
    const Tensor size = ((rand(c.shape) + 0.25) * (rand(c.shape) > (c.p > 0 ? 0.3 : -1))).flatten(2);
    return (size * (randint(0, 2, signs) * 2 - 1)).reshape(c.shape).to(dtype);
  }
  Tensor x = randint(-4, dice.pick({-1, 1, 200}), c.shape).to(dtype);
  if (is_floating(dtype) && dice.one_in(3)) {
    for (const double special : {not_a_number, inf, -inf, -inf}) {
      const Index first = dice.between(0, x.numel() - 1);
      x.flatten().slice(0, first, first + dice.between(1, 200), dice.between(1, 9)).copy_(special);
    }
  }
  return x;
}

std::vector<Tensor> check_against(const Case& c, const Tensor& input, const Expected& e) {
  const Pooler pooler = c.pooler();
  const double tolerance = c.has_indices() ? 0 : input.dtype() == float32 ? 1e-5 : 1e-12;
  const Tensor x = input.detach();
  std::vector<Tensor> results{pooler(x)};
  CHECK(results[0].dtype() == x.dtype());
  CHECK(results[0].array().has_layout(x.array().nearest_layout()));
  CHECK_CLOSE(results[0], e.y, tolerance, 1);
  if (c.has_indices()) CHECK_CLOSE(pooler.with_indices(x).indices, e.indices, 0);
  if (!is_floating(x.dtype())) return results;
  const Tensor y = pooler(x.requires_grad_());
  y.backward(e.grad);
  CHECK_CLOSE(y, e.y, tolerance, 1);
  CHECK_CLOSE(x.grad(), e.dx, tolerance, 1);
  results.push_back(x.grad());
  return results;
}

}  // namespace

TEST_CASE("pooling matches a naive reference") {
  Dice dice{{7}};
  int refused = 0;
  for (int round = 0; round < 900; ++round) {
    manual_seed(round);
    const Case c = random_case(dice, round % 4 == 0);
    const Tensor x = random_input(dice, c);
    CAPTURE(round, c.shape, x.dtype());
    const std::optional<Expected> expected = reference(c, x);
    if (!expected) {
      CHECK_ERROR(c.pooler()(x), "padding");
      ++refused;
      continue;
    }
    INFO(c.pooler().describe());
    CHECK(c.pooler().output_shape(c.shape) == expected->y.shape());
    for (const Tensor& view : in_each_layout(x)) {
      for (const std::string& level : simd_levels()) {
        CAPTURE(level, view.strides());
        const Using one(level, 1);
        const std::vector<Tensor> alone = check_against(c, view, *expected);
        const Using several(level, 2 + round / 4 % 3);
        const std::vector<Tensor> together = check_against(c, view, *expected);
        for (std::size_t i = 0; i < alone.size(); ++i) CHECK_CLOSE(together[i], alone[i], 0);
      }
    }
  }
  CHECK(refused > 20);
  CHECK(refused < 300);
}

TEST_CASE("unpooling puts back what max pooling picked, and follows an index that leaves its window") {
  Dice dice{{9}};
  for (int round = 0; round < 60; ++round) {
    manual_seed(round);
    const Size kernel = dice.pick<Size>({{1, 2}, {2, 2}, {1, 3}, {2, 1}, {1, 4}});
    const Shape shape{2, dice.pick({1, 3, 20}), dice.between(2, 9), dice.between(4, round % 3 == 0 ? 300 : 60)};
    const Index pixels = shape[2] * shape[3];
    const ValuesAndIndices pooled = Pooler::max("max", 2, kernel, {}).with_indices(rand(shape));
    const Tensor x = randint(-2, 2, pooled.values.shape()).to(dice.pick({float32, float64})) * -1;  // With -0.
    const Tensor grad = randint(1, 99, shape).to(x.dtype());
    auto where = pooled.indices.to_vector<Index>();
    const Index moved = dice.between(0, x.numel() - 1);
    if (round % 2 == 1) where[moved] = dice.between(0, pixels - 1);
    const auto values = x.to_vector<double>(), grads = grad.to_vector<double>();
    std::vector<double> y(grads.size()), dx(values.size());
    std::vector<bool> taken(y.size());
    for (Index i = x.numel() - 1; i >= 0; --i) {
      const Index cell = i / (x.size(2) * x.size(3)) * pixels + where[i];
      if (!taken[cell]) taken[cell] = true, y[cell] = values[i], dx[i] = grads[cell];
    }
    const Tensor indices = from_vector(where, x.shape());
    const Unpooler unpool("unpool", 2, kernel, {.output_size = shape});
    for (const Tensor& view : in_each_layout(x)) {
      on_each_level([&] {
        CAPTURE(round, shape, kernel, view.strides());
        const Tensor leaf = view.detach().requires_grad_();
        const Tensor result = unpool(leaf, indices);
        result.backward(grad);
        CHECK_CLOSE(1 / result, 1 / from_vector(y, shape).to(x.dtype()), 0);  // Which tells 0 from -0.
        CHECK_CLOSE(leaf.grad(), from_vector(dx, x.shape()), 0);
        for (const Index bad : {where[moved] + (Index{1} << 32), -where[moved] - 1, keep}) {
          auto wrong = where;
          wrong[moved] = bad;
          CHECK_ERROR(unpool(view, from_vector(wrong, x.shape())), text("index ", bad), "outside");
        }
      });
    }
  }
}

TEST_CASE("unpooling matches a naive reference, with equal indices and few large planes") {
  Dice dice{{8}};
  for (int round = 0; round < 40; ++round) {
    manual_seed(round);
    const bool large = round % 10 == 0;
    const Shape shape = large ? Shape{1, 1 + round / 20, 50'000} : Shape{2, dice.pick({1, 3, 17}), dice.between(1, 30)};
    const Shape whole{shape[0], shape[1], large ? 70'000 : dice.between(1, 40)};
    const Tensor x = randint(1, 99, shape).to(float32), indices = randint(0, whole[2], shape),
                 grad = randint(1, 99, whole).to(float32);
    const auto values = x.to_vector<float>(), grads = grad.to_vector<float>();
    const auto where = indices.to_vector<Index>();
    std::vector<float> y(grads.size()), dx(values.size());
    for (Index i = x.numel() - 1; i >= 0; --i) {
      const Index cell = i / shape[2] * whole[2] + where[i];
      if (y[cell] == 0) y[cell] = values[i], dx[i] = grads[cell];
    }
    for (const Tensor& view : in_each_layout(x)) {
      on_each_level([&] {
        const Using threads(simd_level(), static_cast<int>(dice.between(1, 4)));
        const Tensor leaf = view.detach().requires_grad_();
        const Tensor result = max_unpool1d(leaf, indices, 2, {.output_size = whole});
        result.backward(grad);
        CHECK_CLOSE(result, from_vector(y, whole), 0);
        CHECK_CLOSE(leaf.grad(), from_vector(dx, shape), 0);
        CHECK_CLOSE(max_unpool1d(view.to(dice.pick({uint8, int64})), indices, 2, {.output_size = whole}), result, 0);
      });
    }
  }
}
