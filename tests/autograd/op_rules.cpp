// What the table of ops cannot show: random results, ties, special values and errors.
#include "support.hpp"

TEST_CASE("dropout zeroes a share and keeps the mean") {
  manual_seed(0);
  const Tensor y = dropout(ones({100'000}), 0.25);
  CHECK(std::abs((y == 0).sum().item<double>() / 100'000 - 0.25) < 0.005);
  CHECK(std::abs(y.mean().item<double>() - 1) < 0.01);
  CHECK_CLOSE(dropout(ones({9}), 1), zeros({9}), 0);
  CHECK_CLOSE(dropout(ones({9}), 0.9, false), ones({9}), 0);
  CHECK(gradcheck([](const Tensor& x) { return dropout(x); }, randn({20})).ok);
}

TEST_CASE("a masked class leaves cross-entropy finite") {
  const Tensor logits = tensor({{0.0, -inf, 0.0}}).requires_grad_();
  const Tensor loss = cross_entropy(logits, tensor({2}));
  loss.backward();
  CHECK_CLOSE(loss, tensor(std::log(2)), 1e-15);
  CHECK_CLOSE(logits.grad(), tensor({{0.5, 0.0, -0.5}}), 1e-15);
}

TEST_CASE("ops name what is wrong with their arguments") {
  const Tensor x = zeros({2, 3, 5, 5});
  CHECK_ERROR(matmul(zeros({2, 2}), zeros({3, 2})), "matmul", "(2, 2)", "(3, 2)");
  CHECK_ERROR(matmul(zeros({2, 2}), zeros({2, 2}, float64)), "matmul", "float32", "float64");
  CHECK_ERROR(linear(x, zeros({4, 6})), "linear", "(2, 3, 5, 5)", "(4, 6)");
  CHECK_ERROR(linear(x, zeros({4, 5}), zeros({5})), "linear", "bias", "(5)");
  CHECK_ERROR(conv2d(x, zeros({4, 2, 3, 3})), "conv2d", "needs 2 channels", "has 3");
  CHECK_ERROR(conv2d(x, zeros({4, 3, 7, 3})), "conv2d", "7x3 does not fit input 5x5");
  CHECK_ERROR(conv2d(x.to(uint8), zeros({4, 3, 3, 3})), "conv2d", "uint8");
  CHECK_ERROR(conv2d(x, zeros({4, 1, 3, 3}), {}, {.groups = 3}), "conv2d", "3 groups");
  CHECK_ERROR(conv1d(x, zeros({4, 3, 3})), "conv1d", "(N, C, L)");
  CHECK_ERROR(batch_norm(x, zeros({4}), ones({4})), "batch_norm", "(3)", "(4)");
  CHECK_ERROR(batch_norm(zeros({1, 3}), {}, {}, {}, {}, {.training = true}), "batch_norm", "more than one");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), tensor({0, 3})), "cross_entropy", "label 3", "3 classes");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), tensor({-1, 0})), "cross_entropy", "label -1");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), zeros({2})), "cross_entropy", "float32");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), tensor({0, 1, 2})), "cross_entropy", "(2, 3)", "(3)");
  CHECK_ERROR(softmax(x, 4), "softmax", "axis 4");
  CHECK_ERROR(dropout(x, 1.5), "dropout", "1.5");
  CHECK_ERROR(cat({x, zeros({2, 3, 5, 4})}, 1), "cat", "(2, 3, 5, 4)");
  CHECK_ERROR(zeros({0, 2}).argmax(0), "argmax", "empty");
}

TEST_CASE("gradients at ties and edges are PyTorch's") {
  const auto grad_of = [](const Tensor& x, Tensor (*f)(const Tensor&)) {
    f(x.requires_grad_()).sum().backward();
    return x.grad().to_vector<double>();
  };
  using Values = std::vector<double>;
  CHECK(grad_of(tensor({2.0, 1.0, 2.0}), [](const Tensor& x) { return x.max(); }) == Values{0.5, 0, 0.5});
  CHECK(grad_of(tensor({2.0, 1.0, 2.0}), [](const Tensor& x) { return x.max(0).values; }) == Values{1, 0, 0});
  CHECK(grad_of(tensor({0.0, 1.0, 2.0}), [](const Tensor& x) { return maximum(x, 1); }) == Values{0, 0.5, 1});
  CHECK(grad_of(tensor({0.0, 1.0, 2.0}), [](const Tensor& x) { return clamp(x, 0, 1); }) == Values{0, 0, 0});
  CHECK(grad_of(tensor({0.0, 2.0}), [](const Tensor& p) { return pow(0, p); }) == Values{0, 0});
  CHECK(grad_of(tensor({0.0}), [](const Tensor& x) { return pow(x, 0) + abs(x) + relu(x); }) == Values{0});
  CHECK(grad_of(tensor({0.0}), [](const Tensor& x) { return binary_cross_entropy_with_logits(x, ones({1})); }) ==
        Values{-0.5});
  CHECK(topk(tensor({1.0, not_a_number, 3.0, 3.0}), 3).indices.to_vector<int>() == std::vector{1, 2, 3});
}

TEST_CASE("elements are read, and changed in place under NoGrad") {
  const Tensor w = tensor({{1.0F, 2.0F}, {3.0F, 4.0F}}).requires_grad_();
  const NoGrad no_grad;
  w -= 0.5 * w;
  w[0][-1].copy_(7);
  CHECK(w.at<float>({-1, 0}) == 1.5);
  CHECK(w.at<int>({0, 1}) == 7);
  CHECK_ERROR(w.at<float>({2, 0}), "position 2", "(2, 2)");
}

TEST_CASE("categorical samples follow their weights") {
  manual_seed(0);
  const Tensor draws = multinomial(tensor({{1.0, 0.0, 3.0}, {0.0, 5.0, 0.0}}), 20'000, true);
  CHECK(std::abs((draws[0] == 2).sum().item<double>() / 20'000 - 0.75) < 0.01);
  CHECK((draws[0] == 1).sum().item<int>() == 0);
  CHECK((draws[1] == 1).sum().item<int>() == 20'000);
  CHECK_CLOSE(topk(multinomial(tensor({1e-9, 1.0, 0.0, 1e9}), 3), 3).values, tensor({3, 1, 0}), 0);
  CHECK_ERROR(multinomial(tensor({1.0, 0.0}), 2), "multinomial", "2 or more");
  CHECK_ERROR(multinomial(tensor({1.0, -1.0}), 1), "multinomial", "-1");
}

TEST_CASE("ops that pick or resize name what is wrong") {
  const Tensor x = zeros({2, 3, 4});
  CHECK_ERROR(gather(x, 1, full({1, 1, 1}, 3, int64)), "gather", "index 3", "(2, 3, 4)");
  CHECK_ERROR(gather(x, 1, zeros({3, 1, 1}, int64)), "gather", "(3, 1, 1)");
  CHECK_ERROR(index_select(x, 0, zeros({1})), "index_select", "float32");
  CHECK_ERROR(embedding(tensor({-1}), x[0]), "embedding", "index -1");
  CHECK_ERROR(topk(x, 5), "topk", "5");
  CHECK_ERROR(flip(x, {1, -2}), "flip", "twice");
  CHECK_ERROR(pad(x, {1}), "pad", "pair");
  CHECK_ERROR(pad(x, {4, 0}, {PadMode::reflect}), "pad", "too short");
  CHECK_ERROR(pad(x, {-3, -2}), "pad", "-3 and -2");
  CHECK_ERROR(interpolate(x, {}), "interpolate", "neither");
  CHECK_ERROR(interpolate(x, {.scale_factor = 0.1}), "interpolate", "0 long");
  CHECK_ERROR(where(x, 1, 0), "where", "bool");
  CHECK_ERROR(group_norm(x, 2), "group_norm", "2 groups");
  CHECK_ERROR(dropout2d(x), "dropout2d", "(2, 3, 4)");
  CHECK_ERROR(mse_loss(zeros({3, 1}), zeros({3})), "mse_loss", "(3, 1)", "(3)");
  CHECK_ERROR(windows1d(x, 5), "windows1d", "does not fit");
}

TEST_CASE("dropout of channels and of samples takes them whole") {
  manual_seed(0);
  const auto check_whole = [](const Tensor& y, const Axes& within) {
    CHECK_CLOSE(y.amax(within), y.amin(within), 0);
    CHECK(std::abs((y == 0).to(float32).mean().item<double>() - 0.2) < 0.04);
    CHECK(y.max().item<double>() == 1.25);
  };
  check_whole(dropout1d(ones({40, 50, 3}), 0.2), 2);
  check_whole(dropout1d(ones({2000, 3}), 0.2), 1);
  check_whole(dropout3d(ones({40, 50, 2, 2, 2}).channels_last(), 0.2), {2, 3, 4});
  check_whole(stochastic_depth(ones({2000, 2, 3}), 0.2, DepthMode::row), {1, 2});
  const Tensor all = stochastic_depth(ones({50, 3}), 0.5, DepthMode::batch);
  CHECK_CLOSE(all.min(), all.max(), 0);
  CHECK_CLOSE(sort(randperm(100)).values, arange(100), 0);
  CHECK((randperm(100) != randperm(100)).any().item<bool>());
}

TEST_CASE("lengths of 0 have a gradient of 0") {
  const std::vector<Tensor (*)(const Tensor&)> lengths{
      [](const Tensor& x) { return vector_norm(x); },         [](const Tensor& x) { return vector_norm(x, 0.5); },
      [](const Tensor& x) { return vector_norm(x, 3, 1); },   [](const Tensor& x) { return cdist(x, x); },
      [](const Tensor& x) { return cdist(x, x, 1.5); },       [](const Tensor& x) { return x.std(1); },
      [](const Tensor& x) { return cosine_similarity(x, x); }};
  for (const auto& length : lengths) {
    const Tensor x = zeros({10, 3}).requires_grad_();
    for (const bool create_graph : {false, true})
      CHECK_CLOSE(grad(length(x).sum(), {x}, {.create_graph = create_graph})[0], zeros({10, 3}), 0);
  }
}

TEST_CASE("distances between near rows do not cancel") {
  manual_seed(0);
  for (const double offset : {0.0, 1000.0}) {
    const Tensor a = randn({2, 40, 16}) + offset;
    const Tensor b = cat({a[0], a[1] + 1e-3});
    const Tensor gaps = a.to(float64).unsqueeze(2) - b.to(float64);
    CHECK_CLOSE(cdist(a, b), sqrt((gaps * gaps).sum(-1)), 1e-5);
  }
}

// The C library is the reference, in float64.
TEST_CASE("functions are exact to a few places of float32 over their range, and at its ends") {
  struct Function {
    const char* name;
    Tensor (*ours)(const Tensor&);
    double (*exact)(double);
  };
  const std::vector<Function> functions{
      {"exp", tarn::exp, std::exp},
      {"expm1", tarn::expm1, std::expm1},
      {"log", tarn::log, std::log},
      {"log1p", tarn::log1p, std::log1p},
#ifndef __MINGW32__  // Its own sine and cosine are too inexact for large angles to be a reference.
      {"sin", tarn::sin, std::sin},
      {"cos", tarn::cos, std::cos},
#endif
      {"tanh", tarn::tanh, std::tanh},
      {"erf", tarn::erf, std::erf},
      {"floor", tarn::floor, std::floor},
      {"round", tarn::round, std::nearbyint},
      {"sigmoid", tarn::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"pow 2.5", [](const Tensor& x) { return pow(x, 2.5); }, [](double x) { return std::pow(x, 2.5); }},
      {"pow -7", [](const Tensor& x) { return pow(x, -7); }, [](double x) { return std::pow(x, -7); }}};
  const Tensor sizes = cat(
      {pow(10, linspace(-44, 38, 2000, float64)), linspace(0, 110, 4001, float64), tensor({inf, not_a_number, 1.0})});
  const Tensor x = cat({sizes, -sizes}).to(float32);
  for (const Function& function : functions) {
    INFO(function.name);
    std::vector<double> values = x.to_vector<double>();
    for (double& value : values) value = function.exact(value);
    const Tensor exact = from_vector(values, x.shape());
    on_each_level([&] {
      CHECK_CLOSE(function.ours(x), exact.to(float32), 5e-7, 1e-31);
      CHECK_CLOSE(function.ours(x.to(float64)), exact, 1e-13, 1e-290);
    });
  }
}

TEST_CASE("NaN, infinity and nothing at all are as in PyTorch") {
  using Numbers = std::vector<int>;
  const Tensor x = tensor({{1.0, not_a_number, -inf, 2.0}, {4.0, 1.0, 1.0, inf}});
  on_each_level([&] {
    CHECK(x.argmin(1).to_vector<int>() == Numbers{1, 1});
    CHECK(sort(x).indices.to_vector<int>() == Numbers{2, 0, 3, 1, 1, 2, 0, 3});
    CHECK_CLOSE(x.median(1).values, tensor({not_a_number, 1.0}), 0);
    CHECK_CLOSE(x.amin(1), tensor({not_a_number, 1.0}), 0);
    CHECK_CLOSE(tensor({{-inf, -inf}, {inf, 0.0}, {1e300, 0.0}}).logsumexp(1), tensor({-inf, inf, 1e300}), 0);
    CHECK_CLOSE(flip(roll(x, 1, 1), 0), tensor({{inf, 4.0, 1.0, 1.0}, {2.0, 1.0, not_a_number, -inf}}), 0);
    CHECK_CLOSE(kl_div(tensor({-1.0, 0.0}), tensor({0.0, 1.0})), tensor(0.0), 0);
    CHECK_CLOSE(binary_cross_entropy(tensor({0.0, 1.0}), tensor({1.0, 1.0})), tensor(50.0), 0);
  });
  const Tensor none = zeros({0, 3}).requires_grad_();
  CHECK(none.any(0).to_vector<int>() == Numbers{0, 0, 0});
  CHECK(none.all().item<bool>());
  CHECK_CLOSE(none.logsumexp(0), full({3}, -inf), 0);
  for (const Tensor& y :
       {cumsum(none, 0), sort(none, 0).values, roll(none, 1, 0), none.repeat({2, 2}), normalize(none), softmax(none, 0),
        layer_norm(none, 3), masked_select(none, none > 0), cdist(none, ones({2, 3})), none.std(1)}) {
    CHECK(y.numel() == 0);
    CHECK(grad(y.sum(), {none})[0].shape() == none.shape());
  }
  const Tensor logits = zeros({2, 3}).requires_grad_();
  CHECK_CLOSE(grad(cross_entropy(logits, tensor({-100, -100})), {logits})[0], zeros({2, 3}), 0);
}

TEST_CASE("a NaN in either operand comes through, at every level") {
  on_each_level([] {
    for (const DType dtype : {float32, float64}) {
      const Tensor x = tensor({1.0, std::nan(""), 3.0}).to(dtype).requires_grad_();
      const Tensor origin = zeros({3}, dtype);
      const auto is_only_middle_nan = [](const Tensor& y) { return allclose(isnan(y), tensor({false, true, false})); };
      for (const Tensor& y : {maximum(0, x), maximum(x, 0), minimum(0, x), minimum(x, origin), clamp_min(origin, x),
                              clamp_max(origin, x), grad(smooth_l1_loss(x, origin), {x})[0]})
        CHECK(is_only_middle_nan(y));
      CHECK(vector_norm(x, 0).item<double>() == 3);
    }
  });
}

TEST_CASE("numbers and lists are not silently cut to fit") {
  CHECK_CLOSE(arange(2.5), tensor({0.0F, 1.0F, 2.0F}), 0);
  CHECK(arange(2.5).dtype() == float32);
  CHECK(arange(4.0).dtype() == float32);
  CHECK(arange(5.5, float64).numel() == 6);
  CHECK_ERROR(full({2}, 300, uint8), "full", "300", "uint8");
  CHECK_ERROR(full_like(arange(2), std::nan("")), "full_like", "nan", "int64");
  CHECK_ERROR(split(arange(4), {3}), "split", "add up");
}

TEST_CASE("ops for users' own layers name what is wrong") {
  const Tensor x = zeros({2, 3, 4, 4});
  CHECK_ERROR(grid_sample(x, zeros({1, 4, 4, 2})), "grid_sample", "(2, 3, 4, 4)", "(1, 4, 4, 2)");
  CHECK_ERROR(grid_sample(x, zeros({2, 4, 4, 2}), {.padding_mode = PadMode::circular}), "grid_sample", "border");
  CHECK_ERROR(affine_grid(zeros({2, 3, 3}), x.shape()), "affine_grid", "(2, 3, 3)");
  CHECK_ERROR(fold(zeros({1, 8, 5}), 3, 2), "fold", "(N, C * 4, 4)", "(1, 8, 5)");
  CHECK_ERROR(pad(x, {5, 0}, {PadMode::circular}), "pad", "too short");
  CHECK_ERROR(vector_norm(x.to(int64)), "vector_norm", "int64");
  CHECK_ERROR(normalize(x, {.dim = 4}), "normalize", "axis 4");
  CHECK_ERROR(cosine_similarity(x, zeros({5})), "cosine_similarity", "(5)");
  CHECK_ERROR(cdist(x, zeros({4, 5})), "cdist", "(4, 5)");
  CHECK_ERROR(cdist(x, x, -1), "cdist", "-1");
  CHECK_ERROR(zeros({0, 2}).median(0), "median", "empty");
  CHECK_ERROR(sort(x, 4), "sort", "axis 4");
  CHECK_ERROR(split(x, {1, 1}, 1), "split", "1, 1", "(2, 3, 4, 4)");
  CHECK_ERROR(chunk(x, 0), "chunk", "0");
  CHECK_ERROR(x.repeat({2, 2}), "repeat", "(2, 2)");
  CHECK_ERROR(x.repeat({1, 1, -1, 1}), "repeat", "-1");
  CHECK_ERROR(roll(x, {1, 2}, 0), "roll", "(1, 2)");
  CHECK_ERROR(scatter_add(x, 1, full({1, 1, 1, 1}, 3, int64), x), "scatter_add", "index 3");
  CHECK_ERROR(scatter_add(x, 1, zeros({1, 4, 1, 1}, int64), x), "scatter_add", "(1, 4, 1, 1)");
  CHECK_ERROR(masked_fill(x, x, 0), "masked_fill", "bool");
  CHECK_ERROR(masked_fill(x.to(int64), x > 0, -inf), "masked_fill", "int64", "-inf");
  CHECK_ERROR(masked_select(x, zeros({5}, boolean)), "masked_select", "(5)");
  CHECK_ERROR(x & x, "operator&", "float32");
  CHECK_ERROR(arange(0, 5, -1), "arange", "-1");
  CHECK_ERROR(arange(0.0, 1.0, 0.0), "arange", "steps of 0");
  CHECK_ERROR(linspace(0, 1, -2), "linspace", "-2");
  CHECK_ERROR(one_hot(tensor({3}), 3), "one_hot", "index 3");
  CHECK_ERROR(binary_cross_entropy(x - 2, x), "binary_cross_entropy", "-2", "with_logits");
  CHECK_ERROR(cross_entropy(x, x, {.ignore_index = 1}), "cross_entropy", "ignore_index");
  CHECK_ERROR(smooth_l1_loss(x, x, {.beta = -1}), "smooth_l1_loss", "-1");
  CHECK_ERROR(mse_loss(x, x, {Reduction::batchmean}), "mse_loss", "kl_div");
  CHECK_ERROR(triplet_margin_loss(x, x, x[0]), "triplet_margin_loss", "(3, 4, 4)");
  CHECK_ERROR(softplus(x, 0), "softplus", "beta");
}

TEST_CASE("a plain loop sees any layout and either float type") {
  const Tensor values = arange(24, float32).reshape({2, 3, 4});
  for (const Tensor& x : in_each_layout(values)) {
    for (const DType dtype : {float32, float64}) {
      const Tensor y = zeros({2, 4, 3}, dtype);
      with_float_type(dtype, [&]<class T>() {
        const auto in = x.to(dtype).accessor<T, 3>();
        const auto out = y.mutable_accessor<T, 3>();
        parallel_for(24, [&](Index i) { out[i / 12][i % 4][i / 4 % 3] = in[i / 12][i / 4 % 3][i % 4]; });
      });
      CHECK_CLOSE(y, values.transpose(1, 2), 0);
    }
  }
  const auto elements = values.accessor<float, 3>();
  CHECK_ERROR(parallel_for(4, [&](Index i) { static_cast<void>(elements[0][i][0]); }), "accessor", "position 3",
              "size 3");
  CHECK_ERROR((values.accessor<double, 3>()), "accessor", "float64", "float32");
  CHECK_ERROR((values.accessor<float, 4>()), "accessor", "4 axes", "(2, 3, 4)");
  CHECK_ERROR(with_float_type(int64, []<class T>() {}), "int64");
}

TEST_CASE("cat joins parts of any sizes, layouts and dtypes, however the threads share them out") {
  const std::vector<Index> sizes{1, 0, 700, 3, 0, 1, 2295};
  const Tensor values = randint(0, 256, {3000, 3, 5, 7});
  for (const int threads : {1, 3}) {
    const Using scope(simd_level(), threads);
    for (const DType dtype : {uint8, float32}) {
      for (const Tensor& whole : in_each_layout(values.to(dtype))) {
        std::vector<Tensor> parts = split(whole, sizes);
        CHECK_CLOSE(cat(parts), whole, 0);
        parts[3] = parts[3].channels_last();
        CHECK_CLOSE(cat(parts), whole, 0);
        parts[0] = parts[0].to(float64);
        CHECK_CLOSE(cat(parts), whole.to(float64), 0);
        // With one sample, the channels of a planar array lie end to end.
        CHECK_CLOSE(cat(split(whole.slice(0, 5, 6), {2, 1}, 1), 1), whole.slice(0, 5, 6), 0);
      }
    }
  }
}

TEST_CASE("grid_sample agrees with the plain loops for any count of points and channels, and at any place") {
  manual_seed(3);
  // In pixels these are -1, 0, the last one and one beyond it, for a side of 5.
  const Tensor odd_places = tensor({-1.5, -1.0, 1.0, 1.5, 0.0, 1e30, -inf, inf, not_a_number});
  for (const DType dtype : {float32, float64}) {
    for (const Index channels : {1, 3, 17}) {
      const Tensor images = rand({2, channels, 5, 5}, dtype) + 1;
      for (const Index count : {1, 7, 16, 41}) {
        const Tensor odd = index_select(odd_places, 0, randint(0, 9, {count * 4})).reshape({2, 1, count, 2}).to(dtype);
        const Tensor grid = where(rand_like(odd) < 0.5, odd, rand_like(odd) * 3.4 - 1.7);
        const auto sampled = [&] { return grid_sample(images, grid, {.align_corners = true}); };
        const Tensor expected = [&] {
          const Using plain("scalar");
          return sampled();
        }();
        on_each_level([&] { CHECK_CLOSE(sampled(), expected, 1e-6, 1); });
      }
    }
  }
}
