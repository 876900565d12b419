#include "report.hpp"

#include "results.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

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
.masks{display:grid;gap:1em;grid-template-columns:repeat(auto-fill,minmax(22em,1fr));font-size:13px;overflow-wrap:anywhere}
.masks img{width:32%}.sounds .mistakes img{width:100%;height:6em}.charts figure{max-width:34em}
img{width:49%;margin-right:1%;image-rendering:pixelated}svg{width:100%}text{font-size:12px;fill:#555}
polyline{fill:none;stroke-width:1.6;stroke-linejoin:round}.grid{stroke:#e4e4e4}rect{fill:#f60;shape-rendering:crispEdges})";

Series by_epoch(const json& history, const std::string& part, const std::string& measure, const char* colour) {
  return {part == "train" ? "training" : part, colour, by_step(history, text(part, '_', measure))};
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
              chart(escaped(metric), metric_lines, {metric == "accuracy"}), chart("learning rate", {rate}), "</div>",
              is_smoothed ? "<p>Label smoothing raises the training loss, but not the validation loss.</p>" : "");
}

// So that one sees what the model hears, even if it makes no mistake.
std::string spectrograms(const Report& report) {
  const Task& task = *report.setup.task;
  std::string html =
      "<h2>Spectrograms</h2><p>Some of the sounds, with what the model says of them.</p><div class=mistakes>";
  for (Index i = 0; i < report.part.size(); i += core::ceil_div(report.part.size(), 12)) {
    const Tensor values = task.values(report.predictor(report.part.examples->get(i).input.unsqueeze(0)));
    html += figure(report, i, "<b>" + escaped(task.answer(values[0], 1).words) + "</b>");
  }
  return html + "</div>";
}

}  // namespace

std::string escaped(const std::string& name, std::string_view kept) {
  std::string out;
  for (const char c : printable(name, kept))
    out += std::string_view("&<>\"'").find(c) == std::string::npos ? std::string(1, c) : text("&#", int{c}, ';');
  return out;
}

std::vector<std::pair<double, double>> by_step(const json& history, const std::string& key) {
  std::vector<std::pair<double, double>> points;
  for (const json& epoch : history) {
    const nn::Metrics metrics = metrics_of(epoch);
    if (metrics.contains(key) && std::isfinite(metrics.at(key)))
      points.emplace_back(metrics.at("step"), metrics.at(key));
  }
  return points;
}

std::string page_start(const char* title, const char* body_class) {
  return text(
      "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'><title>",
      title, "</title><style>", style, "</style><body class=", body_class, '>');
}

std::string heading_cell(const std::string& name) { return "<th><div>" + escaped(name) + "</div>"; }

std::string table_html(const std::string& title, const Figures& table) {
  std::string html = text("<h2>", title, "</h2><p>", escaped(table.note), "</p><div class=wide><table><tr><th>");
  for (std::size_t c = 0; c + 1 < table.headings.size(); ++c) html += "<th>" + table.headings[c];
  for (const Figures::Line& line : table.rows) {
    html += "<tr>" + heading_cell(line.name);
    for (std::size_t c = 0; c < line.values.size(); ++c) html += "<td>" + table.cell(line, c);
  }
  return html + "</table></div>";
}

std::string caption(const Report& report, Index i, const std::string& html) {
  return text("<figcaption>", html, "<br>", escaped(std::filesystem::path(report.part.name_of(i)).filename().string()),
              "</figcaption>");
}

// A map of features may come from any input, so only a lone input is marked.
std::string figure(const Report& report, Index i, const std::string& html, std::optional<Index> guess) {
  const RandomScope own({});
  const data::Example example = report.part.examples->get(i);
  const bool is_marked = guess && example.more_inputs.empty();
  std::string pictures;
  for (const Tensor& input : example.inputs()) {
    const Tensor values = input.detach();
    // A table's columns have units of their own, so one would dwarf the others.
    const Tensor shown =
        values.dim() == 1 ? report.setup.about.normalization.for_model(values.unsqueeze(0))[0] : values;
    pictures += report.setup.about.conventions.sample_rate > 0
                    ? overlay(report, values, {})
                    : picture(shown, is_marked ? evidence_map(report.setup, values, *guess) : Tensor());
  }
  return "<figure>" + pictures + caption(report, i, html) + "</figure>";
}

std::string report_html(const Setup& setup, const nn::Predictor& predictor, const std::vector<Evaluation>& evaluations,
                        const std::vector<Index>& doubtful) {
  const auto result = [&](const Evaluation& of) {
    return escaped(text(setup.headline(of.scores), " on ", of.scores.examples, ' ', of.kind, " examples"));
  };
  const Evaluation& shown = evaluations[0];
  std::string html = text(page_start("tarn report", setup.about.conventions.sample_rate > 0 ? "sounds" : "plain"),
                          "<h1>", result(shown), "</h1>");
  for (const Evaluation& each : evaluations) {
    const auto& interval = each.scores.interval;
    html += text("<p>", result(each),
                 interval ? ", with a 95% interval of " + interval_in_words(setup.metric_name(), *interval) : "",
                 each.scores.more.empty() ? "" : "; ", more_in_words(each.scores), ".</p>");
  }
  if (shown.kind == std::string("training")) html += "<p>Nothing was held out, so expect worse on new examples.</p>";
  html += curves(setup);
  const Report report{setup, predictor, shown.part, shown.scores, doubtful};
  html += curve_charts(setup.task->curves(shown.scores), setup.about.classes) + setup.task->sections(report);
  if (setup.about.conventions.sample_rate > 0 && !setup.task->is_dense() && !setup.about.classes.empty())
    html += spectrograms(report);
  html += "<h2>Recipe</h2><table class=words>";
  for (const auto& [subject, sentence] : setup.describe()) html += text("<tr><th>", subject, "<td>", escaped(sentence));
  return html + "</table><h2>Model</h2><pre class=wide>" + escaped(setup.layers, "\n") + "</pre></html>\n";
}

}  // namespace tarn::training
