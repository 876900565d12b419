// Worked cases, and the rules for which neither PyTorch nor the naive reference speaks.
#include <set>

#include "support.hpp"

namespace {

using Values = std::vector<double>;

Tensor row(const Values& values, DType dtype = float32) {
  return from_vector(values, {1, 1, std::ssize(values)}).to(dtype);
}

// Checks a 1-d layer on each level, alone and as one of many channels in both layouts.
void expect(const nn::Layer& layer, const Values& x, const Values& y, const Values& dx = {}, double tolerance = 1e-6,
            DType dtype = float32) {
  INFO(layer << " on " << row(x, dtype));
  on_each_level([&] {
    for (const Index channels : {1, 19}) {
      const auto repeated = [&](const Values& values) { return row(values, dtype).expand({1, channels, -1}); };
      for (const Tensor& input : in_each_layout(repeated(x))) {
        CHECK_CLOSE(layer(input), repeated(y), tolerance);
        layer(input.requires_grad_()).sum().backward();
        if (!dx.empty()) CHECK_CLOSE(input.grad(), repeated(dx), tolerance);
      }
    }
  });
}

// Where the windows of a fractional layer start along the width, for each channel.
std::vector<std::vector<Index>> starts(const nn::FractionalMaxPool2d& layer, Index channels, Index width) {
  const Tensor where = layer.forward_with_indices(-arange(width, float32).expand({1, channels, 1, width})).indices;
  std::vector<std::vector<Index>> result;
  for (Index c = 0; c < channels; ++c) result.push_back(where.slice(1, c, c + 1).to_vector<Index>());
  return result;
}

template <class T>
std::size_t distinct(const std::vector<T>& values) {
  return std::set<T>(values.begin(), values.end()).size();
}

}  // namespace

TEST_CASE("worked cases of max pooling") {
  CHECK_CLOSE(nn::AdaptiveMaxPool2d(3)(tensor({{{1, 2}, {3, 4}}}).to(float32)),
              tensor({{{1, 2, 2}, {3, 4, 4}, {3, 4, 4}}}), 0);
  CHECK_CLOSE(nn::AdaptiveMaxPool2d(3)(tensor({{{1, 2, 3}, {4, 5, 6}}}).to(float32)),
              tensor({{{1, 2, 3}, {4, 5, 6}, {4, 5, 6}}}), 0);
  expect(nn::MaxPool1d(1, {.stride = 2, .ceil_mode = true}), {1, 2, 3, 4, 5, 6}, {1, 3, 5});
  CHECK_ERROR(max_pool1d(row({1}), 2), "max_pool1d", "kernel 2 does not fit input 1");
  expect(nn::MaxPool1d(4), {not_a_number, 9, not_a_number, 1}, {not_a_number}, {0, 0, 1, 0});
  CHECK(max_pool1d_with_indices(row({not_a_number, 9, not_a_number, 1}), 4).indices.item<int>() == 2);
  expect(nn::MaxPool1d(3), {5, 5, 5}, {5}, {1, 0, 0});
  expect(nn::MaxPool1d(3, {.stride = 1, .padding = 1}), {1, 3, 2}, {3, 3, 3}, {0, 3, 0});
  expect(nn::MaxPool1d(3, {.stride = 1, .padding = 2, .dilation = 2}), {1, 2, 3, 4, 5}, {3, 4, 5, 4, 5});
  CHECK_ERROR(max_pool1d(row({7}), 2, {.stride = 1, .padding = 1, .dilation = 2}), "max_pool1d", "only padding");
  CHECK(fractional_max_pool2d(row({9, 1, 2, 3}), {1, 2}, {.output_size = 1}).item<float>() == 3);
  CHECK(max_pool1d(tensor({{(Index{1} << 60) + 1, Index{1} << 60}}), 2).item<Index>() == (Index{1} << 60) + 1);

  const Tensor x = row({1, 5, 2}).requires_grad_();
  const auto [values, indices] = max_pool1d_with_indices(x, 2, {.stride = 1});
  const Tensor y = max_unpool1d(values, indices, 2, {.stride = 1});
  y.sum().backward();
  CHECK_CLOSE(y, row({0, 5, 0}), 0);
  CHECK_CLOSE(x.grad(), row({0, 1, 0}), 0);
}

TEST_CASE("of 0 and -0, the first wins") {
  on_each_level([] {
    for (const Index width : {2, 100}) {
      for (const double first : {0.0, -0.0}) {
        const Tensor x = full({1, 1, width}, -first);
        x.slice(2, 0, 1).copy_(first);
        CHECK(std::signbit(max_pool1d(x, width).item<float>()) == std::signbit(first));
      }
    }
  });
}

TEST_CASE("worked cases of average pooling") {
  expect(nn::AdaptiveAvgPool1d(3), {1, 2}, {1, 1.5, 2});
  expect(nn::AvgPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true}), {1, 2, 3, 4}, {1, 3, 2});
  expect(nn::AvgPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false}), {1, 2, 3, 4},
         {1.5, 3, 4});
  expect(nn::AvgPool1d(2, {.ceil_mode = true}), {1, 2, 3, 4, 5}, {1.5, 3.5, 5}, {0.5, 0.5, 0.5, 0.5, 1});
  expect(nn::AvgPool1d(2, {.stride = 1, .padding = same, .count_include_pad = false}), {1, 2, 3}, {1.5, 2.5, 3});
  expect(nn::AvgPool1d(2, {.stride = 1, .padding = same_lower, .count_include_pad = false}), {1, 2, 3}, {1, 1.5, 2.5});
  expect(nn::AvgPool1d(2, {.stride = 1}), {inf, 1, 1, 1}, {inf, 1, 1});
  CHECK(avg_pool3d(ones({1, 2, 2, 2}), 3, {.ceil_mode = true}).item<float>() == 1);
  on_each_level([] {
    for (const Tensor& x : in_each_layout(full({1, 2, 512, 512}, 0.1))) {
      CHECK_CLOSE(avg_pool2d(x, 512), full({1, 2, 1, 1}, 0.1), 2e-6);
      CHECK_CLOSE(lp_pool2d(x, 2, 512), full({1, 2, 1, 1}, 51.2), 2e-6);
    }
  });
}

TEST_CASE("worked cases of LP pooling") {
  expect(nn::LPPool1d(1, 2, {.ceil_mode = true}), {1, 2, 3}, {3, 6});
  expect(nn::LPPool1d(1, 2, {.ceil_mode = true, .rescale_partial = false}), {1, 2, 3}, {3, 3});
  expect(nn::LPPool1d(2.5, 2), {-1, 2}, {2.1346}, {}, 3e-5);
  expect(nn::LPPool1d(3, 2), {1, -2}, {-std::cbrt(7)}, {1 / std::cbrt(49), 4 / std::cbrt(49)});
  expect(nn::LPPool1d(3, 2, {.absolute = true}), {1, -2}, {std::cbrt(9)});
  expect(nn::LPPool1d(0.5, 2), {0, 0}, {0}, {0, 0});
  expect(nn::LPPool1d(1, 2), {1, -1}, {0}, {0, 0});
  expect(nn::LPPool1d(-2, 2), {0, 3}, {0}, {0, 0});
  expect(nn::LPPool1d(2, 2), {3, 4, not_a_number}, {5}, {0.6, 0.8, 0});
  expect(nn::LPPool1d(2, 2), {inf, 1, not_a_number, 1, 3, 4}, {inf, not_a_number, 5});
  expect(nn::LPPool1d(inf, 2), {1, -2}, {2}, {0, -1});
  expect(nn::LPPool1d(-inf, 2), {1, -2}, {1}, {1, 0});
  const Tensor noise = nn::LPPool2d(1.2, {3, 2}, {.stride = {2, 1}})(randn({20, 16, 50, 32}));
  CHECK(noise.shape() == Shape{20, 16, 24, 31});
  CHECK(std::isfinite(noise.sum().item<float>()));
}

TEST_CASE("LP pooling neither overflows nor underflows") {
  for (const double p : {2.0, 3.0, 1.5, 0.5, 40.0, -2.0}) {
    const double norm = std::pow(std::pow(3, p) + std::pow(4, p), 1 / p);
    const Values slopes{std::pow(3 / norm, p - 1), std::pow(4 / norm, p - 1)};
    for (const double unit : {1e19, 1e37, 1e-19, 1e-25, 1e-37}) {
      expect(nn::LPPool1d(p, 2), {3 * unit, 4 * unit}, {norm * unit}, slopes, 1e-5);
    }
    for (const double unit : {1e300, 1e-300})
      expect(nn::LPPool1d(p, 2), {3 * unit, 4 * unit}, {norm * unit}, slopes, 1e-12, float64);
  }
  expect(nn::LPPool1d(1, 3), {3e38, 3e38, -3e38}, {3e38}, {1, 1, 1});
  expect(nn::LPPool1d(3, 2), {1e-20, -2e-20}, {-std::cbrt(7) * 1e-20});
  expect(nn::LPPool1d(5000, 2), {3, 4}, {4}, {0, 1});
}

TEST_CASE("fractional pooling draws anew unless told not to") {
  manual_seed(0);
  nn::FractionalMaxPool2d plain({1, 2}, {.output_size = {1, 21}});
  plain.eval();
  CHECK(starts(plain, 8, 33) != starts(plain, 8, 33));
  CHECK(distinct(starts(plain, 8, 33)) > 1);
  CHECK(distinct(starts(nn::FractionalMaxPool2d({1, 2}, {.output_size = {1, 21}, .share_channels = true}), 8, 33)) ==
        1);

  nn::FractionalMaxPool2d shipped({1, 2}, {.output_size = {1, 5}, .deterministic_eval = true});
  CHECK(distinct(starts(shipped, 20, 9)) > 1);
  shipped.eval();
  CHECK(starts(shipped, 2, 9) == std::vector<std::vector<Index>>(2, {0, 2, 4, 6, 7}));  // trunc((i + 0.5) * 1.75)
}

TEST_CASE("a random sequence has the same steps in every order") {
  manual_seed(0);
  const nn::FractionalMaxPool2d layer({1, 2}, {.output_size = {1, 6}, .sequence = Sequence::random});
  std::map<std::vector<Index>, int> counts;
  for (const auto& sequence : starts(layer, 2000, 9)) ++counts[sequence];
  CHECK(counts.size() == 10);  // Two long steps among five.
  for (const auto& [sequence, count] : counts) {
    std::multiset<Index> steps;
    for (std::size_t i = 1; i < sequence.size(); ++i) steps.insert(sequence[i] - sequence[i - 1]);
    CHECK(sequence[0] == 0);
    CHECK(steps == std::multiset<Index>{1, 1, 1, 2, 2});
    CHECK(std::abs(count - 200) < 50);
  }
  const Tensor x = randn({2, 9, 7, 11});
  const nn::FractionalMaxPool2d fixed(
      2, {.output_size = {4, 7}, .random_samples = rand({2, 9, 2}), .sequence = Sequence::random, .overlap = false});
  const Using scalar("scalar");
  const Tensor expected = fixed(x);
  on_each_level([&] {
    for (const Tensor& view : in_each_layout(x)) CHECK_CLOSE(fixed(view), expected, 0);
  });
}

TEST_CASE("unpooling undoes any max pooling") {
  const Tensor x = rand({2, 3, 9, 7}) + 1;
  const auto check_round_trip = [&](const nn::PoolWithIndices& pool, const nn::MaxUnpool2d& unpool, const Shape& size) {
    const auto [values, indices] = pool.forward_with_indices(x);
    const Tensor y = unpool(values, indices, size);
    CHECK_CLOSE(y, x * (y > 0), 0);
    CHECK_CLOSE(pool(y), values, 0);
  };
  check_round_trip(nn::MaxPool2d(3, {.stride = 2, .dilation = 2}), nn::MaxUnpool2d(3, {.stride = 2, .dilation = 2}),
                   {});
  check_round_trip(nn::MaxPool2d(2, {.padding = sides(1, 0)}), nn::MaxUnpool2d(2, {.padding = sides(1, 0)}), {});
  check_round_trip(nn::MaxPool2d(2, {.stride = 1, .padding = same}), nn::MaxUnpool2d(2, {.stride = 1, .padding = same}),
                   {});
  check_round_trip(nn::AdaptiveMaxPool2d({2, 11}), nn::MaxUnpool2d(1), {9, 7});
  check_round_trip(nn::FractionalMaxPool2d(2, {.output_size = 5, .random_samples = rand({2, 3, 2})}),
                   nn::MaxUnpool2d(2), x.shape());
}

// Under the sanitizers, arithmetic on the huge values would be an overflow.
TEST_CASE("unpooling's gradient ignores what follows the indices in memory") {
  std::vector<Index> memory(64, Index{1} << 62);
  std::fill_n(memory.begin(), 17, 0);
  std::fill_n(memory.begin() + 17, 17, 1);
  const Tensor indices = from_vector(memory, {64}).slice(0, 0, 34).reshape({1, 2, 17}).transpose(1, 2);
  on_each_level([&] {
    const Tensor x = rand({1, 17, 2}, float64).channels_last().requires_grad_();
    const Tensor seed = rand({1, 17, 2}, float64);
    max_unpool1d(x, indices, 1).backward(seed);
    CHECK_CLOSE(x.grad(), seed, 0);
  });
}

TEST_CASE("a spatial pyramid joins adaptive poolings") {
  const Tensor x = arange(8, float32).reshape({1, 2, 2, 2});
  CHECK(nn::SpatialPyramidPool2d({1, {1, 2}})(x).to_vector<int>() == std::vector{3, 7, 2, 3, 6, 7});
  const auto mean = nn::from_json(R"({"type": "SpatialPyramidPool2d", "levels": [1, [2, 1]], "mode": "avg"})");
  CHECK(mean->forward(x.channels_last()).to_vector<double>() == Values{1.5, 5.5, 0.5, 2.5, 4.5, 6.5});
  CHECK(mean->output_shape({5, 3, 100, 7}) == Shape{5, 9});
  CHECK(mean->forward(x.squeeze(0)).shape() == Shape{6});
  CHECK(gradcheck(*mean, randn({2, 2, 3, 4})).ok);
}

TEST_CASE("every pooling layer passes gradcheck") {
  manual_seed(0);
  for (int rank = 1; rank <= 3; ++rank) {
    const Tensor x = randn(Shape{2, 2, 5, 4, 3}.sub(0, 2 + rank));
    for (const std::string_view spec :
         {R"(MaxPool", "kernel_size": 2, "stride": 1, "padding": "same", "dilation": 2)",
          R"(AvgPool", "kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": true)",
          R"(LPPool", "norm_type": 2.5, "kernel_size": 2, "ceil_mode": true)",
          R"(LPPool", "norm_type": "-inf", "kernel_size": 2, "stride": 1)", R"(AdaptiveMaxPool", "output_size": 4)",
          R"(AdaptiveAvgPool", "output_size": 4)",
          R"(FractionalMaxPool", "kernel_size": 2, "output_ratio": 0.7, "sequence": "random")"}) {
      if (rank == 1 && spec.starts_with("Fractional")) continue;
      const std::size_t quote = spec.find('"');
      const auto layer =
          nn::from_json(text(R"({"type": ")", spec.substr(0, quote), rank, 'd', spec.substr(quote), '}'));
      INFO(*layer);
      CHECK(gradcheck(*layer, x).ok);
    }
    const Tensor indices = randint(0, 4, x.shape());
    CHECK(gradcheck([&](const Tensor& v) { return Unpooler("unpool", rank, 2, {})(v, indices); }, x).ok);
  }
}

TEST_CASE("huge kernels cost no more than the input") {
  constexpr Index huge = Index{1} << 40;
  expect(nn::MaxPool1d(huge, {.ceil_mode = true}), {1, 3, 2}, {3}, {0, 1, 0});
  expect(nn::MaxPool1d(2 * huge + 1, {.stride = 1, .padding = huge}), {1, 3, 2}, {3, 3, 3}, {0, 3, 0});
  expect(nn::AvgPool1d(3, {.stride = 1, .padding = huge, .count_include_pad = false, .dilation = huge}), {1, 3, 2},
         {1, 3, 2}, {1, 1, 1});
  expect(nn::LPPool1d(2, huge, {.stride = 1, .padding = same}), {3, 4}, {5, 5}, {1.2, 1.6});
  expect(nn::AvgPool1d(1, {.stride = huge}), {1, 3, 2}, {1}, {1, 0, 0});
  CHECK(nn::MaxPool1d(huge, {.stride = 1, .padding = huge - 1}).output_shape({1, 1, 2}) == Shape{1, 1, huge + 1});
  CHECK(nn::MaxPool2d(2).output_shape({1, 3, huge, 4}) == Shape{1, 3, huge / 2, 2});
}

TEST_CASE("bad pooling arguments are refused, at construction if they can be") {
  constexpr Index huge = Index{1} << 40;
  CHECK_ERROR(nn::MaxPool2d({2, 0}), "MaxPool2d", "kernel_size must be positive", "2x0");
  CHECK_ERROR(nn::MaxPool2d({2, 2, 2}), "MaxPool2d", "kernel_size", "(2, 2, 2)");
  CHECK_ERROR(nn::AvgPool1d(2, {.stride = 0}), "AvgPool1d", "stride", "0");
  CHECK_ERROR(nn::AvgPool3d(2, {.padding = -1}), "AvgPool3d", "padding", "-1");
  CHECK_ERROR(nn::AvgPool2d(2, {.padding = 2}), "AvgPool2d", "only padding");
  CHECK_ERROR(nn::AvgPool2d(2, {.divisor_override = 0}), "AvgPool2d", "divisor_override");
  CHECK_ERROR(nn::MaxPool1d(2, {.dilation = -3}), "MaxPool1d", "dilation", "-3");
  CHECK_ERROR(nn::MaxPool1d(huge, {.dilation = huge}), "MaxPool1d", "overflows");
  CHECK_ERROR(nn::MaxPool2d(huge), "MaxPool2d", "overflows");
  CHECK_ERROR(nn::LPPool1d(0, 2), "LPPool1d", "norm_type");
  CHECK_ERROR(nn::LPPool1d(not_a_number, 2), "LPPool1d", "nan");
  CHECK_ERROR(nn::AdaptiveAvgPool2d(0), "AdaptiveAvgPool2d", "output_size", "0");
  CHECK_ERROR(nn::AdaptiveMaxPool2d(huge), "AdaptiveMaxPool2d", "overflows");
  CHECK_ERROR(nn::FractionalMaxPool2d(2, {}), "FractionalMaxPool2d", "neither");
  CHECK_ERROR(nn::FractionalMaxPool2d(2, {.output_size = 2, .output_ratio = 0.5}), "both");
  CHECK_ERROR(nn::FractionalMaxPool3d(2, {.output_ratio = 1.0}), "FractionalMaxPool3d", "output_ratio", "1");
  CHECK_ERROR(nn::FractionalMaxPool2d(2, {.output_size = 2, .random_samples = ones({1, 1, 2})}), "[0, 1)", "1");
  CHECK_ERROR(nn::FractionalMaxPool2d(2, {.output_size = 2, .random_samples = zeros({1, 1, 3})}), "(1, 1, 3)");
  CHECK_ERROR(nn::MaxUnpool2d(2, {.output_size = {4, 0}}), "MaxUnpool2d", "output_size");
  CHECK_ERROR(nn::SpatialPyramidPool2d({2, 0}), "SpatialPyramidPool2d", "positive");

  const Tensor x = zeros({2, 3, 3, 3});
  CHECK_ERROR(max_pool2d(x, 5), "max_pool2d: kernel 5x5 does not fit input 3x3 with padding 0");
  CHECK_ERROR(nn::MaxPool1d(2)(x), "MaxPool1d", "(N, C, L)", "(2, 3, 3, 3)");
  CHECK_ERROR(adaptive_avg_pool2d(zeros({1, 1, 0, 3}), 1), "adaptive_avg_pool2d", "(1, 1, 0, 3)");
  CHECK_ERROR(avg_pool2d(x.to(int64), 2), "avg_pool2d", "int64");
  CHECK_ERROR(max_pool2d(x.to(boolean), 2), "max_pool2d", "bool");
  CHECK_ERROR(fractional_max_pool2d(x, 2, {.output_size = 3}), "fractional_max_pool2d", "does not fit");
  CHECK_ERROR(fractional_max_pool2d(x, 1, {.output_ratio = 0.1}), "leaves nothing");
  CHECK_ERROR(fractional_max_pool2d(x, 2, {.output_size = 2, .random_samples = rand({2, 4, 2})}), "(2, 3, 2)",
              "(2, 4, 2)");
  CHECK_ERROR(max_unpool2d(x, full(x.shape(), 36, int64), 2), "max_unpool2d", "index 36", "6x6");
  CHECK_ERROR(max_unpool2d(x.channels_last(), full(x.shape(), -1, int64), 2), "index -1");
  CHECK_ERROR(max_unpool2d(x, x, 2), "int64", "float32");
  CHECK_ERROR(max_unpool2d(x, x.to(int64), 2, {.output_size = {1, 3, 6, 6}}), "output_size", "(1, 3, 6, 6)");
  CHECK_ERROR(nn::MaxUnpool2d(2).forward(x), "MaxUnpool2d", "indices");
}

TEST_CASE("each pooling function pools its own number of axes") {
  // Four axes are a batch to the 2-d functions, and one sample to the 3-d ones. The values rise, so the last is
  // greatest.
  const Tensor cube = arange(8).to(float32).reshape({1, 2, 2, 2});
  const Tensor rows = cube[0];
  const auto gives = [](const Tensor& y, const Values& values) {
    CHECK_CLOSE(y.reshape({-1}), from_vector(values, {std::ssize(values)}).to(y.dtype()), 1e-6);
  };
  const FractionalMaxPoolOptions one{.output_size = 1};
  for (const Tensor& y : {max_pool1d(rows, 2), adaptive_max_pool1d(rows, 1)}) gives(y, {1, 3, 5, 7});
  for (const Tensor& y : {max_pool2d(cube, 2), adaptive_max_pool2d(cube, 1), fractional_max_pool2d(cube, 2, one)})
    gives(y, {3, 7});
  for (const Tensor& y : {max_pool3d(cube, 2), adaptive_max_pool3d(cube, 1), fractional_max_pool3d(cube, 2, one)})
    gives(y, {7});
  for (const Tensor& y : {avg_pool1d(rows, 2) * 2, adaptive_avg_pool1d(rows, 1) * 2, lp_pool1d(rows, 1, 2)})
    gives(y, {1, 5, 9, 13});
  for (const Tensor& y : {avg_pool2d(cube, 2) * 4, adaptive_avg_pool2d(cube, 1) * 4, lp_pool2d(cube, 1, 2)})
    gives(y, {6, 22});
  for (const Tensor& y : {avg_pool3d(cube, 2) * 8, adaptive_avg_pool3d(cube, 1) * 8, lp_pool3d(cube, 1, 2)})
    gives(y, {28});
  for (const auto& y : {max_pool1d_with_indices(rows, 2), adaptive_max_pool1d_with_indices(rows, 1)})
    gives(max_unpool1d(y.values, y.indices, 2), {0, 1, 0, 3, 0, 5, 0, 7});
  for (const auto& y : {max_pool2d_with_indices(cube, 2), adaptive_max_pool2d_with_indices(cube, 1),
                        fractional_max_pool2d_with_indices(cube, 2, one)})
    gives(max_unpool2d(y.values, y.indices, 2), {0, 0, 0, 3, 0, 0, 0, 7});
  for (const auto& y : {max_pool3d_with_indices(cube, 2), adaptive_max_pool3d_with_indices(cube, 1),
                        fractional_max_pool3d_with_indices(cube, 2, one)})
    gives(max_unpool3d(y.values, y.indices, 2), {0, 0, 0, 0, 0, 0, 0, 7});
}
