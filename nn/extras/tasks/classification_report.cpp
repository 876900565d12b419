// A classifier's sections of the report.
#include <tarn/autograd/indexing.hpp>

#include "../train/measures.hpp"
#include "../train/report.hpp"
#include "../train/wording.hpp"
#include "classification.hpp"

namespace tarn::training {
namespace {

std::string precision_and_recall(const Strings& classes, const nn::Scores& scores) {
  std::string html =
      "<section><h2>By class</h2><p>Precision is the share of a class's guesses that are right, and recall the share "
      "of the class "
      "that is found.</p><div class=wide><table><tr><th><th>precision<th>recall<th>count";
  const auto shown = [](double share) { return std::isnan(share) ? "-" : fixed(100 * share, 1) + '%'; };
  for (Index label = 0; label < std::ssize(scores.truths); ++label) {
    html += text("<tr>", heading_cell(classes.data()[label]), "<td>", shown(scores.precision(label)), "<td>",
                 shown(scores.recall(label)), "<td>", scores.truths.data()[label]);
  }
  return html + "</table></div></section>";
}

std::string confusion_matrix(const Strings& classes, const nn::Scores& scores) {
  std::string html =
      "<section><h2>Confusion matrix</h2><p>Rows are true classes, and columns guesses.</p><div class=wide><table "
      "class=matrix><tr class=up><th>";
  for (const std::string& name : classes) html += heading_cell(name);
  for (Index truth = 0; truth < std::ssize(classes); ++truth) {
    const std::map<Index, Index>& row = scores.confusion.data()[truth];
    html += "<tr>" + heading_cell(classes.data()[truth]);
    for (Index guess = 0; guess < std::ssize(classes); ++guess) {
      html += "<td";
      if (row.contains(guess)) {
        const double share = static_cast<double>(row.at(guess)) / static_cast<double>(scores.truths.data()[truth]);
        html += text(" style=background:rgba(", guess == truth ? "31,111,180," : "217,115,13,",
                     fixed(0.6 * std::sqrt(share), 2), ')');
      }
      html += row.contains(guess) ? text('>', row.at(guess)) : ">";
    }
  }
  return html + "</table></div></section>";
}

std::string most_confused(const Strings& classes, const nn::Scores& scores) {
  struct Pair {
    Index count, truth, guess;
  };
  std::vector<Pair> pairs;
  for (Index truth = 0; truth < std::ssize(scores.confusion); ++truth) {
    for (const auto& [guess, count] : scores.confusion.data()[truth]) {
      if (guess != truth) pairs.push_back({count, truth, guess});
    }
  }
  if (pairs.empty()) return "";
  std::stable_sort(pairs.begin(), pairs.end(), [](const Pair& a, const Pair& b) { return a.count > b.count; });
  pairs.resize(std::min<std::size_t>(pairs.size(), 10));
  std::string html =
      "<section><h2>Most confused classes</h2><div class=wide><table><tr><th>class<th>taken for<th>count<th>share of "
      "the class";
  for (const auto& [count, truth, guess] : pairs) {
    html +=
        text("<tr>", heading_cell(classes.data()[truth]), heading_cell(classes.data()[guess]), "<td>", count, "<td>",
             fixed(100 * static_cast<double>(count) / static_cast<double>(scores.truths.data()[truth]), 1), '%');
  }
  return html + "</table></div></section>";
}

std::string worst_mistakes(const Report& report) {
  if (report.scores.mistakes.empty()) return "<p>There are none.</p>";
  const nn::Checkpoint& about = report.setup.about;
  const bool is_marked = about.more_input_shapes.empty() && about.conventions.sample_rate == 0;
  std::string html = is_marked ? "<p>Orange marks where the model found support for its wrong guess.</p>" : "";
  html += "<div class=mistakes>";
  for (const auto& [example, truth, guess, confidence] : report.scores.mistakes) {
    html += figure(report, example,
                   text("<b>", escaped(about.classes.data()[truth]), "</b> taken for <b>",
                        escaped(about.classes.data()[guess]), "</b>, ", fixed(100 * confidence, 0), "% sure"),
                   guess);
  }
  return html + "</div>";
}

std::string doubtful_labels(const Report& report) {
  if (report.doubtful.empty()) return "<p>There are none.</p>";
  const Setup& setup = report.setup;
  const Report of_training{setup, report.predictor, setup.source.train, report.scores, report.doubtful};
  std::string html =
      "<p>Through most of training, the model preferred another class for these training examples. Some are "
      "mislabelled, and some only hard.</p><div class=mistakes>";
  for (const Index position : report.doubtful) {
    const TensorList batch = twice(repeatable_example(setup.source.train, position).inputs());
    const std::vector<Index> best = topk(setup.task->logits(report.predictor(batch))[0], 2).indices.to_vector<Index>();
    const auto label = setup.labels.at<Index>({position});
    html += figure(of_training, position,
                   text("labelled <b>", escaped(setup.about.classes.data()[label]), "</b>, perhaps <b>",
                        escaped(setup.about.classes.data()[best[best[0] == label ? 1 : 0]]), "</b>"));
  }
  return html + "</div>";
}

}  // namespace

std::string class_tables(const Strings& classes, const nn::Scores& scores) {
  return text("<div class=beside>", precision_and_recall(classes, scores), most_confused(classes, scores),
              classes.size() <= 200 ? confusion_matrix(classes, scores) : "", "</div>");
}

std::string Classification::sections(const Report& report) const {
  std::string html = class_tables(about_.classes, report.scores);
  if (report.setup.labels.defined()) html += "<h2>Worst mistakes</h2>" + worst_mistakes(report);
  if (report.setup.can_doubt_labels()) html += "<h2>Labels that are probably wrong</h2>" + doubtful_labels(report);
  return html;
}

}  // namespace tarn::training
