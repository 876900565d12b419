#include "report.hpp"

#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "measures.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

using Names = std::vector<std::string>;

constexpr const char* blue = "#1f6fb4";
constexpr const char* orange = "#c25e00";
constexpr const char* style = R"(
body{font:15px/1.4 system-ui,sans-serif;color:#222;background:#fff;max-width:72em;margin:2em auto;padding:0 1em}
h1{font-size:1.6em}h2{font-size:1.2em;margin:1.6em 0 .4em}p{margin:.3em 0;color:#555}figure{margin:0}
table{border-collapse:collapse}td,th{padding:.2em .55em;text-align:right;font-weight:normal}
th{color:#555}th div{width:max-content;max-width:9em;overflow-wrap:anywhere;margin-left:auto}
.wide{overflow-x:auto}.matrix td{border:1px solid #eee}.up th{vertical-align:bottom}
.up div{writing-mode:vertical-rl;height:max-content;width:auto;max-height:9em;margin:auto}
.words td,.words th{text-align:left;vertical-align:top;padding-left:0}pre{font-size:13px}
.charts,.mistakes,.beside{display:grid;gap:1em 1.5em}.charts{grid-template-columns:repeat(auto-fit,minmax(min(19em,100%),1fr))}
.beside{grid-template-columns:repeat(auto-fit,minmax(min(27em,100%),1fr))}.charts span{margin-left:.6em}
.mistakes{grid-template-columns:repeat(auto-fill,minmax(11em,1fr));font-size:13px;overflow-wrap:anywhere;margin-top:.8em}
img{width:49%;margin-right:1%;image-rendering:pixelated}svg{width:100%}text{font-size:12px;fill:#555}
polyline{fill:none;stroke-width:1.6;stroke-linejoin:round}.grid{stroke:#e4e4e4}rect{fill:#f60;shape-rendering:crispEdges})";

std::string escaped(const std::string& name, std::string_view kept = "") {
  std::string out;
  for (const char c : printable(name, kept))
    out += std::string_view("&<>\"'").find(c) == std::string::npos ? std::string(1, c) : text("&#", int{c}, ';');
  return out;
}

Series by_epoch(const json& history, const std::string& part, const std::string& measure, const char* colour) {
  Series line{part == "train" ? "training" : part, colour};
  for (const json& epoch : history) {
    const nn::Metrics metrics = metrics_of(epoch);
    const auto found = metrics.find(text(part, '_', measure));
    if (found != metrics.end() && std::isfinite(found->second))
      line.points.emplace_back(metrics.at("step"), found->second);
  }
  return line;
}

std::string curves(const Setup& setup) {
  const json& history = setup.record.history;
  Series loss{"training", blue}, rate{"", blue};
  for (const Curve::Point& point : setup.record.curve.points) {
    loss.points.emplace_back(point.last_step, point.loss_sum / static_cast<double>(point.steps));
    rate.points.emplace_back(point.last_step, point.lr);
  }
  const std::string metric = setup.metric_name();
  const std::vector metric_lines{by_epoch(history, "train", metric, blue),
                                 by_epoch(history, "validation", metric, orange)};
  const bool is_smoothed = setup.source.validation.examples && *setup.options.label_smoothing > 0;
  return text("<div class=charts>", chart("loss", {loss, by_epoch(history, "validation", "loss", orange)}),
              chart(escaped(metric), metric_lines, metric == "accuracy"), chart("learning rate", {rate}), "</div>",
              is_smoothed ? "<p>Label smoothing raises the training loss, but not the validation loss.</p>" : "");
}

std::string heading_cell(const std::string& name) { return "<th><div>" + escaped(name) + "</div>"; }

std::string precision_and_recall(const Names& classes, const nn::Scores& scores) {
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

std::string confusion_matrix(const Names& classes, const nn::Scores& scores) {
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

std::string most_confused(const Names& classes, const nn::Scores& scores) {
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

// A map of features may come from any input, so only a lone input is marked.
std::string pictures_of(const Setup& setup, const data::Example& example, Index guess) {
  std::string html;
  for (const Tensor& input : example.inputs()) {
    const Tensor values = input.detach();
    html += picture(values, example.more_inputs.empty() ? evidence_map(setup, values, guess) : Tensor());
  }
  return html;
}

std::string worst_mistakes(const Setup& setup, const Evaluation& shown) {
  if (shown.scores.mistakes.empty()) return "<p>There are none.</p>";
  const Names& classes = setup.about.classes;
  const char* legend = "<p>Orange marks where the model found support for its wrong guess.</p>";
  std::string html = text(setup.about.more_input_shapes.empty() ? legend : "", "<div class=mistakes>");
  for (const nn::Mistake& mistake : shown.scores.mistakes) {
    const RandomScope own({});
    html += text("<figure>", pictures_of(setup, shown.part.examples->get(mistake.example), mistake.guess),
                 "<figcaption><b>", escaped(classes.data()[mistake.truth]), "</b> taken for <b>",
                 escaped(classes.data()[mistake.guess]), "</b><br>", fixed(100 * mistake.confidence, 0), "% sure, ",
                 escaped(std::filesystem::path(shown.part.name_of(mistake.example)).filename().string()),
                 "</figcaption></figure>");
  }
  return html + "</div>";
}

std::string doubtful_labels(const Setup& setup, const std::vector<Index>& doubtful) {
  if (doubtful.empty()) return "<p>There are none.</p>";
  const Names& classes = setup.about.classes;
  nn::Predictor predictor(setup.model, setup.about);
  predictor.any_size = true;
  std::string html =
      "<p>Through most of training, the model preferred another class for these training examples. Some are "
      "mislabelled, and "
      "some only hard.</p><div class=mistakes>";
  for (const Index position : doubtful) {
    const RandomScope own({});
    const data::Example example = setup.source.train.examples->get(position);
    html += "<figure>";
    for (const Tensor& input : example.inputs()) html += picture(input.detach(), {});
    const auto label = setup.labels.at<Index>({position});
    const std::vector<Index> best = topk(predictor(twice(example.inputs()))[0], 2).indices.to_vector<Index>();
    html += text("<figcaption>labelled <b>", escaped(classes.data()[label]), "</b>, perhaps <b>",
                 escaped(classes.data()[best[best[0] == label ? 1 : 0]]), "</b><br>",
                 escaped(std::filesystem::path(setup.source.train.name_of(position)).filename().string()),
                 "</figcaption></figure>");
  }
  return html + "</div>";
}

}  // namespace

std::string report_html(const Setup& setup, const std::vector<Evaluation>& evaluations,
                        const std::vector<Index>& doubtful) {
  const auto result = [&](const Evaluation& of) {
    return escaped(text(setup.headline(of.scores), " on ", of.scores.examples, ' ', of.kind, " examples"));
  };
  const Evaluation& shown = evaluations[0];
  std::string html =
      text("<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>",
           "<title>tarn report</title><style>", style, "</style><h1>", result(shown), "</h1>");
  if (evaluations.size() > 1) html += "<p>And " + result(evaluations[1]) + ".</p>";
  if (shown.kind == std::string("training")) html += "<p>Nothing was held out, so expect worse on new examples.</p>";
  html += curves(setup);
  if (const Names& classes = setup.about.classes; !shown.scores.confusion.empty()) {
    html +=
        text("<div class=beside>", precision_and_recall(classes, shown.scores), most_confused(classes, shown.scores),
             classes.size() <= 200 ? confusion_matrix(classes, shown.scores) : "", "</div>");
    if (setup.labels.defined()) html += "<h2>Worst mistakes</h2>" + worst_mistakes(setup, shown);
    if (setup.can_doubt_labels()) html += "<h2>Labels that are probably wrong</h2>" + doubtful_labels(setup, doubtful);
  }
  html += "<h2>Recipe</h2><table class=words>";
  for (const auto& [subject, sentence] : setup.describe()) html += text("<tr><th>", subject, "<td>", escaped(sentence));
  return html + "</table><h2>Model</h2><pre class=wide>" + escaped(setup.layers, "\n") + "</pre></html>\n";
}

}  // namespace tarn::training
