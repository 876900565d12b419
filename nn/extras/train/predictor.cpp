#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include <cmath>
#include <numeric>

#include "fingerprint.hpp"
#include "measures.hpp"
#include "metric_tally.hpp"
#include "modes.hpp"
#include "wording.hpp"

namespace tarn::nn {
namespace {

std::filesystem::path checkpoint_in(const std::filesystem::path& run) {
  if (!is_directory(run)) return run;
  return run / (exists(run / "best.safetensors") ? "best.safetensors" : "last.safetensors");
}

constexpr const char* model_has_ended =
    "Predictor: its model has ended or was moved; keep the model for as long as the predictor, or make another with "
    "Predictor(model, old.about())";

std::shared_ptr<Layer> build_model(const Checkpoint& checkpoint, const std::filesystem::path& file) try {
  std::shared_ptr<Layer> model = checkpoint.build();
  if (checkpoint.input_shape.empty()) return model;  // A program of one's own need not have stored it.
  const Shape batch = checkpoint.input_shape.with(0, 2);
  checkpoint.normalization(zeros(batch));
  const Shape output = model->output_shape(batch);
  check(checkpoint.classes.empty() || (output.size() > 1 && output[1] == std::ssize(checkpoint.classes)),
        "the model gives ", output, " for input ", batch, ", but the checkpoint names ", checkpoint.classes.size(),
        " classes");
  return model;
} catch (const Error& error) {
  fail(file.string(), ": ", error.what());
}

// No more than training took at once. If that is not known, no more than two million input values.
Index safe_batch_size(const Checkpoint& checkpoint) {
  const Index by_size = (Index{1} << 21) / std::max<Index>(checkpoint.input_shape.numel(), 1);
  return std::clamp<Index>(checkpoint.batch_size > 0 ? checkpoint.batch_size : by_size, 1, 64);
}

// The square of a larger number is beyond float32.
constexpr double largest_input = 1e19;

void check_examples(const Tensor& inputs, const Tensor& outputs, const data::Part& part, Index first) {
  const Index count = inputs.size(0);
  check(outputs.dim() > 0 && outputs.size(0) == count && outputs.numel() > 0, "the model gives shape ", outputs.shape(),
        " for ", count, " examples");
  const Tensor sizes = abs(inputs).reshape({count, -1}).amax(1);
  const Tensor sound = (sizes < largest_input) & isfinite(outputs.reshape({count, -1}).amax(1));
  const auto worst = (~sound).argmax().item<Index>();
  if (sound.at<bool>({worst})) return;
  const std::string name = part.name_of(first + worst);
  const auto size = sizes.at<double>({worst});
  check(!std::isnan(size), name, " holds NaN");
  check(size < 1e6, name, " holds a value that is too large for the model, ", size,
        " once normalised; does it stand for a missing one?");
  fail(name, " makes the model give NaN; train it again with a lower `lr`");
}

void count_guesses(Index first, const Tensor& logits, const Tensor& labels, Scores& scores) {
  const auto classes = static_cast<std::size_t>(logits.size(1));
  scores.confusion.resize(classes);
  scores.guesses.resize(classes);
  scores.truths.resize(classes);
  const auto [confidence, best] = softmax(logits, 1).max(1);
  const auto guesses = best.to_vector<Index>();
  const auto truths = labels.to_vector<Index>();
  for (Index i = 0; i < std::ssize(truths); ++i) {
    const Index truth = truths.data()[i];
    const Index guess = guesses.data()[i];
    if (truth < 0 || truth >= logits.size(1)) continue;
    ++scores.confusion.data()[truth][guess];
    ++scores.guesses.data()[guess];
    ++scores.truths.data()[truth];
    if (truth != guess && labels.dim() == 1)
      scores.mistakes.push_back({first + i, truth, guess, confidence.at<double>({i})});
  }
  std::sort(scores.mistakes.begin(), scores.mistakes.end(), [](const Mistake& a, const Mistake& b) {
    return a.confidence != b.confidence ? a.confidence > b.confidence : a.example < b.example;
  });
  scores.mistakes.resize(std::min<std::size_t>(scores.mistakes.size(), 24));
}

void add_loss(const Measure& own, const Tensor& outputs, const Tensor& targets, training::Mean& mean) {
  if (own || is_floating(targets.dtype())) {
    const Tensor loss = training::measured("loss", own ? own : training::regression_loss, outputs, targets);
    return mean.add(loss.item<double>(), static_cast<double>(targets.size(0)));
  }
  // Cross-entropy is a mean over the labelled pixels, of which some batches have more than others.
  const auto loss = cross_entropy(outputs, targets.to(int64)).item<double>();
  const Index labelled = training::count_labelled(outputs, targets);
  if (labelled > 0) mean.add(loss, static_cast<double>(labelled));
}

double right_guesses(const Scores& scores, Index label) {
  check(label >= 0 && label < std::ssize(scores.confusion), "Scores: there is no class ", label, " among ",
        scores.confusion.size());
  const std::map<Index, Index>& row = scores.confusion.data()[label];
  return static_cast<double>(row.contains(label) ? row.at(label) : 0);
}

double accuracy_of(const Scores& scores) {
  double right = 0;
  for (Index label = 0; label < std::ssize(scores.truths); ++label) right += right_guesses(scores, label);
  return right / std::max(std::accumulate(scores.truths.begin(), scores.truths.end(), 0.0), 1.0);
}

}  // namespace

double Scores::precision(Index label) const {
  const double right = right_guesses(*this, label);
  return right / static_cast<double>(guesses.data()[label]);
}

double Scores::recall(Index label) const {
  const double right = right_guesses(*this, label);
  return right / static_cast<double>(truths.data()[label]);
}

double Scores::mean_recall() const {
  double sum = 0;
  for (Index label = 0; label < std::ssize(truths); ++label) sum += truths.data()[label] > 0 ? recall(label) : 0;
  return sum / static_cast<double>(std::ssize(truths) - std::count(truths.begin(), truths.end(), 0));
}

Predictor::Predictor(const std::filesystem::path& run)
    : about_(Checkpoint::load(checkpoint_in(run))),
      built_(build_model(about_, checkpoint_in(run))),
      model_(*built_, model_has_ended) {
  compiled.emplace(*built_);
}

Predictor::Predictor(Layer& model, const std::filesystem::path& run)
    : Predictor(model, Checkpoint::load(checkpoint_in(run))) {
  try {
    model.load_state_dict(about_.weights);
  } catch (const Error& error) {
    fail(checkpoint_in(run).string(), ": ", error.what());
  }
  pin_weights();
}

Predictor::Predictor(Layer& model, Checkpoint about) : about_(std::move(about)), model_(model, model_has_ended) {}

struct Predictor::Pin : training::WeightWatch {
  using WeightWatch::WeightWatch;
};

void Predictor::pin_weights() { pinned_ = std::make_shared<Pin>(*model_); }

void Predictor::evaluate(core::Callback<> work) const {
  check(!pinned_ || !pinned_->has_changed(*model_),
        "Predictor: the model no longer has the weights of this predictor's run; give each run a model of its own, or "
        "predict with the new weights by Predictor(model, old.about())");
  const NoGrad no_grad;
  const RandomScope own({.seed = 0});
  const training::InEvalMode eval_mode(*model_);
  work();
  if (pinned_) pinned_->accept(*model_);  // Its `forward` may write to a buffer.
}

void Predictor::check_shape(const Tensor& inputs) const {
  const Shape& example = about_.input_shape;
  if (example.empty()) return;
  check(inputs.dim() == example.size() + 1, "Predictor: needs a batch of examples such as ", example, ", got shape ",
        inputs.shape());
  check(any_size || inputs.shape().without(0) == example, "Predictor: the model was trained on examples of shape ",
        example, ", but got ", inputs.shape().without(0),
        "; resize pictures with load_image's `size` or data::open(path, about().open_options()), or set `any_size` if "
        "the model suits any");
}

Tensor Predictor::outputs_for(const Tensor& normalized) const {
  check(passes > 0 && batch_size >= 0, "Predictor: needs passes > 0 and batch_size >= 0, got ", passes, " and ",
        batch_size);
  const Tensor x = training::as_input_for(*model_, normalized);
  const Layer& network = compiled ? *compiled : std::as_const(*model_);
  if (passes == 1) return network(x);
  const bool as_probabilities = !about_.classes.empty();
  Tensor sum = zeros({});
  for (Index pass = 0; pass < passes; ++pass) sum = sum + (as_probabilities ? softmax(network(x), 1) : network(x));
  return as_probabilities ? log(clamp_min(sum / passes, 1e-37)) : sum / passes;
}

Tensor Predictor::operator()(const Tensor& inputs) const {
  check_shape(inputs);
  Tensor outputs;
  evaluate([&] { outputs = outputs_for(about_.normalization.for_model(inputs)); });
  return outputs;
}

void Predictor::each_batch(const data::Part& part, const Consumer& consume) const {
  data::Loader loader(part.examples, {.batch_size = batch_size > 0 ? batch_size : safe_batch_size(about_),
                                      .seed = 0,
                                      .normalization = about_.normalization});
  evaluate([&] {
    Index first = 0;
    for (const auto& [inputs, targets] : loader) {
      check_shape(inputs);
      const Tensor outputs = outputs_for(inputs);
      check_examples(inputs, outputs, part, first);
      consume(first, outputs, targets);
      first += inputs.size(0);
    }
  });
}

Scores Predictor::score(const data::Dataset& examples) const {
  return score(data::Part{training::borrowed(&examples), {}});
}

Scores Predictor::score(const data::Part& part) const {
  check(part.examples != nullptr && part.examples->size() > 0, "Predictor: there are no examples to score");
  Scores scores{.examples = part.examples->size()};
  training::Mean mean_loss;
  training::MetricTally tally(metric, scores.examples);
  each_batch(part, [&](Index first, const Tensor& outputs, const Tensor& targets) {
    check(targets.defined(), "Predictor: the examples have no targets to score against");
    add_loss(loss, outputs, targets, mean_loss);
    if (metric.measure) tally.add(outputs, targets);
    if (training::is_classification(outputs.shape(), targets)) count_guesses(first, outputs, targets, scores);
  });
  scores.loss = mean_loss.value();
  training::warn_if_nan(scores.loss, "the loss", scores.examples);
  if (metric.measure) {
    scores.metric = tally.value();
    training::warn_if_nan(*scores.metric, text("the metric '", metric.name, "'"), scores.examples);
  } else if (!scores.confusion.empty()) {
    scores.metric = accuracy_of(scores);
  }
  return scores;
}

}  // namespace tarn::nn
