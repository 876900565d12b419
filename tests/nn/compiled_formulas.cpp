// Formulas with windows and reductions, compiled, against the same ones run eagerly.
#include "bench/invented.hpp"
#include "outcomes.hpp"

namespace {

using In = const Tensor&;

// Multiples of a half give ties, and sums that are exact in any order.
Tensor halves(const Shape& shape, DType dtype) { return round(randn(shape, dtype) * 2) / 2; }

// All its values have one rank, (N, C, pixels...) with or without taps, so that any two broadcast.
class RandomFormula : public nn::Layer {
 public:
  RandomFormula(std::uint64_t seed, DType dtype) : dice_{{seed}}, dtype_(dtype) {
    const RandomScope scope({seed});
    const auto rank = static_cast<int>(dice_.pick({1, 2, 2, 2, 3}));
    Shape shape{dice_.pick<Index>({1, 2, 3, 5, 18}), dice_.pick<Index>({1, 2, 3, 17, 32, 70})};
    const Index longest =
        dice_.one_in(4) && shape.numel() < 200 ? Shape{900, 45, 11}[rank - 1] : Shape{40, 9, 4}[rank - 1];
    for (int axis = 0; axis < rank; ++axis) shape.push_back(dice_.between(1, longest));
    input = in_each_layout(halves(shape, dtype))[dice_.pick<std::size_t>({0, 1, 1, 2})];
    has_windows_ = !dice_.one_in(3);
    if (has_windows_) choose_windows(shape);
    whole_ = seen(input).shape();
    add_first_values();
    for (Index count = dice_.between(2, 9); count > 0; --count) add_value();
    last_axes_ = has_windows_ && !dice_.one_in(5) ? Shape{-1} : axes();
    ends_in_reduction_ = has_windows_ || dice_.one_in(2);
    ends_in_max_ = values_.back().is_exact && dice_.one_in(2);
  }

  Tensor forward(const Tensor& x) const override {
    std::vector<Tensor> values{x};
    for (const Value& value : values_) values.push_back(value.make(values));
    Tensor y = values.back() * values[1];
    if (!ends_in_reduction_) return y;
    return ends_in_max_ ? y.amax(last_axes_) : y.sum(last_axes_);
  }

  Tensor seen(In x) const {
    if (!has_windows_) return x;
    return x.dim() == 3   ? windows1d(x, kernel_, options_)
           : x.dim() == 4 ? windows2d(x, kernel_, options_)
                          : windows3d(x, kernel_, options_);
  }

  Tensor input;
  bool skips_taps = false;  // Of windows that have ops before them.

 private:
  using Values = const std::vector<Tensor>&;
  // Only values that no order of summation can change go into ops that jump, such as amax.
  struct Value {
    std::function<Tensor(Values)> make;
    bool is_exact;
  };

  void choose_windows(const Shape& shape) {
    std::vector<Index> kernel, stride, padding, dilation;
    for (const Index size : shape.sub(2, shape.size())) {
      dilation.push_back(dice_.pick<Index>({1, 1, 1, 2}));
      kernel.push_back(dice_.between(1, std::min<Index>(shape.size() == 5 ? 3 : 4, (size - 1) / dilation.back() + 1)));
      stride.push_back(dice_.pick<Index>({1, 1, 2, 2, 3}));
      padding.push_back(dice_.one_in(2) ? kernel.back() / 2 : 0);
    }
    kernel_ = Shape(kernel);
    options_ = {.stride = Shape(stride),
                .padding = Size(Shape(padding)),
                .dilation = Shape(dilation),
                .ceil_mode = dice_.one_in(3),
                .fill = dice_.pick({0.0, -1.5})};
  }

  Tensor weight(const Shape& shape) {
    return parameter(text("weight", parameters().size()), halves(shape, dtype_)).requires_grad_(!dice_.one_in(6));
  }

  void add_first_values() {
    values_.push_back({[this](Values v) { return seen(v[0]); }, true});
    if (!has_windows_) return;
    const Tensor gain = weight(dice_.one_in(2) ? Shape() : Shape::filled(input.dim() - 2, 1).with(0, input.size(1)));
    if (dice_.one_in(3)) values_.push_back({[=, this](Values v) { return seen(exp(0.3 * gain * v[0])); }, false});
    if (dice_.one_in(6))
      values_.push_back({[=, this](Values v) { return seen(gain * log(abs(v[0]) + 1) + gain); }, false});
    if (dice_.one_in(6)) values_.push_back({[this](Values v) { return seen(v[0].amax(1, true)); }, true});
    const Index tap = dice_.between(-whole_[-1], whole_[-1] - 1);
    const std::size_t all_taps = values_.size();
    const bool picks_tap = dice_.one_in(3);
    skips_taps = picks_tap && all_taps > 1;
    if (picks_tap)
      values_.push_back({[=](Values v) { return v[all_taps].select(-1, tap).unsqueeze(-1); }, values_.back().is_exact});
    if (whole_.without(-1) == input.shape()) values_.push_back({[](Values v) { return v[0].unsqueeze(-1); }, true});
  }

  Shape axes() {
    Shape space;
    for (int axis = 2; axis < input.dim(); ++axis) space.push_back(axis);
    if (has_windows_ && !dice_.one_in(3)) return dice_.one_in(6) ? Shape{1, -1} : Shape{-1};
    return dice_.pick({Shape{1}, Shape{1}, space, space, space.with(0, 0), Shape{2}});
  }

  std::size_t pick_value(bool must_be_exact) {
    for (;;) {
      const Index last = std::ssize(values_) - 1;
      const auto i = static_cast<std::size_t>(dice_.one_in(2) ? last : dice_.between(0, last));
      if (values_[i].is_exact || !must_be_exact) return i + 1;
    }
  }

  void add_value() {
    const bool jumps = dice_.one_in(3);
    const std::size_t x = pick_value(jumps), y = pick_value(jumps);
    const Shape over = axes();
    Shape shape = whole_;
    for (Index& size : shape) size = dice_.one_in(3) ? size : 1;
    const Tensor p = weight(dice_.one_in(4) ? Shape() : shape);
    using Function = Tensor (*)(In, In, In, const Shape&);
    // clang-format off
    const Function function = jumps ? dice_.pick<Function>({
        [](In a, In, In, const Shape& s) { return a.amax(s, true); },
        [](In a, In b, In w, const Shape& s) { return (a + w).amin(s, true) - b; },
        [](In a, In b, In w, const Shape&) { return where((a > b) | (a == w), a, w * b); },
        [](In a, In b, In, const Shape&) { return maximum(a, -b); },
        [](In a, In b, In, const Shape& s) { return a * (a <= b).sum(s, true) / 64; },
        [](In a, In, In w, const Shape& s) { return abs(a - w).sum(s, true) / 16; },
        [](In a, In b, In w, const Shape&) { return relu(a * w) * (b != 0).to(a.dtype()); },
    }) : dice_.pick<Function>({
        [](In a, In b, In w, const Shape&) { return a * w + b; },
        [](In a, In b, In, const Shape&) { return tanh(a - b) * b.detach(); },
        [](In a, In b, In w, const Shape&) { return a / (1 + pow(b + w, 2)); },
        [](In a, In b, In, const Shape& s) { return a - b.mean(s, true); },
        [](In a, In b, In, const Shape& s) { return softmax(a, s[-1]) * b; },
        [](In a, In, In w, const Shape& s) { return log_softmax(a * w, s[0]); },
        [](In a, In, In, const Shape& s) { return a.logsumexp(s, true); },
        [](In a, In b, In, const Shape& s) { return b / sqrt(a.var(s, {.correction = 0, .keepdim = true}) + 0.5); },
        [](In a, In b, In, const Shape& s) { return (sin(a) + b.mean(s, true).expand(b.shape())).mean(s, true); },
        [](In a, In b, In w, const Shape&) { return (sigmoid(a.transpose(0, 1)) * b.transpose(0, 1)).transpose(0, 1) - w; },
    });
    // clang-format on
    values_.push_back({[=](Values v) { return function(v[x], v[y], p, over); }, jumps});
    if (jumps && dice_.one_in(4))
      values_.push_back({[=](Values v) { return v.back().std(over, {.correction = 0, .keepdim = true}); }, false});
  }

  Dice dice_;
  DType dtype_;
  bool has_windows_, ends_in_reduction_, ends_in_max_;
  Size kernel_;
  WindowOptions options_;
  Shape whole_, last_axes_;
  std::vector<Value> values_;
};

// A pixel that lies in no window gets no gradient from a fused formula, where eagerly 0 times NaN would be NaN.
Tensor with_nan_in_a_window(const RandomFormula& model) {
  const Tensor x = model.input.detach().clone().requires_grad_();
  const Tensor odds = grad(model.seen(x).sum(), {x})[0] * rand_like(x);
  return where((odds == odds.max()) & (odds > 0), not_a_number, x.detach());
}

Index seed_count() {
  const char* wanted = std::getenv("TARN_FORMULAS");
  return wanted != nullptr ? std::stoi(wanted) : 300;
}

Tensor image(const Shape& shape) { return rand(shape).channels_last().requires_grad_(); }

std::string graph_of(const std::function<Tensor(In)>& function, In x) {
  const nn::Lambda model(function);
  const auto fast = nn::compile(model);
  CHECK_SUMS(fast(x), model(x), 1e-4);
  return fast.graph();
}

}  // namespace

TEST_CASE("compiled random formulas give what eager ones do, with ties, NaN and empty batches") {
  const std::vector<std::string> levels = simd_levels();
  Index with_stored_windows = 0;
  for (Index seed = 0; seed < seed_count(); ++seed) {
    const Using kernels(seed % 3 == 0 ? levels[static_cast<std::size_t>(seed / 3) % levels.size()] : levels.back(), 2);
    const DType dtype = seed % 2 == 0 ? float32 : float64;
    const RandomFormula model(static_cast<std::uint64_t>(seed), dtype);
    const auto fast = nn::compile(model);
    const auto compare = [&](In x, Order order) {
      NamedTensors got = outcome_of(fast, model, x, order);
      INFO("seed " << seed << ", input " << x.shape() << ", " << simd_level() << '\n' << fast.graph());
      check_same(got, outcome_of(model, model, x, order), dtype == float32 ? 2e-4 : 1e-10);
      return got;
    };
    compare(model.input, Order::none);
    const NamedTensors on_two_threads = compare(model.input, Order::first);
    with_stored_windows += mentions(fast.graph(), "= windows1d(") || mentions(fast.graph(), "= windows2d(") ||
                           mentions(fast.graph(), "= windows3d(");
    if (seed % 4 < 2 && !model.skips_taps) compare(with_nan_in_a_window(model), Order::first);
    if (seed % 8 == 3) compare(model.input, Order::second);
    for (const int threads : {1, 7}) {
      const Using pool(simd_level(), threads);
      INFO("seed " << seed << ", " << threads << " threads");
      check_same(outcome_of(fast, model, model.input, Order::first), on_two_threads, 0);
    }
  }
  // Only reductions over a large part of all windows need them in memory.
  CHECK(with_stored_windows < seed_count() / 20);

  const Tensor p = rand({9}).requires_grad_();
  for (const auto& entry : invented::formulas) {
    const nn::Lambda model([&](In x) { return entry.second(x, p); });
    const Tensor none = zeros({0, 4, 8, 8});
    INFO(entry.first);
    check_same(outcome_of(nn::compile(model), model, none, Order::first), outcome_of(model, model, none, Order::first),
               0);
  }
}

TEST_CASE("each invented layer of the benchmark is one pass, and needs little memory") {
  if (simd_level() == "scalar") return;  // The reference computes whole arrays.
  const Tensor p = (rand({9}) + 0.5).requires_grad_();
  const Using two_threads(simd_level(), 2);
  for (const auto& entry : invented::formulas) {
    if (entry.first.ends_with("pool2d")) continue;
    for (const Tensor& x : {image({32, 64, 16, 16}), rand({32, 64, 16, 16}).requires_grad_()}) {
      const nn::Lambda model([&](In input) { return entry.second(input, p); });
      const auto fast = nn::compile(model);
      const Tensor seed = rand_like(fast(x));
      INFO(entry.first << '\n' << fast.graph());
      CHECK(!mentions(fast.graph(), "stored"));
      release_cached_memory();
      const Index before = memory_stats().live_bytes;
      fast(x).backward(seed);
      const Index gradients = entry.first == "neighbours" ? 2 : 1;  // A view of x is an input of its own.
      CHECK(memory_stats().peak_bytes - before <= 4 * (seed.numel() + (gradients + 1) * x.numel()));
    }
  }
}

TEST_CASE("graph says what was fused, and why something was not") {
  const Tensor x = image({2, 4, 8, 8});
  CHECK(mentions(graph_of([](In in) { return invented::soft(in, in); }, x),
                 "= windows2d+softmax+mul+sum(x) -> (2, 4, 3, 3)\n"));
  const std::string both = graph_of(
      [](In in) {
        const Tensor w = windows2d(in, 2);
        return cat({w.amax(-1), w.amin(-1)}, 1);
      },
      x);
  CHECK((mentions(both, "windows2d+amax(x)") && mentions(both, "windows2d+amin(x)") && !mentions(both, "stored")));
  const auto about_middle = [](In in) {
    const Tensor w = windows2d(in, 3, {.stride = 2, .padding = 1});
    return abs(w - w.slice(-1, 4, 5)).mean(-1);
  };
  CHECK(!mentions(graph_of(about_middle, x), "stored"));
  CHECK(mentions(graph_of([](In in) { return windows2d(in, 2).median(-1).values; }, x),
                 "stored, since median cannot be part of a formula"));
  const auto shared = [](In in) {
    const Tensor e = exp(in);
    return max_pool2d(e, 1) * sin(cos(e));
  };
  CHECK(mentions(graph_of(shared, x), "exp(x) -> (2, 4, 8, 8); stored, since its result has other uses too"));
  const Tensor large = image({1, 4, 200, 200});
  CHECK(mentions(graph_of([](In in) { return in / (in * in).mean(); }, large), "it needs 160000 values at a time"));
  const auto outer = [](In in) {
    const Tensor e = exp(in);
    return sin(e.unsqueeze(-1) * e.unsqueeze(-2)).sum(-1);
  };
  CHECK(mentions(graph_of(outer, x), "its axes do not line up"));
}

TEST_CASE("counts, masks and other dtypes go through a formula, and a costly value with taps is worked out once") {
  const Tensor x = (halves({2, 4, 8, 8}, float32)).requires_grad_();
  const auto mean_of_positives = [](In in) {
    const Tensor w = windows2d(in, 2), positive = w > 0;
    return (w * positive).sum(-1) / clamp_min(positive.sum(-1), 1) + (w > 1).any(-1);
  };
  CHECK(!mentions(graph_of(mean_of_positives, x), "stored"));
  const auto counts = [](In in) { return ((windows2d(in, 2) > 0).sum(-1) + 1) * 0.5; };
  CHECK(mentions(graph_of(counts, x), "sum gives int64 that no formula takes in"));

  const auto deep = [](In in) {
    std::vector<Tensor> means;
    for (Tensor w = windows2d(in, 2); means.size() < 40; w = tanh(w * 0.5)) means.push_back(w.mean(-1));
    return cat(means, 1);
  };
  const std::string graph = graph_of(deep, x);
  CHECK(std::ranges::count(graph, '+') < 6 * 40);

  const NoGrad no_grad;
  const nn::Conv2d conv(4, 4, 1);
  CHECK(mentions(graph_of([&](In in) { return tanh(conv(in).to(float64)); }, x), "tanh("));
}

TEST_CASE("the maximum of windows of one tap passes its gradient on") {
  const nn::Lambda model([](In x) { return windows2d(x, 1).amax(-1); });
  for (const Tensor& x : in_each_layout(randn({2, 3, 20, 30})))
    check_same(outcome_of(nn::compile(model), model, x, Order::first), outcome_of(model, model, x, Order::first), 0);
}

TEST_CASE("a formula does not copy an input that was expanded") {
  const NoGrad no_grad;
  const Tensor points = randn({64, 1, 32}), centres = randn({1, 48, 32});
  const nn::Lambda distances([&](In x) { return abs(x.expand({64, 48, 32}) - centres.expand({64, 48, 32})).sum(-1); });
  const auto fast = nn::compile(distances);
  CHECK_SUMS(fast(points), distances(points), 1e-5);
  release_cached_memory();
  const Index before = memory_stats().live_bytes;
  fast(points);
  if (simd_level() != "scalar") CHECK(memory_stats().peak_bytes - before < 64 * 48 * 32);
}

TEST_CASE("what forward keeps, and what it only compares, has the history that it has eagerly") {
  Tensor weights;
  const Tensor threshold = full({}, 0.5).requires_grad_();
  const nn::Lambda model([&](In x) {
    const Tensor w = windows2d(x, 2);
    weights = softmax(w, -1);
    return where(w > threshold, weights * w, 0).sum(-1);
  });
  const Tensor x = image({2, 3, 4, 4});
  const auto gradients = [&](const nn::Layer& network) {
    const Tensor y = network(x);
    return grad(y.sum(), {weights, threshold}, {.allow_unused = true});
  };
  const std::vector<Tensor> got = gradients(nn::compile(model));
  CHECK_CLOSE(got[0], gradients(model)[0], 1e-6);
  CHECK(!got[1].defined());
}

TEST_CASE("a fused formula keeps its input as it was, if the ops would not have minded a change") {
  const nn::Lambda model([](In x) { return invented::soft(x, x); });
  const Tensor x = image({2, 4, 7, 7});
  const Tensor expected = grad(model(x).sum(), {x})[0];
  const auto fast = nn::compile(model);
  const Tensor y = fast(x);
  x.detach().copy_(0);
  CHECK_SUMS(grad(y.sum(), {x})[0], expected, 1e-5);
}

TEST_CASE("a formula follows axes, windows and numbers that change from call to call") {
  Index axis = 2;
  WindowOptions options{.stride = 1, .padding = 1};
  double power = 2;
  const nn::Lambda model([&](In x) { return pow(softmax(windows2d(x, 3, options).sum(-1), axis), power) * x; });
  const auto fast = nn::compile(model);
  const Tensor x = image({2, 4, 6, 6});
  for (const auto& change :
       std::vector<std::function<void()>>{[] {}, [&] { axis = 3; }, [&] { options.fill = 2; }, [&] { power = 3; }}) {
    change();
    for (const Order order : {Order::none, Order::first})
      check_same(outcome_of(fast, model, x, order), outcome_of(model, model, x, order), 1e-5);
  }
}

TEST_CASE("fused sums of many terms stay accurate, and std keeps float32's range") {
  const nn::Lambda centred([](In x) { return x / (x * x).mean({2, 3}, true); });
  for (const Tensor& x : in_each_layout(full({16, 16, 60, 60}, 0.1)))
    CHECK_CLOSE(nn::compile(centred)(x), full(x.shape(), 10), 3e-6);
  const nn::Lambda spread([](In x) { return windows1d(x, 2).std(-1); });
  const Tensor x = tensor({1e-30, 3e-30, 1e30, 3e30, 0.1, 0.1}).reshape({1, 1, 6}).repeat({1, 2, 1});
  CHECK_CLOSE(nn::compile(spread)(x)[0][0], tensor({1e-30, 1e30, 0.0}) * std::sqrt(2.0), 1e-6);
}
