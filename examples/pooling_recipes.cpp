// Five pooling layers that tarn does not have, each written from its formula and checked.
#include <tarn/tarn.hpp>

#include <cmath>
#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;

// Generalised mean: mean(x^p)^(1/p) over the whole plane, with p learned.
struct GeM : nn::Layer {
  Tensor p = parameter("p", tarn::full({1}, 3));

  Tensor forward(const Tensor& x) const override {
    return tarn::pow(tarn::adaptive_avg_pool2d(tarn::pow(tarn::clamp_min(x, 1e-6), p), 1), 1 / p);
  }
};

// A dense maximum, and a blur before every other pixel is dropped, so that a shifted input changes the output less.
struct BlurPool : nn::Layer {
  Tensor blur = buffer("blur", tarn::tensor({1, 2, 1, 2, 4, 2, 1, 2, 1}) / 16);

  Tensor forward(const Tensor& x) const override {
    const Tensor peaks =
        tarn::pad(tarn::max_pool2d(x, 2, {.stride = 1}), {1, 1, 1, 1}, {.mode = tarn::PadMode::reflect});
    return (tarn::windows2d(peaks, 3, {.stride = 2}) * blur).sum(-1);
  }
};

// Each window's values, weighted by their softmax.
struct SoftPool : nn::Layer {
  Tensor forward(const Tensor& x) const override {
    const Tensor windows = tarn::windows2d(x, 2);
    return (tarn::softmax(windows, -1) * windows).sum(-1);
  }
};

// Training picks one value of each window, with odds in proportion to it. Evaluation takes the expected value.
struct StochasticPool : nn::Layer {
  Tensor forward(const Tensor& x) const override {
    const Tensor windows = tarn::windows2d(tarn::relu(x), 2);
    const Tensor odds = windows + 1e-12;  // A window of zeros needs some.
    if (is_training()) return tarn::gather(windows, -1, tarn::multinomial(odds, 1)).squeeze(-1);
    return (odds / odds.sum(-1, true) * windows).sum(-1);
  }
};

// The root of the mean square of each 2x2 window, as plain loops. Accessors follow the strides, so any layout works,
// and with_float_type makes each loop for float32 and for the float64 in which gradcheck runs.
struct RmsPool : nn::Layer {
  Tensor forward(const Tensor& x) const override {
    const Tensor y = tarn::zeros({x.size(0), x.size(1), x.size(2) / 2, x.size(3) / 2}, x.dtype());
    tarn::with_float_type(x.dtype(), [&]<class T>() {
      const auto in = x.accessor<T, 4>();
      const auto out = y.mutable_accessor<T, 4>();
      each_output(y, [&](Index n, Index c, Index i, Index j) {
        T sum = 0;
        for (Index row = 2 * i; row < 2 * i + 2; ++row)
          for (Index column = 2 * j; column < 2 * j + 2; ++column) sum += in[n][c][row][column] * in[n][c][row][column];
        out[n][c][i][j] = std::sqrt(sum / 4);
      });
    });
    return tarn::record("rms_pool", {x}, y, [x, y](const Tensor& grad) { return std::vector{backward(x, y, grad)}; });
  }

  // dy/dx = x / (4 y), and 0 in a window of zeros.
  static Tensor backward(const Tensor& x, const Tensor& y, const Tensor& grad) {
    Tensor result = tarn::zeros_like(x);
    tarn::with_float_type(x.dtype(), [&]<class T>() {
      const auto in = x.accessor<T, 4>();
      const auto out = y.accessor<T, 4>();
      const auto out_grad = grad.accessor<T, 4>();
      const auto in_grad = result.mutable_accessor<T, 4>();
      each_output(y, [&](Index n, Index c, Index i, Index j) {
        const T share = out[n][c][i][j] > 0 ? out_grad[n][c][i][j] / (4 * out[n][c][i][j]) : 0;
        for (Index row = 2 * i; row < 2 * i + 2; ++row)
          for (Index column = 2 * j; column < 2 * j + 2; ++column)
            in_grad[n][c][row][column] = share * in[n][c][row][column];
      });
    });
    return result;
  }

  // Each sample is one thread's, so no two write to one place.
  static void each_output(const Tensor& y, const auto& visit) {
    const tarn::Shape shape = y.shape();
    tarn::parallel_for(shape[0], [&](Index n) {
      for (Index c = 0; c < shape[1]; ++c)
        for (Index i = 0; i < shape[2]; ++i)
          for (Index j = 0; j < shape[3]; ++j) visit(n, c, i, j);
    });
  }
};

int main() {
  // With a name, a layer can be used in JSON models.
  nn::register_layer("GeM", [](nn::LayerArgs& args) {
    auto layer = std::make_unique<GeM>();
    nn::init::constant_(layer->p, args.get("p", 3.0));
    return layer;
  });
  nn::Sequential layers(nn::from_json(R"({"type": "GeM", "p": 2.5})"), BlurPool(), SoftPool(), RmsPool(),
                        StochasticPool(), StochasticPool());
  layers[-1].eval();

  const Tensor x = tarn::rand({2, 3, 8, 6}) + 0.1;
  bool ok = true;
  for (Index i = 0; i < layers.size(); ++i) {
    const tarn::GradcheckReport report = tarn::gradcheck(layers[i], x);
    std::cout << layers[i] << (layers[i].is_training() ? " " : " in eval mode ") << layers[i](x).shape() << "\n  "
              << report << '\n';
    ok = ok && report.ok;
  }
  return ok ? 0 : 1;
}
