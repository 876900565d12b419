// Each SIMD level against the scalar one, which is core/src/reference/, on seeded random shapes.
#include <tarn/core/lines.hpp>
#include <tarn/core/loop_nest.hpp>
#include <tarn/core/norm.hpp>
#include <tarn/core/reduce.hpp>
#include <tarn/core/resample.hpp>
#include <tarn/core/update.hpp>

#include "support.hpp"

namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

using ArrayList = std::vector<Array>;

// At each level, `compute` gives what it does at the scalar one, and the same bits on any number of threads.
void check_twins(const std::function<ArrayList()>& compute, double float_tolerance = 2e-5) {
  const Using scalar("scalar", 1);
  const ArrayList expected = compute();
  for (const std::string& level : simd_levels()) {
    if (level == "scalar" && simd_levels().size() > 1) continue;
    const Using one(level, 1);
    const ArrayList got = compute();
    const Using three(level, 3);
    const ArrayList threaded = compute();
    for (std::size_t i = 0; i < got.size(); ++i) {
      CAPTURE(level, i);
      const DType dtype = expected[i].dtype();
      CHECK(got[i].dtype() == dtype);
      CHECK_CLOSE(Tensor(got[i]), Tensor(expected[i]),
                  dtype == float32   ? float_tolerance
                  : dtype == float64 ? 1e-12
                                     : 0,
                  1);
      CHECK_CLOSE(Tensor(threaded[i]), Tensor(got[i]), 0);
    }
  }
}

// The same for the value of a function of tensors, and the gradient of each input. If the last one's is a sum of many
// terms, which may cancel, it is held to their size: the root of their number.
void check_levels(const Function& f, const std::vector<Tensor>& given, Index terms = 1) {
  check_twins([&] {
    std::vector<Tensor> inputs = given;
    for (Tensor& input : inputs) input = input.detach().requires_grad_();
    const Tensor y = f(inputs);
    manual_seed(5);
    y.backward(randn(y.shape(), y.dtype()));
    ArrayList results{y.array()};
    for (const Tensor& input : inputs) results.push_back(input.grad().array());
    results.back() = (inputs.back().grad() / std::sqrt(terms)).array();
    return results;
  });
}

Tensor random_input(Dice& dice, const Shape& shape, DType dtype) {
  manual_seed(dice.stream.next());
  return in_each_layout(randn(shape, dtype))[dice.between(0, 2)];
}

Array random_array(Dice& dice, const Shape& shape, DType dtype) { return random_input(dice, shape, dtype).array(); }

// Lines that are short and long, and fill vectors or leave some lanes over.
Shape random_shape(Dice& dice) {
  return {dice.pick({1, 3, 40}), dice.pick({1, 4, 7, 17}), dice.pick({1, 3, 8, 33, 70})};
}

// Each column of each row of the two tables.
std::vector<core::Formula> all_formulas() {
  using core::Binary, core::Formula, core::Unary;
  return {
#define TARN_UNARY(name, ...) {Unary::name, Formula::value, 0.3, 1.2}, {Unary::name, Formula::x_grad, 0.3, 1.2},
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
#define TARN_BINARY_VALUE(name, ...) {Binary::name, Formula::value, 0.3},
#define TARN_BINARY(name, ...) \
  TARN_BINARY_VALUE(name, ){Binary::name, Formula::x_grad, 0.3}, {Binary::name, Formula::y_grad, 0.3},
#include <tarn/core/binary_table.hpp>
  };
}

}  // namespace

TEST_CASE("each formula agrees across levels") {
  manual_seed(1);
  for (const DType dtype : {float32, float64}) {
    // Some formulas are only for probabilities. Whole numbers give ties, zeros and poles.
    const auto values = [&] {
      return cat({randn({70}, dtype) * 2, rand({50}, dtype), round(randn({31}, dtype))}).array();
    };
    const core::Operands operands{values(), values(), values()};
    for (const core::Formula& formula : all_formulas()) {
      CAPTURE(dtype, formula.is_binary, formula.row, formula.column);
      check_twins([&] { return ArrayList{core::map(formula, operands, dtype)}; });
    }
  }
}

TEST_CASE("loop nests agree across levels") {
  using core::Access, core::Binary, core::Reduce;
  Dice dice{{7}};
  for (int round = 0; round < 60; ++round) {
    const DType dtype = dice.pick({float32, float32, float64});
    const Shape shape{dice.between(2, 3), dice.pick<Index>({2, 19, 40, 70}), dice.between(9, 300)};
    const Index stride = dice.between(1, 3), padding = dice.between(0, 1);
    const core::Geometry geometry = core::WindowRule::sliding("windows", 1, 3, stride, padding, 1, false).on(shape);
    // The axes are 1 for the samples, 2 for the taps, and then the channels and the pixels in either order.
    const Layout layout = dice.pick({Layout::planar, Layout::channels_last});
    const Index channels = layout == Layout::planar ? 3 : 4, pixels = 7 - channels;
    core::Expression e{{1, shape[0], 3, 0, 0}, core::set_of({2, dice.one_in(2) ? channels : 0})};
    e.sizes[channels] = shape[1];
    e.sizes[pixels] = geometry.output[2];
    const Access windows{0, {1, channels, pixels, 2}, Access::Windows{geometry.axes, layout, 0.5}},
        gains{1, {channels}};
    std::vector values{e.load(gains), e.load(windows)};
    for (Index count = dice.between(1, 5); count > 0; --count) {
      const auto any = [&] { return values[static_cast<std::size_t>(dice.between(0, std::ssize(values) - 1))]; };
      const auto last = values.back();
      const auto other =
          dice.one_in(3) ? e.reduce(dice.pick({Reduce::sum, Reduce::max, Reduce::min}), last, e.whole) : any();
      values.push_back(e.map(dice.pick({Binary::add, Binary::sub, Binary::mul, Binary::squared_error, Binary::maximum}),
                             {last, other}));
      if (dice.one_in(2)) values.push_back(e.map(core::Unary::tanh, {values.back()}));
      if (dice.one_in(4))
        values.push_back(e.where(e.map(Binary::if_less, {values[0], values[1]}), values.back(), e.constant(2)));
    }
    e.store(windows, values.back());
    e.store(gains,
            e.reduce(Reduce::sum, e.map(Binary::mul, {values.back(), values.back()}), core::set_of({1, 2, pixels})));
    const core::LoopNest nest(e, dtype);
    const ArrayList inputs{random_array(dice, shape, dtype), random_array(dice, {shape[1]}, dtype)};
    CAPTURE(round, shape);
    check_twins([&] { return nest(inputs); }, 1e-4);
  }
}

TEST_CASE("reductions, running sums and ranks agree across levels, with ties and NaN") {
  Dice dice{{8}};
  for (int round = 0; round < 80; ++round) {
    const Shape shape = random_shape(dice);
    const DType dtype = dice.pick({float32, float32, float64, int64, uint8});
    Tensor values =
        round % 2 == 0 ? tarn::round(random_input(dice, shape, float32) * 3) : random_input(dice, shape, float32);
    if (is_floating(dtype) && dice.one_in(3)) values = values + 0 * sqrt(values + 2);
    const Array x = values.to(dtype).array();
    const auto axis = static_cast<int>(dice.between(0, 2));
    const Shape axes = dice.pick({Shape{axis}, Shape{0, 2}, Shape{0, 1, 2}});
    const Index first = dice.one_in(2) ? 0 : dice.between(0, shape[axis] - 1);
    const Index count = dice.pick<Index>({1, std::min<Index>(3, shape[axis] - first), shape[axis] - first});
    const core::Ranking ranking{first, count, dice.one_in(2), count == 1 && dice.one_in(2)};
    CAPTURE(shape, dtype, axis, axes, first, count);
    check_twins([&] {
      return ArrayList{core::reduce(core::Reduce::sum, x, axes), core::reduce(core::Reduce::max, x, axes),
                       core::reduce(core::Reduce::min, x, axes), core::cumsum(x, axis, round % 3 == 0),
                       core::rank(x, axis, ranking)};
    });
  }
}

TEST_CASE("layer norm agrees across levels") {
  Dice dice{{9}};
  for (int round = 0; round < 40; ++round) {
    const Shape shape = random_shape(dice);
    const DType dtype = dice.pick({float32, float64});
    const auto axis = static_cast<int>(dice.between(0, 2));
    const Array x = random_array(dice, shape, dtype), grad = random_array(dice, shape, dtype);
    const Array weight = random_array(dice, {shape[axis]}, dtype), bias = random_array(dice, {shape[axis]}, dtype);
    CAPTURE(shape, axis);
    check_twins([&] {
      const auto [dx, weight_grad, bias_grad] = core::layer_norm_grad(x, grad, axis, weight, 0.01);
      return ArrayList{core::layer_norm(x, axis, weight, bias, 0.01), dx, weight_grad, bias_grad};
    });
  }
}

TEST_CASE("group norm, and a norm's ReLU or tail, agree across levels") {
  Dice dice{{10}};
  for (int round = 0; round < 40; ++round) {
    const Index channels = dice.pick({2, 6, 20, 34});
    const Shape shape{dice.between(1, 4), channels, dice.pick({3, 17, 90})};
    const auto groups = dice.pick<Index>({0, 1, 2, channels});
    const DType dtype = dice.pick({float32, float64});
    const Array x = random_array(dice, shape, dtype), grad = random_array(dice, shape, dtype);
    const Array weight = random_array(dice, {channels}, dtype), bias = random_array(dice, {channels}, dtype);
    const core::NormTail tail{random_array(dice, shape, dtype), core::Unary::silu};
    const bool from_batch = !dice.one_in(4);
    CAPTURE(shape, groups, from_batch);
    check_twins([&] {
      const core::Moments moments = core::channel_moments(x, groups);
      const core::Normalizer with_relu(moments, weight, bias, 0.01, true), plain(moments, weight, bias, 0.01, false);
      ArrayList results{moments.mean, moments.variance, with_relu.apply(x), plain.apply(x, tail)};
      const core::Normalizer::Backward whole{.from_batch = from_batch, .wants_addend = true, .tail = tail};
      // Sigmoid's gradient is written in its output, which has to be worked out again.
      const core::Normalizer::Backward in_place{
          .from_batch = from_batch, .grad_is_spare = true, .tail = {.activation = core::Unary::sigmoid}};
      const core::Normalizer::Gradients with_addend = plain.backward(x, grad, whole);
      results.push_back(with_addend.addend);
      for (const auto& grads :
           {with_relu.backward(x, grad, {from_batch}), with_addend, plain.backward(x, grad.clone(), in_place)})
        results.insert(results.end(), {grads.x, grads.weight, grads.bias});
      return results;
    });
  }
}

TEST_CASE("resampling and bilinear samples agree across levels") {
  Dice dice{{11}};
  for (int round = 0; round < 40; ++round) {
    const Shape shape = random_shape(dice);
    const DType dtype = dice.pick({float32, float64});
    const Array x = random_array(dice, shape, dtype);
    core::Resampling resampling(x);
    for (int axis = 0; axis < 3; ++axis) {
      if (dice.one_in(3)) continue;
      const Index outputs = dice.pick({1, 5, 19});
      core::Taps taps(shape[axis], outputs, 3 * outputs, 0.5);
      for (Index o = 0; o < outputs; ++o, taps.next_output()) {
        for (Index left = dice.between(0, 3); left > 0; --left)
          taps.add(dice.between(0, shape[axis] - 1), dice.pick({1.0, 0.3, -0.6}));
      }
      resampling.add(axis, std::move(taps));
    }
    const Array images = random_array(dice, {2, shape[2], 4, 5}, dtype),
                grad = random_array(dice, {2, shape[2], 3, 6}, dtype);
    const Tensor places = random_input(dice, {2, 3, 6, 2}, dtype) * 2 + 2;
    const Array points = (dice.one_in(3) ? tarn::round(places) : places).array();
    CAPTURE(round, shape);
    check_twins([&] {
      const auto [images_grad, points_grad] = core::sample_points_grad(images, points, grad, true);
      return ArrayList{resampling.run(x), core::sample_points(images, points), images_grad, points_grad};
    });
  }
}

TEST_CASE("the optimisers' updates agree across levels") {
  Dice dice{{12}};
  for (int round = 0; round < 24; ++round) {
    const Shape shape = random_shape(dice);
    const DType dtype = dice.pick({float32, float64});
    const Array weight = random_array(dice, shape, dtype), grad = random_array(dice, shape, dtype);
    const Array state = (abs(random_input(dice, shape, dtype)) + 0.1).array().contiguous();
    const double decay = dice.pick({0.0, 0.2});
    const core::SgdStep sgd{0.1, 0.9, dice.pick({0.0, 0.3}), decay, dice.one_in(2)};
    const core::AdamStep adam{0.1, 0.9, 0.99, 0.01, decay, dice.one_in(2), dice.pick({1.0, 30.0})};
    CAPTURE(round, shape);
    check_twins([&] {
      ArrayList results{weight.clone(), weight.clone(), state.clone(), weight.clone(), state.clone(), state.clone()};
      core::sgd_update(sgd, results[0], grad, {});
      core::sgd_update(sgd, results[1], grad, results[2]);
      core::adam_update(adam, results[3], grad, results[4], results[5]);
      return results;
    });
  }
}

TEST_CASE("transposes, flips and fills agree across levels") {
  Dice dice{{13}};
  for (int round = 0; round < 60; ++round) {
    const Shape shape{dice.pick({1, 3}), dice.pick({2, 3, 4, 5, 16, 37}), dice.pick({2, 5, 16, 50, 300})};
    const Tensor x = random_input(dice, shape, dice.pick({float32, float64}));
    CAPTURE(shape);
    check_twins(
        [&] {
          return ArrayList{x.array().contiguous(), x.array().in_layout(Layout::channels_last), flip(x, {1, 2}).array(),
                           x.array().slice(2, 0, 1).expand(shape).contiguous(), Array::full(shape, 0.1, x.dtype())};
        },
        0);
  }
}

TEST_CASE("elementwise ops and reductions agree across levels") {
  Dice dice{{2}};
  for (int round = 0; round < 60; ++round) {
    const Shape shape{dice.pick({1, 3, 150}), dice.pick({1, 4, 7, 17}), dice.pick({1, 3, 8, 33, 70})};
    Shape other = shape;
    for (Index& size : other) size = dice.one_in(3) ? 1 : size;
    const DType dtype = dice.pick({float32, float64});
    const std::vector inputs{random_input(dice, shape, dtype), random_input(dice, other, dtype)};
    const Index axis = dice.between(0, 2);
    CAPTURE(shape, other, axis);
    check_levels(
        [](const auto& in) { return relu(in[0] * in[1] - in[1]) / (exp(-in[1]) + 1) + log(sqrt(abs(in[0]) + 1)); },
        inputs);
    check_levels([&](const auto& in) { return (in[0] + in[1]).sum(axis) + in[0].mean({0, 2}).sum(); }, inputs);
    check_levels([&](const auto& in) { return softmax(in[0], axis) + log_softmax(in[1], axis); }, inputs,
                 shape.numel() / other.numel());
  }
}

TEST_CASE("elementwise ops treat special values as the C library does") {
  const std::vector<double> special{0, -0.0, 1, -1, 1e-30, 1e30, -1e30, 80, -80, inf, -inf, not_a_number};
  const auto expect = [&](Tensor (*op)(const Tensor&), double (*formula)(double)) {
    for (const DType dtype : {float32, float64}) {
      for (const double value : special) {
        CAPTURE(value);
        CHECK_CLOSE(op(full({19}, value, dtype)), full({19}, formula(value), dtype), 1e-6);
      }
    }
  };
  on_each_level([&] {
    expect(tarn::exp, std::exp);
    expect(tarn::log, std::log);
    expect(tarn::sqrt, std::sqrt);
    expect(tarn::relu, [](double v) { return v < 0 ? 0 : v; });
  });
}

TEST_CASE("division and square roots are correctly rounded") {
  manual_seed(0);
  const Tensor a = exp(randn({500}) * 20);
  const Tensor b = cat({exp(randn({498}) * 10), tensor({3e38F, 1e-40F})});
  std::vector<float> quotients = a.to_vector<float>();
  std::vector<float> roots = b.to_vector<float>();
  for (std::size_t i = 0; i < roots.size(); ++i) quotients[i] /= roots[i], roots[i] = std::sqrt(roots[i]);
  on_each_level([&] {
    CHECK_CLOSE(a / b, from_vector(quotients, {500}), 0);
    CHECK_CLOSE(sqrt(b), from_vector(roots, {500}), 0);
  });
}

TEST_CASE("long sums stay accurate") {
  on_each_level([] {
    CHECK_CLOSE(full({3'000'000}, 0.1).mean(), tensor(0.1), 2e-6);
    CHECK_CLOSE(full({500'000, 3}, 0.1).mean(0), full({3}, 0.1), 3e-6);
  });
}

TEST_CASE("matmul agrees across levels") {
  Dice dice{{3}};
  for (int round = 0; round < 100; ++round) {
    const Index m = dice.pick({1, 2, 5, 7, 13, 64, 200});
    const Index k = dice.pick({0, 1, 9, 33, 300});
    const Index n = dice.pick({1, 7, 10, 16, 20, 44, 70});
    const DType dtype = dice.pick({float32, float64});
    const auto matrix = [&](Index rows, Index columns) {
      return dice.one_in(2) ? random_input(dice, {rows, columns}, dtype)
                            : random_input(dice, {columns, rows}, dtype).transpose(0, 1);
    };
    CAPTURE(m, k, n);
    check_levels([](const auto& in) { return linear(in[0], in[1], in[2]); },
                 {matrix(m, k), matrix(n, k), random_input(dice, {n}, dtype)});
  }
}

TEST_CASE("batch norm agrees across levels, and with its formula when the mean is large") {
  Dice dice{{6}};
  for (int round = 0; round < 40; ++round) {
    const Index channels = dice.pick({1, 3, 8, 20, 33, 70});
    const DType dtype = dice.pick({float32, float64});
    const Shape shape{dice.between(3, 9), channels, dice.between(2, 90)};
    CAPTURE(shape);
    check_levels([](const auto& in) { return batch_norm(in[0], {}, {}, in[1], in[2], {.training = true}); },
                 {random_input(dice, shape, dtype), random_input(dice, {channels}, dtype),
                  random_input(dice, {channels}, dtype)});
  }
  const Tensor x = randn({500, 5, 9}) + 1000;
  const Tensor centred = x.to(float64) - x.to(float64).mean({0, 2}, true);
  const Tensor expected = centred / sqrt((centred * centred).mean({0, 2}, true) + 1e-5);
  on_each_level([&] { CHECK_SUMS(batch_norm(x, {}, {}, {}, {}, {.training = true}), expected, 1e-4); });
}

TEST_CASE("packed weights follow changes to the weight") {
  const Tensor x = ones({1, 2, 3, 3});
  const Tensor weight = ones({1, 2, 3, 3});
  CHECK(conv2d(x, weight).item<float>() == 18);
  weight.slice(1, 0, 1) *= 3;
  CHECK(conv2d(x, weight).item<float>() == 36);
  CHECK(conv2d(x.slice(1, 0, 1), weight.slice(1, 0, 1)).item<float>() == 27);
  CHECK(conv2d(x.slice(1, 0, 1), weight.slice(1, 1, 2)).item<float>() == 9);
}
