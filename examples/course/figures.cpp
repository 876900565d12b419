// Draws the course's figures, with numbers that tarn computes. Usage: course_figures FOLDER
#include <iostream>

#include "../svg.hpp"
#include "figures_of_runs.hpp"

namespace {

namespace nn = tarn::nn;
using svg::colours;
using svg::Picture;
using tarn::Index;
using tarn::Tensor;
using tarn::text;

constexpr double cell = Picture::cell;

double cells(Index count) { return cell * static_cast<double>(count); }

Picture strides() {
  Picture p(780, 300);
  const Tensor memory = tarn::arange(12);
  const Tensor x = memory.reshape({3, 4});
  p.grid(20, 36, "memory", memory, memory == 6);
  const std::vector<std::pair<const char*, Tensor>> views{{"x", x},
                                                          {"x.transpose(0, 1)", x.transpose(0, 1)},
                                                          {"x.slice(1, 0, 4, 2)", x.slice(1, 0, 4, 2)},
                                                          {"x[1].expand({3, 4})", x[1].expand({3, 4})}};
  double left = 20;
  for (const auto& [name, view] : views) {
    p.grid(left, 120, name, view, view == 6);
    p.label(left, 280, text("strides ", view.strides()));
    left += 195;
  }
  return p;
}

Picture layouts() {
  Picture p(700, 250);
  const Tensor image = (10 * tarn::arange(1, 4).reshape({3, 1, 1}) + tarn::arange(4).reshape({2, 2})).unsqueeze(0);
  const auto first_pixel = [](const Tensor& values) { return (values == 10) | (values == 20) | (values == 30); };
  for (Index c = 0; c < 3; ++c)
    p.grid(20 + cells(3 * c), 36, text("channel ", c), image[0][c], first_pixel(image[0][c]));
  p.label(330, 75, "The three values of the first pixel are tinted.");
  const Tensor last = image.permute({0, 2, 3, 1}).flatten();
  p.grid(20, 140, text("planar memory, strides ", image.strides()), image.flatten(), first_pixel(image.flatten()));
  p.grid(20, 206, text("channels-last memory, strides ", image.channels_last().strides()), last, first_pixel(last));
  return p;
}

Picture chain_rule() {
  const Tensor w = tarn::tensor(2.0).requires_grad_();
  const Tensor product = w * 3;
  const Tensor y = product + 1;
  const Tensor error = y - 5;
  const Tensor loss = error * error;
  const std::vector<std::pair<const char*, Tensor>> values{
      {"w", w}, {"p = w * 3", product}, {"y = p + 1", y}, {"e = y - 5", error}, {"loss = e * e", loss}};
  const std::vector<Tensor> slopes = tarn::grad(loss, {w, product, y, error, loss});
  Picture p(820, 190);
  p.label(20, 24, "forward: values", "start", colours[0]);
  p.label(800, 176, "backward: the slope of the loss, which each op multiplies by its own slope", "end", colours[1]);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double left = 20 + 170 * static_cast<double>(i);
    p.box(left, 66, 100, 48, "#f4f4f4");
    p.label(left + 50, 95, values[i].first, "middle");
    p.label(left + 50, 56, text(values[i].second.item<double>()), "middle", colours[0]);
    p.label(left + 50, 134, text(slopes[i].item<double>()), "middle", colours[1]);
    if (i == 0) continue;
    p.arrow(left - 66, 78, left - 4, 78, colours[0]);
    p.arrow(left - 4, 102, left - 66, 102, colours[1]);
    p.label(left - 35, 122, text("times ", (slopes[i - 1] / slopes[i]).item<double>()), "middle", colours[1]);
  }
  return p;
}

// Gradient descent in a long, narrow valley.
Picture valley() {
  Picture p(700, 330);
  const auto place = [](double a, double b) { return std::pair(520 + 48 * a, 150 - 48 * b); };
  for (const double radius : {1.5, 3.0, 6.0, 9.0}) {
    std::vector<std::pair<double, double>> ring;
    for (int degrees = 0; degrees <= 360; degrees += 5)
      ring.push_back(place(radius * std::cos(degrees * 0.0174533), radius * std::sin(degrees * 0.0174533) / 5));
    p.curve(ring, "#ccc", 1);
  }
  for (const std::size_t way : {0U, 1U}) {
    const Tensor w = tarn::tensor({-10.0, 2.0}).requires_grad_();
    tarn::optim::SGD optimizer({w}, {.lr = 0.035, .momentum = way == 0 ? 0 : 0.6});
    std::vector<std::pair<double, double>> path;
    for (int step = 0; step <= 15; ++step) {
      const auto [x, y] = path.emplace_back(place(w.at<double>({0}), w.at<double>({1})));
      p.box(x - 2, y - 2, 4, 4, colours[way], "none");
      optimizer.zero_grad();
      (w[0] * w[0] + 25 * w[1] * w[1]).backward();
      optimizer.step();
    }
    p.curve(path, colours[way]);
    p.label(20, 296 + 18 * static_cast<double>(way),
            way == 0 ? "15 steps of plain descent" : "15 steps at the same rate with momentum 0.6", "start",
            colours[way]);
  }
  p.label(48, 44, "start");
  p.label(528, 172, "minimum");
  p.label(680, 314, "grey: lines of equal loss, a * a + 25 * b * b", "end", "#777");
  return p;
}

Picture convolution() {
  const Tensor x = tarn::tensor({1, 2, 0, 1, 0, 3, 1, 2, 2, 1, 0, 0, 1, 0, 2, 1})
                       .reshape({1, 1, 4, 4})
                       .to(tarn::float64)
                       .requires_grad_();
  const Tensor w = tarn::tensor({1.0, 2.0, -1.0, 3.0}).reshape({1, 1, 2, 2}).requires_grad_();
  const Tensor y = tarn::conv2d(x, w);
  const Tensor one = (tarn::arange(9) == 1).reshape(y.shape());
  y.backward(one.to(tarn::float64));
  Picture p(720, 390);
  p.grid(20, 36, "input x", x, x.grad());
  p.grid(250, 36, "weight w", w, w);
  p.grid(420, 36, "output y", y, one);
  p.arrow(330, 70, 408, 70);
  p.label(250, 166, "The tinted output is 2*1 + 0*2 + 3*(-1) + 1*3.");
  p.grid(20, 236, "gradient of x: a copy of w", x.grad(), x.grad());
  p.grid(250, 236, "of w: the window of x", w.grad(), w);
  p.grid(420, 236, "given a gradient of y that is 1 at one place", one, one);
  p.arrow(408, 270, 330, 270, colours[1]);
  return p;
}

// A signal, a bar under it for each window, the outputs beside the bars, and the gradient of the outputs' sum.
void pooling_panel(Picture& p, double left, double top, const std::string& title, const Tensor& signal,
                   const nn::Layer& pool, const std::vector<std::pair<Index, Index>>& windows) {
  const Tensor x = signal.detach().requires_grad_();
  const Tensor y = pool(x).flatten();
  y.sum().backward();
  p.grid(left, top, title, x);
  for (std::size_t o = 0; o < windows.size(); ++o) {
    const double level = top + cell + 8 + 15 * static_cast<double>(o);
    const auto [first, end] = windows[o];
    p.box(left + cells(first) + 2, level, cells(end - first) - 4, 8, colours[o], "none");
    p.label(left + cells(end) + 4, level + 9, text(svg::rounded(y.at<double>({static_cast<Index>(o)}))), "start",
            colours[o]);
  }
  p.grid(left, top + cell + 32 + 15 * static_cast<double>(windows.size()), "gradient", x.grad(), x.grad());
}

// A rising signal has each window's maximum at its end, and a falling one at its start.
std::vector<std::pair<Index, Index>> windows_of(const nn::Layer& max_pool, Index length) {
  const Tensor rising = tarn::arange(length, tarn::float64).unsqueeze(0);
  const Tensor firsts = -max_pool(-rising).flatten();
  const Tensor lasts = max_pool(rising).flatten();
  std::vector<std::pair<Index, Index>> windows;
  for (Index o = 0; o < firsts.numel(); ++o) windows.emplace_back(firsts.at<Index>({o}), lasts.at<Index>({o}) + 1);
  return windows;
}

Tensor signal(Index length) {
  return tarn::tensor({{1.0, 2.0, 6.0, 3.0, 4.0, 0.0, 3.0, 5.0, 2.0}}).slice(1, 0, length);
}

Picture sliding() {
  Picture p(900, 200);
  const nn::MaxPool1d max(3, 2);
  pooling_panel(p, 20, 36, "MaxPool1d(3, 2)", signal(7), max, windows_of(max, 7));
  pooling_panel(p, 310, 36, "AvgPool1d(3, 2)", signal(7), nn::AvgPool1d(3, 2), windows_of(max, 7));
  pooling_panel(p, 600, 36, "LPPool1d(2, 3, 2), where p is 2", signal(7), nn::LPPool1d(2, 3, 2), windows_of(max, 7));
  return p;
}

Picture adaptive() {
  Picture p(1010, 230);
  const nn::AdaptiveMaxPool1d three(3);
  pooling_panel(p, 20, 36, "average, 6 to 3", signal(6), nn::AdaptiveAvgPool1d(3), windows_of(three, 6));
  pooling_panel(p, 270, 36, "average, 7 to 3", signal(7), nn::AdaptiveAvgPool1d(3), windows_of(three, 7));
  pooling_panel(p, 560, 36, "max, 7 to 3", signal(7), three, windows_of(three, 7));
  pooling_panel(p, 850, 36, "average, 3 to 5", signal(3), nn::AdaptiveAvgPool1d(5),
                windows_of(nn::AdaptiveMaxPool1d(5), 3));
  return p;
}

Picture fractional() {
  Picture p(1080, 245);
  double left = 20;
  for (const double u : {0.1, 0.5, 0.9}) {
    // There is no layer for signals, so this one pools an image of one row.
    const nn::FractionalMaxPool2d rows({1, 2}, {.output_size = {1, 6}, .random_samples = tarn::full({1, 1, 2}, u)});
    const nn::Lambda pool([&](const Tensor& x) { return rows(x.unsqueeze(0)); });
    pooling_panel(p, left, 36, text("9 to 6, with the random number ", u), signal(9), pool, windows_of(pool, 9));
    left += 355;
  }
  return p;
}

Picture unpooling() {
  const Tensor x = tarn::tensor({1, 5, 2, 0, 3, 4, 8, 1, 0, 2, 3, 3, 7, 1, 6, 9}).reshape({1, 4, 4}).to(tarn::float64);
  const auto [values, indices] = tarn::max_pool2d_with_indices(x, 2);
  const Tensor y = tarn::max_unpool2d(values.requires_grad_(), indices, 2);
  const Tensor grad = (tarn::arange(16, tarn::float64) + 10).reshape(y.shape());
  y.backward(grad);
  Picture p(900, 210);
  p.grid(20, 36, "input", x, y);
  p.arrow(162, 104, 208, 104);
  p.grid(216, 36, "maxima", values);
  p.grid(216, 132, "indices", indices);
  p.arrow(292, 104, 338, 104);
  p.grid(346, 36, "unpooled", y, y);
  p.grid(570, 36, "a gradient of that", grad, y);
  p.arrow(712, 70, 758, 70, colours[1]);
  p.grid(766, 36, "of the maxima", values.grad());
  return p;
}

Picture examples() {
  Picture p(760, 124);
  const auto [images, labels] = shapes(8);
  constexpr std::array names{"square", "diamond", "plus", "cross"};
  for (Index i = 0; i < 8; ++i) {
    const double left = 16 + 92 * static_cast<double>(i);
    p.label(left + 42, 20, names.at(labels.at<std::size_t>({i})), "middle");
    p.image(left, 28, 84, (images[i][0] + 0.5) / 2);
  }
  return p;
}

Picture soft_maximum() {
  const Tensor x = tarn::tensor({1.0, 2.0, 4.0, 3.0}).requires_grad_();
  Picture p(860, 200);
  p.grid(20, 36, "a window", x.reshape({2, 2}));
  double left = 160;
  for (const double sharpness : {0.01, 0.5, 2.0, 20.0}) {
    const Tensor y = ((sharpness * x).logsumexp() - std::log(4)) / sharpness;
    p.label(left, 28, text("r = ", sharpness));
    p.label(left, 60, text("output ", svg::rounded(y.item<double>())));
    p.grid(left, 110, "gradient", tarn::grad(y, {x})[0].reshape({2, 2}));
    left += 175;
  }
  return p;
}

Picture vectors() {
  const Tensor taps = tarn::tensor(
      {{3, 1, 4, 1, 5, 9, 2, 6}, {5, 3, 5, 8, 9, 7, 9, 3}, {2, 3, 8, 4, 6, 2, 6, 4}, {3, 3, 8, 3, 2, 7, 9, 5}});
  Picture p(760, 230);
  p.label(110, 24, "one load: 8 channels of a pixel");
  p.label(470, 24, "the maxima so far, after one max");
  for (Index tap = 0; tap < 4; ++tap) {
    const double top = 40 + 46 * static_cast<double>(tap);
    const Tensor best = taps.slice(0, 0, tap + 1).amax(0);
    p.label(100, top + 22, text("pixel (", tap / 2, ", ", tap % 2, ')'), "end");
    p.grid(110, top, "", taps[tap]);
    p.arrow(392, top + 17, 460, top + 17);
    p.grid(470, top, "", best, tap == 3 ? best : Tensor());
  }
  return p;
}

}  // namespace

int main(int argc, char** argv) try {
  tarn::check(argc == 2, "usage: course_figures FOLDER");
  const std::map<std::string, Picture (*)()> figures{{"strides", strides},
                                                     {"layouts", layouts},
                                                     {"chain_rule", chain_rule},
                                                     {"valley", valley},
                                                     {"convolution", convolution},
                                                     {"sliding", sliding},
                                                     {"adaptive", adaptive},
                                                     {"fractional", fractional},
                                                     {"unpooling", unpooling},
                                                     {"shapes", examples},
                                                     {"rates", runs::rates},
                                                     {"soft_maximum", soft_maximum},
                                                     {"vectors", vectors},
                                                     {"receptive_fields", runs::receptive_fields},
                                                     {"initialization", runs::initialization},
                                                     {"normalization", runs::normalization},
                                                     {"residual", runs::residual},
                                                     {"dropout", runs::dropout},
                                                     {"attention", runs::attention}};
  for (const auto& [name, draw] : figures) {
    tarn::manual_seed(0);
    draw().save(std::filesystem::path(tarn::utf8_arguments(argc, argv)[1]) / (name + ".svg"));
  }
} catch (const tarn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
