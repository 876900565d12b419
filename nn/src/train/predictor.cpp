#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include <cmath>
#include <numeric>

#include "measures.hpp"

namespace tarn::nn {
namespace {

std::filesystem::path checkpoint_in(const std::filesystem::path& run) {
  if (!is_directory(run)) return run;
  return run / (exists(run / "best.safetensors") ? "best.safetensors" : "last.safetensors");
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

Predictor::Predictor(const std::filesystem::path& run) : about_(Checkpoint::load(checkpoint_in(run))) {
  try {
    model_ = about_.build();
    compiled.emplace(*model_);
    if (about_.input_shape.empty()) return;  // A program of one's own need not have stored it.
    const Shape batch = about_.input_shape.with(0, 2);
    about_.normalization(zeros(batch));
    const Shape output = model_->output_shape(batch);
    check(about_.classes.empty() || (output.size() > 1 && output[1] == std::ssize(about_.classes)), "the model gives ",
          output, " for input ", batch, ", but the checkpoint names ", about_.classes.size(), " classes");
  } catch (const Error& error) {
    fail(checkpoint_in(run).string(), ": ", error.what());
  }
}

Predictor::Predictor(Layer& model, const std::filesystem::path& run)
    : Predictor(model, Checkpoint::load(checkpoint_in(run))) {
  try {
    model.load_state_dict(about_.weights);
  } catch (const Error& error) {
    fail(checkpoint_in(run).string(), ": ", error.what());
  }
}

Predictor::Predictor(Layer& model, Checkpoint about) : about_(std::move(about)), model_(training::borrowed(&model)) {
  model.eval();
}

Tensor Predictor::outputs_for(const Tensor& normalized) const {
  check(passes > 0 && batch_size >= 0, "Predictor: needs passes > 0 and batch_size >= 0, got ", passes, " and ",
        batch_size);
  if (model_->is_training()) model_->eval();
  const Tensor x = training::as_input_for(*model_, normalized);
  const Layer& network = compiled ? *compiled : std::as_const(*model_);
  if (passes == 1) return network(x);
  const bool as_probabilities = !about_.classes.empty();
  Tensor sum = zeros({});
  for (Index pass = 0; pass < passes; ++pass) sum = sum + (as_probabilities ? softmax(network(x), 1) : network(x));
  return as_probabilities ? log(clamp_min(sum / passes, 1e-37)) : sum / passes;
}

Tensor Predictor::operator()(const Tensor& inputs) const {
  const NoGrad no_grad;
  const RandomScope own({.seed = 0});
  const Shape& example = about_.input_shape;
  check(example.empty() || inputs.dim() == example.size() + 1, "Predictor: needs a batch of examples such as ", example,
        ", got shape ", inputs.shape());
  return outputs_for(about_.normalization.for_model(inputs));
}

void Predictor::each_batch(const data::Part& part, const Consumer& consume) const {
  const NoGrad no_grad;
  const RandomScope own({.seed = 0});
  data::Loader loader(part.examples, {.batch_size = batch_size > 0 ? batch_size : safe_batch_size(about_),
                                      .normalization = about_.normalization});
  Index first = 0;
  for (const auto& [inputs, targets] : loader) {
    const Tensor outputs = outputs_for(inputs);
    check_examples(inputs, outputs, part, first);
    consume(first, outputs, targets);
    first += inputs.size(0);
  }
}

Scores Predictor::score(const data::Dataset& examples) const {
  return score(data::Part{training::borrowed(&examples), {}});
}

Scores Predictor::score(const data::Part& part) const {
  check(part.examples != nullptr && part.examples->size() > 0, "Predictor: there are no examples to score");
  Scores scores{.examples = part.examples->size()};
  each_batch(part, [&](Index first, const Tensor& outputs, const Tensor& targets) {
    check(targets.defined(), "Predictor: the examples have no targets to score against");
    const bool classifies = training::is_classification(outputs.shape(), targets);
    const auto total = [&](const char* what, const Measure& measure) {
      return training::measured(what, measure, outputs, targets).item<double>() * static_cast<double>(targets.size(0));
    };
    const auto plain_loss = [](const Tensor& y, const Tensor& target) {
      return is_floating(target.dtype()) ? training::regression_loss(y, target) : cross_entropy(y, target.to(int64));
    };
    scores.loss += total("loss", loss ? loss : plain_loss);
    if (metric.measure) scores.metric = scores.metric.value_or(0) + total("metric", metric.measure);
    if (classifies) count_guesses(first, outputs, targets, scores);
  });
  scores.loss /= static_cast<double>(scores.examples);
  if (scores.metric) *scores.metric /= static_cast<double>(scores.examples);
  if (!scores.metric && !scores.confusion.empty()) scores.metric = accuracy_of(scores);
  return scores;
}

}  // namespace tarn::nn
