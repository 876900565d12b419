#include "project.hpp"

#include <cmath>
#include <iomanip>

#include "../shapes.hpp"
#include "check.hpp"

TARN_EXERCISE(project) {
  const Tensor x = tarn::randn({2, 3, 4, 6});
  const MyPool pool;
  // A layer may start out as max or average pooling, and learn to be something else.
  for (const Tensor& parameter : pool.parameters()) parameter.detach() += 0.1 * tarn::rand_like(parameter) + 0.1;
  const Tensor y = pool(x);
  expect(y.shape() == tarn::Shape{2, 3, 2, 3}, tarn::text("it makes (2, 3, 2, 3) of (2, 3, 4, 6): ", y.shape()));
  if (failures > 0) return;
  expect(!tarn::allclose(y, tarn::max_pool2d(x, 2)) && !tarn::allclose(y, tarn::avg_pool2d(x, 2)),
         "it differs from max pooling and from average pooling");
  const tarn::GradcheckReport report = tarn::gradcheck(pool, x);
  expect(report.ok, tarn::text("its gradient is right; ", report));
  for (const double value : {0, 100}) {
    const Tensor flat = tarn::full({1, 3, 2, 2}, value, tarn::float32).requires_grad_();
    const auto is_finite = [](const Tensor& t) { return tarn::isfinite(t).all().item<bool>(); };
    expect(is_finite(pool(flat)), tarn::text("its value is finite on a window that is all ", value),
           "exp(100) overflows, which softmax avoids. Add a small number to a divisor that can be 0.");
    expect(is_finite(tarn::grad(pool(flat).sum(), {flat})[0]), "and so is its gradient",
           "The slope of a square root is infinite at 0. Add a small number inside it.");
  }
  expect(seeds >= 5, "it is judged on five seeds or more");
  if (failures > 0) return;

  const auto [images, labels] = shapes(2000, 0.5);
  const tarn::data::TensorDataset examples(images, labels);
  const auto accuracies = [&](const auto& make_pool) {
    const auto make_model = [&] {
      return nn::Sequential{nn::Conv2d(1, 8, 3),      nn::ReLU(),    make_pool(),      nn::Conv2d(8, 16, 3), nn::ReLU(),
                            nn::AdaptiveMaxPool2d(1), nn::Flatten(), nn::Linear(16, 4)};
    };
    const nn::Trials trials =
        nn::fit_trials(make_model, examples, {.epochs = 8, .validation = 0.4, .quiet = true}, {.seeds = seeds});
    return 100 * tarn::from_vector(trials.scores, {seeds});
  };
  const Tensor yours = accuracies([] { return MyPool(); });
  std::cout << std::fixed << std::setprecision(1) << "\nYour validation accuracy is " << yours.mean().item<double>()
            << "% +- " << yours.std().item<double>() << " over " << seeds << " seeds.\n";
  const auto judge = [&](const char* name, const Tensor& theirs) {
    const auto lead = (yours - theirs).mean().item<double>(),
               error = (yours - theirs).std().item<double>() / std::sqrt(seeds);
    std::cout << name << " pooling has " << theirs.mean().item<double>() << "%. Your lead is " << lead
              << " points, with a standard error of " << error
              << (std::abs(lead) > 3 * error ? ": hardly chance.\n" : ": too close to call.\n");
  };
  judge("Max", accuracies([] { return nn::MaxPool2d(2); }));
  judge("Average", accuracies([] { return nn::AvgPool2d(2); }));
}
