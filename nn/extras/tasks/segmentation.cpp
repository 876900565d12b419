// Masks: a class for each pixel, of which the first is the background.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/losses.hpp>
#include <tarn/autograd/math.hpp>

#include <numeric>

#include "../train/report.hpp"
#include "../train/wording.hpp"
#include "classification.hpp"

namespace tarn::training {
namespace {

// How many pixels have each class.
std::vector<double> pixel_counts(const Tensor& mask, Index classes) {
  std::vector<double> counts(static_cast<std::size_t>(classes));
  for (const Index label : mask.to_vector<Index>()) {
    if (label >= 0 && label < classes) ++counts.data()[label];
  }
  return counts;
}

class Segmentation : public Classification {
 public:
  using Classification::Classification;

  bool is_dense() const override { return true; }

  Strings summary(const data::Dataset& examples) const override {
    std::vector<double> counts(about_.classes.size());
    for (Index i = 0; i < examples.size(); i += core::ceil_div(examples.size(), 1000))
      std::ranges::transform(counts, pixel_counts(examples.get(i).target, outputs()), counts.begin(), std::plus());
    const double all = std::max(std::accumulate(counts.begin(), counts.end(), 0.0), 1.0);
    Strings cells;
    for (const double count : counts) cells.push_back(percent(count / all));
    return cells;
  }

  std::string default_model(const ModelOutline& wanted) const override { return unet_for(wanted); }

  // Each pixel is an example of a kind, so a few pictures make a batch, and a few can be spared for validation.
  void choose_recipe(nn::FitOptions& o, const DataOutline& data) const override {
    check(!o.freeze, "fit: `freeze` is for a last layer that gives one row, and not masks; use `frozen_layers`");
    const auto count = static_cast<double>(data.training);
    if (data.validation == 0 && data.training >= (data.test > 0 ? 100 : 10))
      unless_set(o.validation, std::min(0.1, 200 / count));
    const Index pixels = data.input.empty() ? 1 : data.input.without(0).numel();
    unless_set(o.batch_size, std::min(std::clamp<Index>(262'144 / pixels, 4, 32), std::max<Index>(data.tiles, 2)));
    const Index steps = std::clamp<Index>(200'000'000 / pixels / *o.batch_size, 500, 1500);
    const Index epochs = std::clamp<Index>(steps / core::ceil_div(data.tiles, *o.batch_size), 2, 200);
    unless_set(o.epochs, o.thorough ? 5 * epochs : epochs);
    if (o.optimizer == nullptr && o.model_onnx.empty()) unless_set(o.method, "muon");
    unless_set(o.label_smoothing, 0);
    // No flips, as a class may be the left one of two.
    if (data.input.size() > 2 && !data.has_indices)
      unless_set(o.augmentation, data::Augmentation{.shift = std::min(data.input[-1], data.input[-2]) / 16,
                                                    .padding_mode = PadMode::replicate});
  }

  std::pair<Tensor, double> loss(const Tensor& output, const Tensor& target) const override {
    return Classification::loss(output, labels_in(target));
  }

  // Cross-entropy alone would let the background outweigh a small object.
  Tensor training_loss(const Tensor& output, const Tensor& target, double smoothing, const Tensor&) const override {
    check(!is_floating(target.dtype()), "fit: `mixup` does not suit masks");
    const Tensor labels = labels_in(target);
    const Tensor is_labelled = (labels >= 0).unsqueeze(1).to(output.dtype());
    const Tensor entropy = cross_entropy(output, labels, {.reduction = Reduction::sum, .label_smoothing = smoothing}) /
                           clamp_min(is_labelled.sum(), 1);
    const Tensor classes = arange(output.size(1)).reshape(Shape::filled(output.dim() - 2, 1).with(0, -1));
    const Tensor truth = (labels.unsqueeze(1) == classes).to(output.dtype());
    const Tensor guessed = values(output) * is_labelled;
    const Axes pixels(Shape(arange(output.dim()).to_vector<Index>()).without(1));
    const Tensor dice = (2 * (guessed * truth).sum(pixels) + 1) / ((guessed + truth).sum(pixels) + 1);
    return entropy + 1 - dice.slice(0, 1, dice.numel()).mean();
  }
  std::string loss_in_words(double) const override { return "cross-entropy, plus 1 less the soft Dice score"; }

  std::string metric_name() const override { return "dice"; }
  // For each class, twice the pixels that are rightly given it, and then those that are given it plus those that have
  // it.
  std::vector<Row> sums(const Tensor& output, const Tensor& target) const override {
    const Index classes = output.size(1), pixels = target.numel() / output.size(0);
    std::vector<Row> rows(static_cast<std::size_t>(output.size(0)), Row(static_cast<std::size_t>(2 * classes)));
    const auto guesses = decide(output).to_vector<Index>(), truths = target.to_vector<Index>();
    const Index *guess = guesses.data(), *truth = truths.data();
    for (Row& counts : rows) {
      for (const Index* end = truth + pixels; truth != end; ++truth, ++guess) {
        if (*truth < 0 || *truth >= classes) continue;
        counts.data()[2 * *truth] += *guess == *truth ? 2 : 0;
        ++counts.data()[2 * *truth + 1];
        ++counts.data()[2 * *guess + 1];
      }
    }
    return rows;
  }
  // A class that is neither there nor guessed has no score. If none has one, nothing was missed.
  double metric(const Row& sums) const override {
    double total = 0, classes = 0;
    for (std::size_t at = 2; at < sums.size(); at += 2) {
      total += sums[at + 1] > 0 ? sums[at] / sums[at + 1] : 0;
      classes += sums[at + 1] > 0 ? 1 : 0;
    }
    return classes > 0 ? total / classes : 1;
  }

  std::pair<double, double> interval(const std::vector<Row>& rows) const override {
    return Task::interval(rows);  // NOLINT(bugprone-parent-virtual-call)
  }

  // The masks themselves are for `predict` to write.
  Strings each_prediction(const nn::Scores& scores, const std::function<void(const json&)>& visit) const override {
    for (const Row& row : scores.sums) visit(json::array({rounded_probability(metric(row))}));
    return {"dice"};
  }

  void check_threshold(const nn::FitOptions& options) const override {
    Task::check_threshold(options);  // NOLINT(bugprone-parent-virtual-call)
  }

  Figures figures(const nn::Scores& scores) const override {
    Figures table{{"dice", "iou", "pixels", "class"}};
    for (Index label = 0; label < std::ssize(scores.truths); ++label) {
      const std::map<Index, Index>& row = scores.confusion.data()[label];
      const auto right = static_cast<double>(row.contains(label) ? row.at(label) : 0);
      const auto both = static_cast<double>(scores.truths.data()[label] + scores.guesses.data()[label]);
      table.rows.push_back(
          {name_of(label) + (label == 0 ? " (background)" : ""),
           {2 * right / both, right / (both - right), static_cast<double>(scores.truths.data()[label])}});
    }
    return table;
  }

  std::string sections(const Report& report) const override {
    std::multimap<double, std::string> by_score;
    for (Index i = 0; i < report.part.size(); i += core::ceil_div(report.part.size(), 12)) {
      const RandomScope own({});
      const data::Example example = report.part.examples->get(i);
      TensorList batch;
      for (const Tensor& input : example.inputs()) batch.push_back(input.unsqueeze(0));
      const Tensor output = report.predictor(batch);
      const double dice = metric(sums(output, example.target)[0]);
      std::string html = "<figure>";
      for (const Tensor& mask : {Tensor(), example.target, decide(output)[0]})
        html += overlay(report, example.input, mask);
      by_score.emplace(dice, html + caption(report, i, "dice <b>" + fixed(dice, 3) + "</b>") + "</figure>");
    }
    std::string html =
        "<h2>Masks</h2><p>Each example, with its true mask and with the predicted one. The worst come first.</p><div "
        "class=masks>";
    for (const auto& [dice, one] : by_score) html += one;
    return html + "</div>" + table_html("Overlap", figures(report.scores)) +
           class_tables(about_.classes, report.scores);
  }

  std::string outputs_in_words() const override { return "logits for each place"; }
  Strings answer_columns() const override { return about_.classes; }
  Answer answer(const Tensor& probabilities, Index) const override {
    const Tensor mask = probabilities.argmax(0);
    Answer answer{.rows = {json::array()}};
    const std::vector<double> counts = pixel_counts(mask, outputs());
    for (Index label = 0; label < outputs(); ++label) {
      const double share = rounded_probability(counts.data()[label] / static_cast<double>(mask.numel()));
      if (label > 0 && share > 0) answer.words += text("  class ", name_of(label), ": ", percent(share));
      answer.fields["shares"][name_of(label)] = share;
      answer.rows[0].push_back(share);
    }
    return answer;
  }

 private:
  // cross_entropy passes over -100.
  static Tensor labels_in(const Tensor& mask) {
    const Tensor labels = mask.to(int64);
    return masked_fill(labels, (labels == data::ignored_pixel) | (labels < 0), -100);
  }
};

}  // namespace

std::unique_ptr<Task> make_segmentation(const nn::Checkpoint& about) { return std::make_unique<Segmentation>(about); }

}  // namespace tarn::training
