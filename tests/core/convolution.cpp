// Each method of convolution, in each pass and at each SIMD level, against the plain loops in float64.
#include <set>

#include "fast/fast.hpp"
#include "support.hpp"

namespace {

using Taken = std::set<std::tuple<std::string, std::size_t, std::string_view>>;  // By level and pass.

struct Passes {
  // `in` has x, the weight, the bias and the output's gradient.
  Passes(const core::Convolution& conv, const std::vector<Tensor>& in) {
    const Array &x = in[0].array(), &weight = in[1].array(), &grad = in[3].array();
    const core::Epilogue bias{.shift = in[2].array().contiguous()};
    results = {Tensor(core::convolve(x, weight, conv, bias)), Tensor(core::convolve_input_grad(grad, weight, conv)),
               Tensor(core::convolve_weight_grad(grad, x, weight.shape(), conv))};
    if (!core::has_simd()) return;
    const auto spare = [&](std::size_t pass) { return Array::empty_like(results[pass].array(), x.dtype()); };
    methods = {core::fast::convolve(x, weight, conv, bias, spare(0)),
               core::fast::convolve_input_grad(grad, weight, conv, spare(1)),
               core::fast::convolve_weight_grad(grad, x, conv, spare(2))};
  }

  std::array<std::string_view, 3> methods{};
  std::array<Tensor, 3> results;
};

void check_convolution(Taken& taken, Dice& dice, const Shape& input, const Shape& weight, const ConvOptions& options) {
  const DType dtype = dice.one_in(4) ? float64 : float32;
  CAPTURE(input, weight, options.stride, options.padding, options.dilation, options.groups, dtype);
  const Convolver convolver("conv", input.size() - 2, weight.sub(2, weight.size()), options);
  core::Convolution conv{convolver.rule().on(input), options.groups};
  conv.geometry.output[1] = weight[0];
  manual_seed(dice.stream.next());
  std::vector<Tensor> inputs, doubles, squares;
  for (const Shape& shape : {input, weight, Shape{weight[0]}, conv.geometry.output}) {
    inputs.push_back(in_each_layout(randn(shape, dtype))[dice.between(0, 2)]);
    doubles.push_back(inputs.back().to(float64));
    squares.push_back(doubles.back() * doubles.back());
  }
  const Using scalar("scalar");
  const Passes expected(conv, doubles);
  // Each element is held to the size of its own terms: the root of the sum of their squares, or 1 for a few small ones.
  const Passes spread(conv, squares);
  for (const std::string& level : simd_levels()) {
    const Using one(level, 1);
    if (level == "scalar") continue;
    const Passes got(conv, inputs);
    const Using three(level, 3);
    const Passes threaded(conv, inputs);
    for (std::size_t pass = 0; pass < 3; ++pass) {
      CAPTURE(level, pass, std::string(got.methods[pass]));
      taken.emplace(level, pass, got.methods[pass]);
      const double tolerance = dtype == float64 ? 1e-12 : got.methods[pass] == "winograd4" ? 6e-5 : 1e-5;
      const Tensor error = (got.results[pass] - expected.results[pass]) / clamp_min(sqrt(spread.results[pass]), 1);
      CHECK_CLOSE(error, zeros(error.shape()), tolerance, 1);
      CHECK_CLOSE(threaded.results[pass], got.results[pass], 0);
    }
  }
}

void check_taken(const Taken& taken, std::initializer_list<std::string_view> methods) {
  for (const std::string& level : simd_levels()) {
    for (std::size_t pass = 0; pass < 3 && level != "scalar"; ++pass) {
      for (const std::string_view method : methods) {
        CAPTURE(level, pass, std::string(method));
        CHECK(taken.contains({level, pass, method}));
      }
    }
  }
}

}  // namespace

TEST_CASE("depthwise convolution agrees across levels, for each size of kernel and row") {
  Dice dice{{6}};
  Taken taken;
  for (Index round = 0; round < 56; ++round) {
    const Index taps = round % 7 + 1;
    const Index stride = round / 7 % 2 + 1;
    const auto channels = dice.pick<Index>({3, 16, 35});
    const Index padding = dice.pick<Index>({0, taps / 2, taps});
    const Shape input{dice.between(1, 3), channels, taps + dice.between(0, 6), taps + dice.between(0, 34)};
    check_convolution(taken, dice, input, {channels, 1, taps, taps},
                      {.stride = stride, .padding = padding, .dilation = 1, .groups = channels});
  }
  check_taken(taken, {"depthwise"});
}

TEST_CASE("direct convolution agrees across levels") {
  Dice dice{{4}};
  Taken taken;
  for (int round = 0; round < 200; ++round) {
    const Index rank = dice.between(1, 3);
    const bool depthwise = dice.one_in(4);
    ConvOptions options{.stride = {},
                        .padding = sides({}, {}),
                        .dilation = {},
                        .groups = depthwise ? dice.pick({2, 7, 20, 40}) : dice.pick({1, 1, 2, 3})};
    const Index ins = depthwise ? 1 : dice.pick({1, 2, 3, 9});
    Shape input{dice.between(1, 3), ins * options.groups};
    Shape weight{options.groups * (depthwise ? dice.pick({1, 1, 2}) : dice.pick({1, 6, 8, 20, 44})), ins};
    for (Index axis = 0; axis < rank; ++axis) {
      weight.push_back(dice.between(1, 6 - rank));
      options.stride.values.push_back(dice.pick({1, 1, 2, 3, 5}));
      options.dilation.values.push_back(dice.pick({1, 1, 2, 3}));
      options.padding.before.values.push_back(dice.pick({0, 0, 1, 4}));
      options.padding.after.values.push_back(dice.pick({0, 0, 1, 2}));
      const Index least = options.dilation.values[-1] * (weight[-1] - 1) + 1 - options.padding.before.values[-1];
      input.push_back(std::max<Index>(least, 1) + dice.between(0, rank == 1 ? 300 : rank == 2 ? 17 : 4));
    }
    check_convolution(taken, dice, input, weight, options);
  }
  check_taken(taken, {"direct"});
}

TEST_CASE("3x3 convolution, which takes Winograd's path, agrees across levels") {
  Dice dice{{5}};
  Taken taken;
  for (int round = 0; round < 40; ++round) {
    const Index channels = dice.pick({12, 16, 20, 33});
    const Index outs = dice.pick({16, 24, 44});
    const Index padding = dice.pick({0, 1, 1, 2});
    if (dice.one_in(4)) {
      const Index depth = dice.between(1, 3);
      check_convolution(
          taken, dice, {2, channels, 5, dice.between(6, 9), 10}, {outs, channels, depth, 3, 3},
          {.stride = {dice.between(1, 2), 1, 1}, .padding = padding, .dilation = {dice.between(1, 2), 1, 1}});
    } else {
      const Index batch = dice.pick({1, 3, 13});
      check_convolution(taken, dice, {batch, channels, dice.between(3, 40 / batch + 4), dice.between(4, 19)},
                        {outs, channels, 3, 3}, {.padding = padding});
    }
  }
  check_convolution(taken, dice, {1, 16, 5, 700}, {16, 16, 3, 3}, {.padding = 1});
  check_convolution(taken, dice, {5, 1, 70, 61}, {8, 1, 3, 3}, {.padding = 1});
  check_convolution(taken, dice, {40, 48, 2, 2}, {48, 48, 3, 3}, {.padding = 1});
  check_taken(taken, {"winograd2", "winograd4"});
}
