#include "classification.hpp"

#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "../readers/text.hpp"
#include "../train/measures.hpp"
#include "../train/wording.hpp"

namespace tarn::training {
namespace {

// Past so many logits in all, they are not kept.
constexpr Index most_kept_logits = Index{1} << 26;

// The others, such as -100, are left out of each score.
Tensor are_labelled(const Tensor& logits, const Tensor& labels) { return (labels >= 0) & (labels < logits.size(1)); }

// A lone logit's targets may be floating, and may have its axis.
Tensor class_numbers(const Tensor& logits, const Tensor& target) {
  return (is_floating(target.dtype()) ? round(target) : target).to(int64).reshape(logits.shape().without(1));
}

void note_mistakes(Index first, const Tensor& logits, const std::vector<Index>& guesses,
                   const std::vector<Index>& truths, nn::Scores& scores) {
  const Tensor probabilities = softmax(logits, 1);
  for (Index i = 0; i < std::ssize(truths); ++i) {
    const Index truth = truths.data()[i], guess = guesses.data()[i];
    if (truth >= 0 && truth < logits.size(1) && truth != guess)
      scores.mistakes.push_back({first + i, truth, guess, probabilities.at<double>({i, guess})});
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
  const bool is_lone = is_lone_logit(output) && target.numel() == output.numel();
  check(is_lone || is_classification(output, target), shapes_in_words(output, target),
        "; this `task` needs class numbers, and a logit for each class, or one for two");
}

// Cross-entropy is a mean over the labelled pixels, of which some batches have more than others.
std::pair<Tensor, double> Classification::loss(const Tensor& output, const Tensor& target) const {
  const Tensor scores = logits(output), labels = class_numbers(scores, target);
  return {cross_entropy(scores, labels), are_labelled(scores, labels).sum().item<double>()};
}

Tensor Classification::training_loss(const Tensor& output, const Tensor& target, double smoothing,
                                     const Tensor& class_weights) const {
  const Tensor scores = logits(output);
  const Tensor truth = target.shape() == scores.shape() ? target : class_numbers(scores, target);  // Mixup blends them.
  if (!class_weights.defined()) return cross_entropy(scores, truth, {.label_smoothing = smoothing});
  // cross_entropy's own weights would multiply the smoothed shares too, until the rarest class is always the answer.
  const Tensor weights =
      is_floating(truth.dtype()) ? (truth * class_weights).sum(1) : index_select(class_weights, 0, truth);
  const Tensor losses = cross_entropy(scores, truth, {.reduction = Reduction::none, .label_smoothing = smoothing});
  return (weights * losses).mean();
}

std::string Classification::loss_in_words(double smoothing) const {
  return text("cross-entropy with label smoothing ", smoothing);
}

std::vector<Row> Classification::sums(const Tensor& output, const Tensor& target) const {
  const Tensor scores = logits(output);
  const Tensor labels = target.shape() == scores.shape() ? target.argmax(1) : class_numbers(scores, target);
  const auto by_example = [](const Tensor& flags) { return flags.reshape({flags.size(0), -1}).sum(1); };
  return rows_of({by_example(decide(scores) == labels), by_example(are_labelled(scores, labels))});
}

void Classification::note(Index first, const Tensor& given, const Tensor& labels, nn::Scores& scores) const {
  const Tensor output = logits(given), target = class_numbers(output, labels);
  const auto classes = static_cast<std::size_t>(output.size(1));
  scores.confusion.resize(classes);
  scores.guesses.resize(classes);
  scores.truths.resize(classes);
  const auto guesses = decide(output).to_vector<Index>();
  const auto truths = target.to_vector<Index>();
  for (std::size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] < 0 || truths[i] >= output.size(1)) continue;
    ++scores.confusion.data()[truths[i]][guesses[i]];
    ++scores.guesses.data()[guesses[i]];
    ++scores.truths.data()[truths[i]];
  }
  if (target.dim() > 1) return;
  note_mistakes(first, output, guesses, truths, scores);
  if (scores.examples * output.size(1) <= most_kept_logits) keep(output, target, scores);
}

std::pair<std::vector<Decisions>, Decisions> Classification::decisions(const nn::Scores& scores) const {
  const Tensor all = values(as_rows(scores.outputs, scores)),
               labels = as_rows(scores.targets, scores).flatten().to(int64);
  const Tensor labelled = masked_select(arange(scores.examples), are_labelled(all, labels));
  const Tensor probabilities = index_select(all, 0, labelled), truth = index_select(labels, 0, labelled);
  std::vector<Decisions> each;
  for (Index label = 0; label < all.size(1); ++label) {
    if (all.size(1) > 2 || label == positive())
      each.push_back({name_of(label), probabilities.select(1, label), truth == label});
  }
  const auto [confidence, guess] = probabilities.max(1);
  return {each, all.size(1) == 2 ? each[0] : Decisions{"the likeliest class", confidence, guess == truth}};
}

void Classification::judge(nn::Scores& scores) const {
  if (scores.outputs.empty() || std::ranges::max(scores.truths) == 0) return;
  const auto [each, sure] = decisions(scores);
  add_decision_scores(each, sure, scores);
  std::vector<double> f1s;
  for (Index label = 0; label < std::ssize(scores.truths); ++label) {
    const std::map<Index, Index>& row = scores.confusion.data()[label];
    const Index both = scores.truths.data()[label] + scores.guesses.data()[label];
    if (both > 0 && (scores.truths.size() > 2 || label == positive()))
      f1s.push_back(2 * static_cast<double>(row.contains(label) ? row.at(label) : 0) / static_cast<double>(both));
  }
  scores.more["f1"] = Spread(f1s).mean;
}

json Classification::curves(const nn::Scores& scores) const {
  if (scores.outputs.empty() || std::ranges::max(scores.truths) == 0) return json::object();
  const auto [each, sure] = decisions(scores);
  return curves_of(each, sure);
}

// Examples of one group are right or wrong together, which only the bootstrap sees.
std::pair<double, double> Classification::interval(const std::vector<Row>& rows) const {
  const Row total = total_of(rows);
  const auto [low, high] = wilson(total[0], total[1]);
  if (total[1] <= static_cast<double>(rows.size())) return {low, high};
  const auto [lower, higher] = Task::interval(rows);
  return {std::min(low, lower), std::max(high, higher)};
}

Index Classification::positive() const {
  const auto found = std::ranges::find_if(about_.thresholds, [](double threshold) { return threshold >= 0; });
  return found == about_.thresholds.end() ? 1 : found - about_.thresholds.begin();
}

Index Classification::named_positive(const nn::FitOptions& options) const {
  check(options.positive || outputs() == 2, "fit: with ", outputs(),
        " classes, a `threshold` needs one of them named as `positive`");
  const Index found =
      options.positive ? std::ranges::find(about_.classes, *options.positive) - about_.classes.begin() : 1;
  check(found < outputs(), "fit: `positive` is '", options.positive.value_or(""), "', but the classes are ",
        data::first_few(about_.classes));
  return found;
}

void Classification::check_threshold(const nn::FitOptions& options) const {
  check(options.threshold || !options.positive, "fit: `positive` needs a `threshold`");
  if (options.threshold) named_positive(options);
}

std::vector<double> Classification::thresholds_for(const nn::Scores& validation, const nn::FitOptions& options) const {
  if (!options.threshold) return {};
  check(!validation.outputs.empty(),
        "fit: `threshold` needs one class for each example, and at most 2^26 logits in all");
  const Index label = named_positive(options);
  std::vector<double> thresholds(about_.classes.size(), -1);
  thresholds.data()[label] =
      nn::choose_threshold(values(as_rows(validation.outputs, validation)).select(1, label),
                           as_rows(validation.targets, validation).flatten() == label, *options.threshold);
  return thresholds;
}

Strings Classification::each_prediction(const nn::Scores& scores, const std::function<void(const json&)>& visit) const {
  if (scores.outputs.empty()) return {};
  const Tensor probabilities = values(as_rows(scores.outputs, scores));
  const std::vector<Index> guesses = decided(probabilities).to_vector<Index>();
  const std::vector<double> flat = probabilities.to_vector<double>();
  for (Index i = 0; i < scores.examples; ++i) {
    const auto truth = static_cast<Index>(scores.targets.data()[i]);
    json cells = json::array({truth >= 0 ? name_of(truth) : "", name_of(guesses.data()[i])});
    for (Index k = 0; k < outputs(); ++k) cells.push_back(rounded_probability(flat.data()[i * outputs() + k]));
    visit(cells);
  }
  Strings columns{"true", "predicted"};
  std::ranges::copy(about_.classes, std::back_inserter(columns));
  return columns;
}

Tensor Classification::logits(const Tensor& output) const {
  return is_lone_logit(output) ? two_logits(output) : output;
}

// The class with a threshold wins if it reaches that, and else the likeliest of the others.
Tensor Classification::decided(const Tensor& probabilities) const {
  if (about_.thresholds.empty()) return probabilities.argmax(1);
  const Tensor thresholds = from_vector(about_.thresholds, {outputs()}).to(probabilities.dtype());
  const Tensor reaches = (probabilities >= thresholds).to(probabilities.dtype());
  return where(thresholds >= 0, 3 * reaches - 1, probabilities).argmax(1);
}

Tensor Classification::decide(const Tensor& output) const {
  return about_.thresholds.empty() ? logits(output).argmax(1) : decided(values(output));
}

Figures Classification::figures(const nn::Scores& scores) const {
  Figures table{{"accuracy", "examples", "class"}};
  for (Index label = 0; label < std::ssize(scores.truths); ++label) {
    table.rows.push_back({name_of(label), {scores.recall(label), static_cast<double>(scores.truths.data()[label])}});
  }
  if (!about_.thresholds.empty())
    table.note = text('\'', name_of(positive()), "' is chosen from a probability of ",
                      fixed(about_.thresholds.data()[positive()], 4), " on");
  return table;
}

Tensor Classification::values(const Tensor& output) const { return softmax(logits(output), 1); }

Answer Classification::answer(const Tensor& values, Index top) const {
  check(values.dim() == 1, "the model gives ", values.shape(), ", and not a logit for each of its classes");
  // The class that is decided on comes first, even where a threshold makes that a less likely one.
  const Tensor first = arange(values.numel()) == decided(values.unsqueeze(0));
  Answer answer;
  Index rank = 0;
  for (const Index label : topk(where(first, 2, values), std::min(top, values.numel())).indices.to_vector<Index>()) {
    const std::string name = name_of(label);
    const double probability = rounded_probability(values.at<double>({label}));
    answer.words += text("  ", name, ' ', percent(probability));
    answer.fields["top"].push_back({{"class", name}, {"probability", probability}});
    answer.rows.push_back({++rank, name, probability});
  }
  return answer;
}

}  // namespace tarn::training
