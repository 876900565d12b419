// Steps 6 to 8.
#include "compare.hpp"

namespace checks {
namespace {

struct WindowCase {
  std::string in_words() const {
    return text("kernel ", how.kernel, ", stride ", how.stride, ", padding ", how.padding);
  }

  tarn::Shape shape;
  pond::Windows how;
};

// Each adds one thing to those before.
const std::vector<WindowCase> window_cases{{{1, 1, 1, 2}, {1}},    {{1, 1, 2, 2}, {2}},       {{1, 1, 2, 3}, {2}},
                                           {{1, 1, 2, 5}, {2, 2}}, {{1, 1, 1, 2}, {2, 1, 1}}, {{1, 2, 2, 2}, {2}},
                                           {{2, 1, 2, 2}, {2}},    {{2, 3, 4, 5}, {3, 2, 1}}};

Tensor unfolded(const Tensor& x, const pond::Windows& how) {
  const Tensor columns = tarn::unfold(x, how.kernel, {.padding = how.padding, .stride = how.stride});
  const Index rows = (x.size(2) + 2 * how.padding - how.kernel) / how.stride + 1;
  return columns.reshape({x.size(0), x.size(1), how.kernel, how.kernel, rows, -1}).permute({1, 2, 3, 0, 4, 5});
}

}  // namespace

void convolution() {
  part("output_size", [] {
    for (const WindowCase& each : window_cases) {
      trying(text("output_size(", each.shape[3], ") with ", each.in_words()));
      expect_equal("size", text(pond::output_size(each.shape[3], each.how)),
                   text(unfolded(numbers(each.shape), each.how).size(5)),
                   "The padding is on both sides. After the first window, count the whole strides that fit.");
    }
  });
  part("unfold", [] {
    for (const WindowCase& each : window_cases) {
      for (const Tensor& x : layouts_of(numbers(each.shape))) {
        trying("unfold(x) with " + each.in_words(), {{"x", x}});
        expect_close(
            "result", pond::unfold(to_pond(x), each.how), unfolded(x, each.how),
            "The axes are (channel, tap's row, tap's column, sample, output row, output column). The input's row is "
            "output row * stride + tap's row - padding, and outside of x the value is 0. x may be a view.");
      }
    }
  });
  part("fold", [] {
    for (const WindowCase& each : window_cases) {
      const Tensor x = numbers(each.shape).requires_grad_(), windows = unfolded(x, each.how),
                   values = numbers(windows.shape());
      trying(text("fold(unfolded, ", each.shape, ") with ", each.in_words()), {{"unfolded", values}});
      windows.backward(values);
      expect_close("result", pond::fold(to_pond(values), to_pond(each.shape), each.how), x.grad(),
                   "Where windows overlap, their elements add up. Those in the padding are dropped.");
    }
  });
  part("conv2d", [] {
    for (const WindowCase& each : window_cases) {
      const pond::Windows& how = each.how;
      const Tensor weight = numbers({each.shape[0] * each.shape[1], each.shape[1], how.kernel, how.kernel}, 3);
      expect_op(
          "conv2d(x, weight) with " + each.in_words(), {{"x", numbers(each.shape)}, {"weight", weight}},
          [&](const std::vector<pond::Tensor>& x) { return conv2d(x[0], x[1], how); },
          [&](const Tensors& x) { return conv2d(x[0], x[1], {}, {.stride = how.stride, .padding = how.padding}); },
          "The product has the output channels before the samples. Reshape it to four axes first, and then permute.",
          "Permute the gradient back before you reshape it to a matrix. Then use matmul's two gradients, and `fold`.");
    }
    const pond::Array pixel = to_pond(numbers({1, 1, 1, 1}));
    expect_three_products([&] { return conv2d(pond::parameter(pixel), pond::parameter(pixel), {.kernel = 1}); });
  });
  part("Conv2d", [] {
    trying("Conv2d(20, 30, {.kernel = 3})");
    expect_random(pond::Conv2d(20, 30, {.kernel = 3}).weight, {30, 20, 3, 3}, 20 * 3 * 3);
  });
}

void pooling() {
  const auto pooled = [](const Tensor& x, const pond::Windows& how) {
    return tarn::max_pool2d_with_indices(x, how.kernel, {.stride = how.stride, .padding = how.padding});
  };
  part("max_pool_with_indices", [&] {
    for (const WindowCase& each : window_cases) {
      const Tensor values = numbers(each.shape);
      for (const Tensor& x : {values, values - 10, values * 0, layouts_of(values)[1]}) {
        trying("max_pool_with_indices(x) with " + each.in_words(), {{"x", x}});
        const pond::Maxima yours = pond::max_pool_with_indices(to_pond(x), each.how);
        const auto [maxima, indices] = pooled(x, each.how);
        expect_close("maxima", yours.values, maxima,
                     "All values in a window may be below 0, and the padding never wins. x may be a view.");
        expect_equal(
            "indices", in_words(yours.indices), in_words(indices.to_vector<Index>()),
            "An index is row * width + column in x's own plane, without the padding. The first of equal values wins.");
      }
    }
  });
  part("max_unpool", [&] {
    for (const WindowCase& each : window_cases) {
      const Tensor x = numbers(each.shape).requires_grad_();
      const auto [maxima, indices] = pooled(x, each.how);
      maxima.backward(numbers(maxima.shape()));
      for (const Tensor& values : layouts_of(numbers(maxima.shape()))) {
        trying(text("max_unpool(values, ", in_words(indices.to_vector<Index>()), ", ", each.shape, ')'),
               {{"values", values}});
        expect_close(
            "result", pond::max_unpool(to_pond(values), indices.to_vector<Index>(), to_pond(each.shape)), x.grad(),
            "Add, as an index can come twice. Each plane of values goes to its own plane. `values` may be a view.");
      }
    }
  });
  part("max_pool2d", [&] {
    for (const WindowCase& each : window_cases) {
      expect_op(
          "max_pool2d(x) with " + each.in_words(), {{"x", numbers(each.shape)}},
          [&](const std::vector<pond::Tensor>& x) { return max_pool2d(x[0], each.how); },
          [&](const Tensors& x) { return pooled(x[0], each.how).values; }, "Record the maxima.",
          "Capture the indices by value, with [=], and unpool the gradient.");
    }
  });
}

void batch_norm() {
  const Tensors batches{numbers({1, 1, 1, 3}), numbers({3, 1, 1, 1}), numbers({1, 2, 1, 3}), numbers({2, 3, 2, 2}),
                        numbers({1, 1, 1, 3}) / 1000};
  part("channel_mean", [&] {
    for (const Tensor& x : batches) {
      trying("channel_mean(x)", {{"x", x}});
      expect_close("mean", pond::channel_mean(to_pond(x)), x.mean({0, 2, 3}, true)[0],
                   "Each channel has N * H * W values.");
    }
  });
  part("BatchNorm2d's first values", [] {
    trying("BatchNorm2d(2)");
    const pond::BatchNorm2d norm(2);
    for (const pond::Tensor& each : norm.parameters())
      expect(each != nullptr && each->requires_grad, "The weight and the bias must be made by `parameter`.");
    const Tensor ones = tarn::ones({2, 1, 1});
    expect_close("weight", norm.weight->value, ones, "At first the layer only normalises.");
    expect_close("bias", norm.bias->value, ones * 0, "At first the layer only normalises.");
    expect_close("running mean", norm.running_mean, ones * 0, "It starts at 0.");
    expect_close("running variance", norm.running_variance, ones, "It starts at 1.");
  });
  for (const bool training : {true, false}) {
    part(training ? "BatchNorm2d in training" : "BatchNorm2d in prediction", [&] {
      for (const Tensor& batch : batches) {
        const tarn::Shape shape = batch.shape(), each{shape[1], 1, 1};
        pond::BatchNorm2d norm(shape[1]);
        Tensor mean, variance;
        const auto yours = [&](const std::vector<pond::Tensor>& x) {
          std::tie(norm.weight, norm.bias) = std::pair(x[1], x[2]);
          norm.running_mean = to_pond(tarn::ones(each));
          norm.running_variance = to_pond(4 * tarn::ones(each));
          return norm.forward(x[0], training);
        };
        const auto right = [&](const Tensors& x) {
          mean = tarn::ones({shape[1]});
          variance = 4 * mean;
          return tarn::batch_norm(x[0], mean, variance, x[1].flatten(), x[2].flatten(), {.training = training});
        };
        expect_op(
            text("forward(x, ", training ? "true" : "false", ") with a running mean of 1 and a running variance of 4"),
            {{"x", batch}, {"weight", numbers(each, 2)}, {"bias", numbers(each, 5)}}, yours, right,
            training ? "Use the batch's mean, and its variance as the plain mean of the squared differences. Add 1e-5 "
                       "inside the square root."
                     : "Use the running mean and variance.",
            training ? "The mean and the variance depend on x too, which gives the two further terms of chapter 6."
                     : "Here the mean and the variance are constants.");
        const std::string hint = training ? "Keep 0.9 of the old value, and add 0.1 of the batch's. Multiply the "
                                            "variance by M / (M - 1) for this, in floats."
                                          : "Only training changes it.";
        expect_close("running mean", norm.running_mean, mean.reshape(each), hint);
        expect_close("running variance", norm.running_variance, variance.reshape(each), hint);
      }
    });
  }
}

}  // namespace checks
