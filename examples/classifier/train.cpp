#include "train.hpp"

#include <tarn/core/file.hpp>
#include <tarn/tarn.hpp>

#include <cmath>
#include <iostream>

#include "progress.hpp"

namespace classifier {
namespace {

namespace data = tarn::data;
namespace nn = tarn::nn;
using tarn::Tensor;

double accuracy(nn::Layer& model, data::Loader& loader) {
  const tarn::NoGrad no_grad;
  model.eval();
  Index right = 0;
  Index seen = 0;
  for (const auto& [inputs, labels] : loader) {
    right += (model(inputs).argmax(1) == labels).sum().item<Index>();
    seen += labels.numel();
  }
  return static_cast<double>(right) / static_cast<double>(seen);
}

void fit(nn::Layer& model, data::Loader& loader, const TrainOptions& options) {
  tarn::optim::AdamW optimizer(model.parameters(), {.weight_decay = options.weight_decay});
  tarn::optim::OneCycleLR schedule(optimizer, options.lr, options.epochs * loader.size(), {.pct_start = 0.2});
  Progress progress(options.epochs, loader.size(), 0);
  for (Index epoch = 1; epoch <= options.epochs; ++epoch) {
    double total = 0;
    for (const auto& [inputs, labels] : loader) {
      optimizer.zero_grad();
      const Tensor loss = tarn::cross_entropy(model(inputs), labels, {.label_smoothing = options.label_smoothing});
      tarn::check(std::isfinite(loss.item<double>()), "the loss became ", loss.item<double>(), "; try a lower --lr");
      loss.backward();
      optimizer.step();
      schedule.step();
      total += loss.item<double>();
      progress.advance(labels.numel(), loss.item<double>());
    }
    progress.clear();
    std::cout << "epoch " << epoch << " done: mean loss " << fixed(total / static_cast<double>(loader.size()), 4)
              << std::endl;
  }
}

}  // namespace

void train(const TrainOptions& options) {
  tarn::manual_seed(options.seed);
  const auto model = nn::from_json(tarn::core::read_file(options.model), options.model);
  const data::TensorDataset examples = data::load_mnist(options.data, data::Split::train);
  const auto normalization = data::Normalization::of(examples);
  data::Loader loader(
      examples,
      {.batch_size = options.batch_size, .shuffle = true, .seed = options.seed, .normalization = normalization});
  data::Loader test(data::load_mnist(options.data, data::Split::test), {.normalization = normalization});
  std::error_code error;
  std::filesystem::create_directories(options.out, error);
  tarn::check(!error, options.out, ": cannot make the folder: ", error.message());

  std::cout << nn::summary(*model, examples.get(0).input.shape().with(0, options.batch_size)) << '\n'
            << examples.size() << " training images, " << tarn::simd_level() << " kernels, " << tarn::num_threads()
            << " threads" << std::endl;
  {
    std::optional<tarn::Profile> profile;
    if (options.profile) profile.emplace();
    fit(*model, loader, options);
    if (profile) std::cout << *profile;
  }
  const auto path = std::filesystem::path(options.out) / "last.safetensors";
  tarn::save_safetensors(path, model->state_dict());
  std::cout << "saved " << path.string() << "\ntest accuracy " << fixed(100 * accuracy(*model, test), 2) << "%\n";
}

}  // namespace classifier
