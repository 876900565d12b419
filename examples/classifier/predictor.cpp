#include "predictor.hpp"

namespace classifier {
namespace {

// No more than training took at once. If that is not known, no more than two million input values.
Index safe_batch_size(const nn::Checkpoint& checkpoint) {
  const Index by_size = (Index{1} << 21) / std::max<Index>(checkpoint.input_shape.numel(), 1);
  return std::clamp<Index>(checkpoint.batch_size > 0 ? checkpoint.batch_size : by_size, 1, 64);
}

// The square of a larger number is beyond float32.
constexpr double largest_input = 1e19;

void check_examples(const Tensor& inputs, const Tensor& probabilities, const std::string* names,
                    const std::string& source) {
  const Tensor sizes = tarn::abs(inputs).reshape({inputs.size(0), -1}).amax(1);
  const Tensor sound = (sizes < largest_input) * (probabilities.sum(1) > 0);
  const auto worst = (sound == false).argmax().item<Index>();
  if (sound.at<bool>({worst})) return;
  const auto size = sizes.at<double>({worst});
  check(size < 1e6, source, names[worst], " holds a value that is too large for the model, ", size,
        " deviations from the mean of the training data; does it stand for a missing one?");
  tarn::fail(source, names[worst], " makes the model give NaN; train it again with a lower --lr");
}

}  // namespace

double Scores::accuracy() const { return (guesses == labels).to(tarn::float64).mean().item<double>(); }

std::vector<std::map<Index, Index>> Scores::confusion() const {
  std::vector<std::map<Index, Index>> counts(classes);
  const auto guessed = guesses.to_vector<Index>();
  const auto truths = labels.to_vector<std::size_t>();
  for (std::size_t i = 0; i < truths.size(); ++i) ++counts[truths[i]][guessed[i]];
  return counts;
}

void Predictor::each_batch(const data::Part& part, const Consumer& consume) const {
  const tarn::NoGrad no_grad;
  const tarn::RandomScope own({.seed = 0});
  model.eval();
  const std::vector<Tensor> parameters = model.parameters();
  data::Loader loader(part.examples, {.batch_size = batch_size > 0 ? batch_size : safe_batch_size(checkpoint),
                                      .normalization = checkpoint.normalization});
  Index first = 0;
  for (const auto& [inputs, targets] : loader) {
    const Tensor x = inputs.to(parameters.empty() ? tarn::float32 : parameters[0].dtype());
    const Tensor sum = tarn::softmax(model(x), 1);
    check(sum.shape() == Shape{x.size(0), std::ssize(checkpoint.classes)}, "the model gives ", sum.shape(),
          ", but the checkpoint names ", checkpoint.classes.size(), " classes");
    for (Index pass = 1; pass < passes; ++pass) sum += tarn::softmax(model(x), 1);
    check_examples(x, sum, part.names.data() + first, source);
    consume(first, sum / passes, targets);
    first += x.size(0);
  }
}

Scores Predictor::score(const data::Part& part) const {
  const Index count = part.examples->size();
  Scores scores{tarn::zeros({count}, tarn::int64), tarn::zeros({count}, tarn::int64), tarn::zeros({count}), 0,
                checkpoint.classes.size()};
  each_batch(part, [&](Index first, const Tensor& probabilities, const Tensor& labels) {
    const Index end = first + labels.size(0);
    const auto [confidence, guesses] = probabilities.max(1);
    scores.labels.slice(0, first, end).copy_(labels);
    scores.guesses.slice(0, first, end).copy_(guesses);
    scores.confidence.slice(0, first, end).copy_(confidence);
    const Tensor of_truth = tarn::gather(probabilities, 1, labels.unsqueeze(1));
    scores.loss -= tarn::log(tarn::clamp_min(of_truth, 1e-37)).sum().item<double>() / static_cast<double>(count);
  });
  return scores;
}

std::unique_ptr<nn::Layer> build_classifier(const nn::Checkpoint& checkpoint, const fs::path& file) try {
  std::unique_ptr<nn::Layer> model = checkpoint.build();
  check(!checkpoint.classes.empty(), "the checkpoint names no classes");
  if (checkpoint.input_shape.empty()) return model;  // A program of one's own need not have stored it.
  const Shape batch = checkpoint.input_shape.with(0, 2);
  checkpoint.normalization(tarn::zeros(batch));
  const Shape output = model->output_shape(batch);
  check(output == Shape{2, std::ssize(checkpoint.classes)}, "the model gives ", output, " for input ", batch,
        ", but the checkpoint names ", checkpoint.classes.size(), " classes");
  return model;
} catch (const tarn::Error& error) {
  tarn::fail(file.string(), ": ", error.what());
}

}  // namespace classifier
