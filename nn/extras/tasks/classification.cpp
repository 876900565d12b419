#include "classification.hpp"

#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "../train/measures.hpp"
#include "../train/wording.hpp"

namespace tarn::training {
namespace {

// The others, such as -100, are left out of each score.
double count_labelled(const Tensor& logits, const Tensor& labels) {
  return ((labels >= 0) & (labels < logits.size(1))).sum().item<double>();
}

void note_mistakes(Index first, const Tensor& logits, const std::vector<Index>& truths, nn::Scores& scores) {
  const auto [confidence, best] = softmax(logits, 1).max(1);
  const auto guesses = best.to_vector<Index>();
  for (Index i = 0; i < std::ssize(truths); ++i) {
    const Index truth = truths.data()[i], guess = guesses.data()[i];
    if (truth >= 0 && truth < logits.size(1) && truth != guess)
      scores.mistakes.push_back({first + i, truth, guess, confidence.at<double>({i})});
  }
  std::sort(scores.mistakes.begin(), scores.mistakes.end(), [](const nn::Mistake& a, const nn::Mistake& b) {
    return a.confidence != b.confidence ? a.confidence > b.confidence : a.example < b.example;
  });
  scores.mistakes.resize(std::min<std::size_t>(scores.mistakes.size(), 24));
}

}  // namespace

std::vector<Index> class_counts(const data::Dataset& examples, std::size_t classes) {
  std::vector<Index> counts(classes);
  for (const Index label : data::labels_of(examples).to_vector<Index>()) {
    if (label >= 0 && label < std::ssize(counts)) ++counts.data()[label];
  }
  return counts;
}

Strings Classification::summary(const data::Dataset& examples) const {
  Strings cells;
  for (const Index count : class_counts(examples, about_.classes.size())) cells.push_back(text(count));
  return cells;
}

void Classification::check_suits(const Tensor& output, const Tensor& target) const {
  check(is_classification(output, target), shapes_in_words(output, target),
        "; this `task` needs class numbers, and a logit for each of two classes or more");
}

// Cross-entropy is a mean over the labelled pixels, of which some batches have more than others.
std::pair<Tensor, double> Classification::loss(const Tensor& output, const Tensor& target) const {
  return {cross_entropy(output, target.to(int64)), count_labelled(output, target.to(int64))};
}

Tensor Classification::training_loss(const Tensor& output, const Tensor& target, double smoothing,
                                     const Tensor& class_weights) const {
  const Tensor truth = is_floating(target.dtype()) ? target : target.to(int64);
  if (!class_weights.defined()) return cross_entropy(output, truth, {.label_smoothing = smoothing});
  // cross_entropy's own weights would multiply the smoothed shares too, until the rarest class is always the answer.
  const Tensor weights =
      is_floating(truth.dtype()) ? (truth * class_weights).sum(1) : index_select(class_weights, 0, truth);
  const Tensor losses = cross_entropy(output, truth, {.reduction = Reduction::none, .label_smoothing = smoothing});
  return (weights * losses).mean();
}

std::string Classification::loss_in_words(double smoothing) const {
  return text("cross-entropy with label smoothing ", smoothing);
}

std::vector<double> Classification::sums(const Tensor& output, const Tensor& target) const {
  const Tensor labels = target.to(int64);
  return {(output.argmax(1) == labels).sum().item<double>(), count_labelled(output, labels)};
}

void Classification::note(Index first, const Tensor& output, const Tensor& target, nn::Scores& scores) const {
  const auto classes = static_cast<std::size_t>(output.size(1));
  scores.confusion.resize(classes);
  scores.guesses.resize(classes);
  scores.truths.resize(classes);
  const auto guesses = output.argmax(1).to_vector<Index>();
  const auto truths = target.to_vector<Index>();
  for (std::size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] < 0 || truths[i] >= output.size(1)) continue;
    ++scores.confusion.data()[truths[i]][guesses[i]];
    ++scores.guesses.data()[guesses[i]];
    ++scores.truths.data()[truths[i]];
  }
  if (target.dim() == 1) note_mistakes(first, output, truths, scores);
}

Figures Classification::figures(const nn::Scores& scores) const {
  Figures table{{"accuracy", "examples", "class"}};
  for (Index label = 0; label < std::ssize(scores.truths); ++label) {
    const Index count = scores.truths.data()[label];
    table.rows.push_back({count > 0 ? percent(scores.recall(label)) : "-", text(count), name_of(label)});
  }
  return table;
}

Tensor Classification::values(const Tensor& output) const { return softmax(output, 1); }

Answer Classification::answer(const Tensor& values, Index top) const {
  check(values.dim() == 1, "the model gives ", values.shape(), ", and not a logit for each of its classes");
  const auto [best, classes] = topk(values, std::min(top, values.numel()));
  Answer answer;
  for (Index k = 0; k < best.numel(); ++k) {
    const std::string& name = name_of(classes.at<Index>({k}));
    const double probability = rounded_probability(best.at<double>({k}));
    answer.words += text("  ", name, ' ', percent(probability));
    answer.fields["top"].push_back({{"class", name}, {"probability", probability}});
    answer.rows.push_back({k + 1, name, probability});
  }
  return answer;
}

}  // namespace tarn::training
