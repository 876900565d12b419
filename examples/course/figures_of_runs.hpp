// The figures that show a network at work.
#pragma once

#include "../svg.hpp"
#include "shapes.hpp"

namespace runs {

namespace nn = tarn::nn;
using svg::Picture;
using tarn::Index;
using tarn::Tensor;
using tarn::text;
using Points = std::vector<std::pair<double, double>>;

// Curves over the same axes, with a legend beside them.
class Chart : public Picture {
 public:
  Chart(const std::string& title, const std::string& unit, double end, double low, double high)
      : Picture(800, 330), end_(end), low_(low), high_(high) {
    curve({place(0, high), place(0, low), place(end, low)});
    for (int tick = 0; tick <= 4; ++tick) {
      const double x = end * tick / 4, y = low + (high - low) * tick / 4;
      label(52, place(0, y).second + 4, text(svg::rounded(y)), "end");
      label(place(x, low).first, 298, text(x), "middle");
    }
    label(310, 320, unit, "middle");
    label(20, 16, title);
  }

  void add(const std::string& name, Points points) {
    for (auto& point : points) point = place(point.first, point.second);
    const double height = 50 + 22 * static_cast<double>(count_);
    const char* colour = svg::colours.at(count_++);
    curve(points, colour);
    curve({{575, height}, {595, height}}, colour, 3);
    label(602, height + 4, name);
  }

 private:
  std::pair<double, double> place(double x, double y) const {
    return {60 + 500 * x / end_, 280 - 250 * (std::clamp(y, low_, high_) - low_) / (high_ - low_)};
  }

  double end_, low_, high_;
  std::size_t count_ = 0;
};

inline double train_step(const nn::Layer& model, tarn::optim::Optimizer& optimizer, const tarn::data::Example& batch) {
  optimizer.zero_grad();
  const Tensor loss = tarn::cross_entropy(model(batch.input), batch.target);
  loss.backward();
  optimizer.step();
  return loss.item<double>();
}

inline Chart loss_chart() { return {"training loss, as a mean of ten steps", "step", 200, 0, 1.6}; }

// On new pictures in each step.
inline Points losses(const nn::Layer& model, tarn::optim::Optimizer&& optimizer) {
  Points points;
  double sum = 0;
  for (int step = 1; step <= 200; ++step) {
    sum += train_step(model, optimizer, shapes(32));
    if (step % 10 == 0) points.emplace_back(step, std::exchange(sum, 0) / 10);
  }
  return points;
}

inline nn::Sequential head(Index channels) {
  return nn::Sequential{nn::AdaptiveMaxPool2d(1), nn::Flatten(), nn::Linear(channels, 4)};
}

inline Picture rates() {
  Chart chart = loss_chart();
  for (const double rate : {0.0001, 0.01, 1.0}) {
    tarn::manual_seed(0);
    const nn::Sequential model(nn::Conv2d(1, 16, 3), nn::ReLU(), nn::Conv2d(16, 16, 3), nn::ReLU(), head(16));
    chart.add(text("rate ", rate), losses(model, tarn::optim::Adam(model.parameters(), {.lr = rate})));
  }
  return chart;
}

// How strongly one output in the middle depends on each pixel.
inline Picture receptive_fields() {
  Picture p(760, 210);
  double left = 16;
  for (const std::string layers : {"c", "cc", "cccc", "cpcpc"}) {
    nn::Sequential model;
    Index channels = 1;
    for (const char layer : layers) {
      if (layer == 'p') model.push_back(nn::MaxPool2d(2));
      if (layer == 'c') model.push_back(nn::Conv2d(std::exchange(channels, 8), 8, 3, {.padding = 1}));
    }
    const Tensor x = tarn::randn({200, 1, 24, 24}).requires_grad_(), y = model(x);
    const Tensor middle = y.select(3, y.size(3) / 2).select(2, y.size(2) / 2);
    const Tensor strength = tarn::abs(tarn::grad((middle * tarn::randn_like(middle)).sum(), {x})[0]).mean({0, 1});
    const auto side = (strength.sum(0) > 0).sum().item<Index>();
    p.label(left + 80, 20,
            layers == "cpcpc" ? "3, with 2 poolings"
                              : text(layers.size(), layers == "c" ? " convolution" : " convolutions"),
            "middle");
    p.image(left, 28, 160, tarn::sqrt(strength / strength.max()));
    p.label(left + 80, 204, text(side, " x ", side, " pixels"), "middle");
    left += 188;
  }
  return p;
}

inline Picture initialization() {
  Chart chart("size of the values (root mean square), as a power of ten", "layer", 20, -4, 4);
  for (const double gain : {4, 2, 1}) {
    Tensor x = tarn::randn({256, 256});
    Points points{{0, 0}};
    for (int layer = 1; layer <= 20; ++layer) {
      x = tarn::relu(tarn::matmul(x, tarn::randn({256, 256}) * std::sqrt(gain / 256)));
      points.emplace_back(layer, std::log10((x * x).mean().item<double>()) / 2);
    }
    chart.add(text("variance ", gain, " / n"), points);
  }
  return chart;
}

inline nn::Sequential stage(bool has_norm) {
  nn::Sequential layers(nn::Conv2d(8, 8, 3, {.padding = 1}));
  if (has_norm) layers.push_back(nn::BatchNorm2d(8));
  layers.push_back(nn::ReLU());
  return layers;
}

inline Points losses_at_depth(int pairs, bool has_norms, bool has_shortcuts) {
  tarn::manual_seed(0);
  nn::Sequential model(nn::Conv2d(1, 8, 3, {.padding = 1}), nn::MaxPool2d(2));
  for (int i = 0; i < pairs; ++i) {
    const nn::Sequential pair(stage(has_norms), stage(has_norms));
    has_shortcuts ? model.push_back(nn::Residual(pair)) : model.push_back(pair);
  }
  model.push_back(nn::Sequential{nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(8, 4)});
  return losses(model, tarn::optim::SGD(model.parameters(), {.lr = 0.03, .momentum = 0.9}));
}

inline Picture normalization() {
  Chart chart = loss_chart();
  chart.add("5 layers", losses_at_depth(2, false, false));
  chart.add("5 layers with batch norm", losses_at_depth(2, true, false));
  return chart;
}

inline Picture residual() {
  Chart chart = loss_chart();
  chart.add("25 layers", losses_at_depth(12, true, false));
  chart.add("25 layers with shortcuts", losses_at_depth(12, true, true));
  return chart;
}

inline Picture dropout() {
  Chart chart("loss, when there are only 200 pictures to learn from", "step", 200, 0, 2);
  const tarn::data::Example few = shapes(200), unseen = shapes(500);
  for (const double p : {0.0, 0.7}) {
    tarn::manual_seed(0);
    nn::Sequential model(nn::Conv2d(1, 16, 3), nn::ReLU(), nn::MaxPool2d(2), nn::Conv2d(16, 16, 3), nn::ReLU(),
                         nn::Flatten(), nn::Dropout(p), nn::Linear(16 * 5 * 5, 4));
    tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.005});
    Points on_few, on_unseen;
    for (int step = 0; step <= 200; ++step) {
      if (step % 10 == 0) {
        model.eval();
        on_few.emplace_back(step, tarn::cross_entropy(model(few.input), few.target).item<double>());
        on_unseen.emplace_back(step, tarn::cross_entropy(model(unseen.input), unseen.target).item<double>());
        model.train();
      }
      train_step(model, optimizer, few);
    }
    chart.add(p > 0 ? "training, with dropout" : "training", on_few);
    chart.add(p > 0 ? "validation, with dropout" : "validation", on_unseen);
  }
  return chart;
}

// One layer of attention learns to reverse eight digits.
inline Picture attention() {
  constexpr Index length = 8, width = 32;
  const Tensor digits = tarn::randn({10, width}).requires_grad_(),
               places = tarn::randn({length, width}).requires_grad_();
  const nn::Sequential layers(nn::Linear(width, width), nn::Linear(width, width), nn::Linear(width, 10));
  std::vector<Tensor> parameters = layers.parameters();
  parameters.insert(parameters.end(), {digits, places});
  tarn::optim::Adam optimizer(parameters, {.lr = 0.005});
  Picture p(760, 240);
  double left = 16;
  for (int step = 0; step <= 150; ++step) {
    const Tensor sequences = tarn::randint(0, 10, {64, length});
    const Tensor x = tarn::index_select(digits, 0, sequences.flatten()).reshape({64, length, width}) + places;
    const Tensor weights =
        tarn::softmax(tarn::matmul(layers[0](x), layers[1](x).transpose(1, 2)) / std::sqrt(width), -1);
    if (step == 0 || step == 15 || step == 30 || step == 150) {
      p.label(left + 80, 20, text("after ", step, " steps"), "middle");
      p.image(left, 28, 160, tarn::sqrt(weights[0].detach()));
      left += 188;
    }
    optimizer.zero_grad();
    tarn::cross_entropy(tarn::matmul(weights, layers[2](x)).flatten(0, 1), tarn::flip(sequences, {1}).flatten())
        .backward();
    optimizer.step();
  }
  p.label(16, 216, "Each row is an output, and each column an input. The brighter a cell, the more attention.");
  return p;
}

}  // namespace runs
