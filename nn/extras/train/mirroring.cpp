#include "mirroring.hpp"

#include <tarn/framework.hpp>

#include "../terminal/terminal.hpp"
#include "measures.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

// A third of the sample is held out. With fewer than 50 there, chance could hide a difference.
constexpr Index least_sample = 150;

// Pictures that keep their proportions differ in size.
data::Example at_one_size(const std::vector<data::Example>& examples, const Shape& size) {
  std::vector<Tensor> pictures;
  for (const data::Example& example : examples) {
    const Tensor picture = example.input.unsqueeze(0);
    pictures.push_back(example.input.shape().without(0) == size ? picture : interpolate(picture, {.size = size}));
  }
  return {cat(pictures), {}};
}

// Pictures (N, C, H, W) of up to 32x32 pixels, each with mean 0 and deviation 1.
Tensor thumbnails(const data::Subset& sample, std::ostream* progress) {
  terminal::Tally tally(progress, "trying flips", sample.size(), false);
  const Shape size = sample.get(0).input.shape().without(0);
  const auto collate = [&](const std::vector<data::Example>& examples) { return at_one_size(examples, size); };
  std::vector<Tensor> batches;
  for (const data::Example& batch : data::Loader(sample, {.seed = 0, .collate = collate})) {
    const Tensor x = batch.input.to(float32).detach();
    batches.push_back(
        group_norm(adaptive_avg_pool2d(x, {std::min<Index>(x.size(2), 32), std::min<Index>(x.size(3), 32)}), 1));
    tally.advance(x.size(0));
  }
  return cat(batches);
}

// It has an output for each class, since an arrow that points left is real in one class and mirrored in another.
nn::Sequential make_probe(Index channels, Index classes) {
  nn::Sequential probe;
  for (const Index width : {16, 32, 64}) {
    probe.push_back(nn::Conv2d(std::exchange(channels, width), width, 3, {.padding = 1}));
    probe.push_back(nn::MaxPool2d(2));
    probe.push_back(nn::BatchNorm2d(width));
    probe.push_back(nn::ReLU());
  }
  probe.push_back(nn::AdaptiveMaxPool2d(2));
  probe.push_back(nn::Flatten());
  probe.push_back(nn::Linear(4 * channels, classes));
  return probe;
}

// Positive for each picture that the probe finds more real than its mirror image.
Tensor preferences(const nn::Layer& probe, const Tensor& pictures, const Tensor& labels) {
  const Tensor scores = probe(cat({pictures, flip(pictures, {3})})).unflatten(0, {2, -1});
  return gather(scores[0] - scores[1], 1, labels.unsqueeze(1)).squeeze(1);
}

void train_probe(nn::Layer& probe, const Tensor& pictures, const Tensor& labels) {
  const Index steps = std::clamp<Index>(pictures.size(0) / 4, 100, 400);
  optim::Adam optimizer(probe.parameters(), {.lr = 0.005});
  const nn::Compiled compiled = nn::compile(probe);
  for (Index step = 0; step < steps; ++step) {
    const Tensor batch = randint(0, pictures.size(0), {16});
    optimizer.zero_grad();
    softplus(-preferences(compiled, index_select(pictures, 0, batch), index_select(labels, 0, batch)))
        .mean()
        .backward();
    optimizer.step();
  }
  probe.eval();
}

// How many pictures of some the probe told from their mirror images. A symmetric one counts a half.
struct Told {
  double share() const { return right / all; }
  double standard_error() const { return 0.5 / std::sqrt(all); }

  double right = 0, all = 0;
};

}  // namespace

Mirroring try_mirroring(const data::Dataset& pictures, const Tensor& labels, const std::vector<std::string>& classes,
                        std::ostream* progress) {
  if (pictures.size() < least_sample) return {false, "there are too few pictures to show that it keeps their classes"};
  const RandomScope own({});
  const Index count = std::min(pictures.size(), std::clamp<Index>(120 * std::ssize(classes), 3000, 12'000));
  const Tensor positions = randperm(pictures.size()).slice(0, 0, count);
  const Tensor x = thumbnails(data::Subset(borrowed(&pictures), positions.to_vector<Index>()), progress);
  const Tensor y = clamp(index_select(labels, 0, positions), 0, std::ssize(classes) - 1);
  const Index held = count / 3;
  nn::Sequential probe = make_probe(x.size(1), std::ssize(classes));
  train_probe(probe, x.slice(0, held, count), y.slice(0, held, count));

  const NoGrad no_grad;
  Told in_all;
  std::map<Index, Told> by_class;
  for (Index i = 0; i < held; ++i) {
    const auto preference = preferences(probe, x.slice(0, i, i + 1), y.slice(0, i, i + 1)).item<double>();
    for (Told* told : {&in_all, &by_class[y.at<Index>({i})]}) {
      told->right += preference > 0 ? 1 : preference == 0 ? 0.5 : 0;
      told->all += 1;
    }
  }
  const auto words = [](const Told& told, const std::string& which) {
    return text("a small network tells ", fixed(100 * told.share(), 0), "% of held-out pictures", which,
                " from their mirror images, where chance is 50%");
  };
  // Photos lean a little to one side. The whole must be surely near chance, and no class surely far from it.
  if (in_all.share() + 2 * in_all.standard_error() > 0.67) return {false, words(in_all, "")};
  for (const auto& [label, told] : by_class) {
    if (told.share() - 3 * told.standard_error() > 0.6)
      return {false, words(told, " of '" + classes.data()[label] + "'")};
  }
  return {true, words(in_all, "")};
}

}  // namespace tarn::training
