// Each method of convolution, in each pass and at each SIMD level, against the plain loops in float64.
#include <set>

#include "fast/fast.hpp"
#include "support.hpp"

namespace {

using Taken = std::set<std::tuple<std::string, std::size_t, std::string_view>>;  // By level and pass.

constexpr std::size_t pass_count = 6;

// The three passes, and then each again in its other form: after a prologue, or adding to a total.
struct Passes {
  // `in` has x, the weight, the bias and the output's gradient. The norm before the prologue's ReLU has `groups`.
  Passes(const core::Convolution& conv, const std::vector<Tensor>& in, Index groups) {
    const Array &x = in[0].array(), &weight = in[1].array(), &grad = in[3].array();
    const core::Epilogue bias{.shift = in[2].array().contiguous()};
    const Index cells = x.size(1) * (groups > 0 ? x.size(0) : 1);
    const Tensor mean = -arange(cells).to(x.dtype()) / cells;
    const core::Normalizer norm({mean.array(), ones({cells}, x.dtype()).array()}, {}, {}, 0, groups == 0);
    const core::Prologue prologue{&norm, groups > 0 ? std::optional<core::Formula>(core::Unary::relu) : std::nullopt};
    const Array total = x.in_layout(Layout::channels_last).clone();
    results = {Tensor(core::convolve(x, weight, conv, bias)),
               Tensor(core::convolve_input_grad(grad, weight, conv)),
               Tensor(core::convolve_weight_grad(grad, x, weight.shape(), conv)),
               Tensor(core::convolve(x, weight, conv, bias, prologue)),
               Tensor(core::convolve_input_grad(grad, weight, conv, total)),
               Tensor(core::convolve_weight_grad(grad, x, weight.shape(), conv, prologue))};
    if (!core::has_simd()) return;
    const auto spare = [&](std::size_t pass) { return Array::empty_like(results[pass].array(), x.dtype()); };
    methods = {core::fast::convolve(x, weight, conv, bias, {}, spare(0)),
               core::fast::convolve_input_grad(grad, weight, conv, false, spare(1)),
               core::fast::convolve_weight_grad(grad, x, conv, {}, spare(2))};
  }

  std::array<std::string_view, 3> methods{};
  std::array<Tensor, pass_count> results;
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
  const Index groups = dice.pick({0, 0, 1});
  const Passes expected(conv, doubles, groups);
  // Each element is held to the size of its own terms: the root of the sum of their squares, or 1 for a few small ones.
  const Passes spread(conv, squares, groups);
  for (const std::string& level : simd_levels()) {
    const Using one(level, 1);
    if (level == "scalar") continue;
    const Passes got(conv, inputs, groups);
    const Using several(level, dice.pick({2, 3, 16}));
    const Passes threaded(conv, inputs, groups);
    for (std::size_t pass = 0; pass < pass_count; ++pass) {
      const std::string_view method = got.methods[pass % 3];
      CAPTURE(level, pass, std::string(method));
      taken.emplace(level, pass, method);
      const double tolerance = dtype == float64 ? 1e-12 : method.ends_with('4') ? 6e-5 : 1e-5;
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
        const bool has_kernel = method != "depthwise" || level != "sse2";
        CHECK(taken.contains({level, pass, method}) == has_kernel);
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
  for (const Index padding : {0, 1, 3}) {
    check_convolution(taken, dice, {3, 64, dice.between(90, 130)}, {60, 64, 3}, {.padding = padding});
    check_convolution(taken, dice, {2, 60, 5, 23}, {64, 60, 1, 3}, {.padding = padding});
  }
  check_taken(taken, {"winograd1x4", "winograd2", "winograd4"});
}

TEST_CASE("convolution agrees across levels where the weights are many, or the pixels are") {
  Dice dice{{7}};
  Taken taken;
  // The weights are packed a panel at a time, and their gradient is cut into shares.
  check_convolution(taken, dice, {5, 170, 2, 2}, {180, 170, 3, 3}, {.padding = 1});
  check_convolution(taken, dice, {2, 176, 3, 3}, {170, 176, 3, 3}, {.stride = 2, .padding = 1});
  check_convolution(taken, dice, {3, 530, 2}, {500, 530, 1}, {});
  // The gradient has several parts, and the next block is fetched early.
  check_convolution(taken, dice, {9, 20, 28, 27}, {5, 20, 1, 1}, {});
  check_convolution(taken, dice, {9, 20, 28, 27}, {20, 1, 3, 3}, {.stride = 2, .padding = 1, .groups = 20});
  check_taken(taken, {"direct"});
}

TEST_CASE("an infinite gradient is added to a total only in its own windows") {
  const Convolver convolver("conv", 2, {3, 3}, {.padding = 1});
  const Shape shape{1, 16, 12, 12};
  const core::Convolution conv{convolver.rule().on(shape), 1};
  const Tensor grad = ones(shape), expected = full(shape, 5);
  grad.slice(2, 5, 6).slice(3, 6, 7).copy_(INFINITY);
  const Tensor taps_inside = from_vector<float>({2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 2}, {12});
  expected.copy_(expected + 16 * taps_inside * taps_inside.unsqueeze(1));
  expected.slice(2, 4, 7).slice(3, 5, 8).copy_(INFINITY);
  for (const std::string& level : simd_levels()) {
    const Using one(level, 1);
    const Tensor total = full(shape, 5).channels_last();
    core::convolve_input_grad(grad.array(), ones({16, 16, 3, 3}).array(), conv, total.array());
    CHECK_CLOSE(total, expected, 1e-5);
  }
}

TEST_CASE("an infinite weight gives the same bits in each call and on any thread count") {
  manual_seed(1);
  const Tensor x = randn({1, 176, 8, 8}), weight = randn({176, 176, 3, 3});
  weight[64][0][1][1].copy_(INFINITY);
  weight[0][5][0][0].copy_(NAN);
  const Using one(simd_level(), 1);
  const Tensor first = conv2d(x, weight, {}, {.padding = 1});
  for (const int threads : {1, 4}) {
    const Using several(simd_level(), threads);
    CHECK_CLOSE(conv2d(x, weight, {}, {.padding = 1}), first, 0);
  }
}
