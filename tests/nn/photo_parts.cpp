// Muon, the whitening layer and identity initialisation.
#include "support.hpp"

namespace {

// Halfway, the optimiser is replaced by one that resumes.
Tensor after_four_muon_steps(const Shape& shape, const optim::MuonOptions& options) {
  const Tensor w = from_vector(std::vector{0.5, -1.0, 0.25, 2.0, 0.75, -0.5}, shape).requires_grad_();
  TensorMap state;
  for (const bool resumes : {false, true}) {
    optim::Muon optimizer({w}, options);
    if (resumes) optimizer.load_state_dict(state);
    for (int step = 0; step < 2; ++step) {
      optimizer.zero_grad();
      (pow(w, 4) / 4).sum().backward();
      optimizer.step();
    }
    state = optimizer.state_dict();
  }
  return w.detach().flatten();
}

// Neighbouring pixels and the colours are alike, as in photos.
Tensor smooth_pictures(Index count) {
  const Tensor noise = randn({count, 3, 12, 12}) + 2 * randn({count, 1, 12, 12});
  return avg_pool2d(noise, 2, {.stride = 1});
}

}  // namespace

// The figures are PyTorch's, with its iteration kept in float64.
TEST_CASE("Muon makes PyTorch's steps, for wide and tall matrices and for convolutions") {
  const auto values = [](const std::vector<double>& list) { return from_vector(list, {6}); };
  const Tensor usual = values({0.4996311783, -0.9968433617, 0.2498542661, 1.9963839021, 0.7495293855, -0.4997555992});
  CHECK_CLOSE(after_four_muon_steps({2, 3}, {}), usual, 1e-9);
  CHECK_CLOSE(after_four_muon_steps({2, 1, 3, 1}, {}), usual, 1e-9);
  CHECK_CLOSE(after_four_muon_steps({3, 2}, {.lr = 0.1}),
              values({0.330546713, -0.9149098182, 0.2121835291, 1.5877629877, 0.309230671, -0.4746888216}), 1e-9);
  const optim::MuonOptions options{.lr = 0.1,
                                   .weight_decay = 0.5,
                                   .momentum = 0.8,
                                   .nesterov = false,
                                   .ns_steps = 3,
                                   .adjust_lr_fn = optim::AdjustLr::match_rms_adamw};
  CHECK_CLOSE(after_four_muon_steps({3, 2}, options),
              values({0.3607247636, -0.8027908729, 0.1953641002, 1.5373183358, 0.4646342656, -0.4058778637}), 1e-9);
  CHECK_ERROR(after_four_muon_steps({3, 2}, {.momentum = 1}), "Muon", "momentum", "1");
  CHECK_ERROR(after_four_muon_steps({3, 2}, {.lr = not_a_number}), "Muon", "lr");
}

TEST_CASE("Muon gives Adam's step to vectors, and to groups that it does not orthogonalise") {
  for (const auto& [shape, decay] : {std::pair(Shape{6}, 0.0), std::pair(Shape{2, 3}, 0.1)}) {
    const Tensor w = from_vector(std::vector{0.5, -1.0, 0.25, 2.0, 0.75, -0.5}, {6}).requires_grad_();
    optim::AdamW adam({w}, {.lr = 0.1, .betas = {0.95, 0.99}, .weight_decay = decay});
    for (int step = 0; step < 4; ++step) {
      adam.zero_grad();
      (pow(w, 4) / 4).sum().backward();
      adam.step();
    }
    CHECK_CLOSE(after_four_muon_steps(shape, {.lr = 0.1, .orthogonalize = shape.size() == 1}), w, 1e-12);
  }
}

TEST_CASE("Whiten2d gives uncorrelated channels of equal strength, and their negatives") {
  manual_seed(0);
  for (const Index stride : {1, 2}) {
    const Tensor pictures = 50 * smooth_pictures(40);
    const nn::Whiten2d whiten(3, 2, stride);
    const Tensor maps = whiten(pictures);
    REQUIRE(maps.shape() == Shape{40, 24, stride == 1 ? 11 : 6, stride == 1 ? 11 : 6});
    const Tensor rows = maps.transpose(0, 1).flatten(1);
    const Tensor first_half = rows.slice(0, 0, 12);
    CHECK_CLOSE(matmul(first_half, first_half.transpose(0, 1)) / rows.size(1), eye(12), 0.02, 1);
    CHECK_CLOSE(rows.slice(0, 12, 24), -first_half, 1e-6, 1);
    CHECK(whiten.parameters().empty());
  }
  CHECK(isfinite(nn::Whiten2d(3)(zeros({2, 3, 4, 4}))).all().item<bool>());
  CHECK_ERROR(nn::Whiten2d(3, 100), "Whiten2d", "256");
  CHECK_ERROR(nn::Whiten2d(3)(zeros({2, 1, 4, 4})), "Whiten2d", "(N, 3, H, W)");
}

TEST_CASE("Whiten2d is measured by its first training batch alone, also when compiled or loaded") {
  manual_seed(1);
  const Tensor first = smooth_pictures(8), second = randn({8, 3, 11, 11});
  const nn::Whiten2d by_hand(3);
  by_hand.measure(first);
  const auto model = nn::from_json(R"([{"type": "Whiten2d", "in_channels": 3}])");
  const nn::Compiled compiled = nn::compile(*model);
  model->eval();
  CHECK_CLOSE(compiled(second).select(1, 0), second.select(1, 0), 0);
  model->train();
  for (const Tensor& batch : {first, second, first}) CHECK_SUMS(compiled(batch), by_hand(batch), 1e-5);

  nn::Whiten2d loaded(3);
  loaded.load_state_dict(by_hand.state_dict());
  CHECK_CLOSE(loaded(second), by_hand(second), 0);
}

TEST_CASE("dirac_ makes a convolution pass its input on") {
  manual_seed(2);
  const Tensor x = randn({2, 4, 5, 5});
  const nn::Conv2d wider(4, 6, 3, {.padding = 1, .bias = false}),
      grouped(4, 4, 3, {.padding = 1, .groups = 2, .bias = false});
  nn::init::dirac_(wider.weight);
  nn::init::dirac_(grouped.weight, 2);
  CHECK_CLOSE(wider(x), cat({x, zeros({2, 2, 5, 5})}, 1), 1e-5, 1);
  CHECK_CLOSE(grouped(x), x, 1e-5, 1);
  CHECK_CLOSE(nn::init::dirac_(ones({1, 2, 4})), tensor({0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0}).reshape({1, 2, 4}),
              0);
  CHECK_ERROR(nn::init::dirac_(ones({3, 3})), "dirac_", "(3, 3)");
}
