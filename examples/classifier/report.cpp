#include "report.hpp"

#include <tarn/core/image.hpp>

#include <numeric>

namespace classifier {
namespace {

using Strings = std::vector<std::string>;

constexpr const char* style = R"(
body{font:15px system-ui,sans-serif;color:#222;background:#fff;max-width:62em;margin:2em auto;padding:0 1em}
table{border-collapse:collapse}td,th{padding:.2em .55em;text-align:right;font-weight:normal}
th{color:#555;max-width:14em;overflow-wrap:anywhere}.wide{overflow-x:auto}.matrix td{border:1px solid #eee}
.up th{writing-mode:vertical-rl;text-align:right;max-height:12em}meter{width:14em}
figure{display:inline-block;vertical-align:top;width:130px;margin:.5em;font-size:13px;overflow-wrap:anywhere}
img{width:112px;image-rendering:pixelated}svg{max-width:100%}text{font-size:12px;fill:#555})";

std::string escaped(const std::string& name) {
  std::string out;
  for (const char c : printable(name))
    out += std::string_view("&<>\"'").find(c) == std::string::npos ? std::string(1, c) : text("&#", int{c}, ';');
  return out;
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    unsigned group = 0;
    for (std::size_t i = at; i < at + 3; ++i)
      group = group << 8U | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0U);
    for (unsigned i = 0; i < 4; ++i) out += at + i <= bytes.size() ? digits[group >> (18 - 6 * i) & 63U] : '=';
  }
  return out;
}

std::string chart(const json& history, const std::string& measure) {
  const std::array<std::pair<std::string, const char*>, 2> series{{{"train", "#1f6fb4"}, {"validation", "#d9730d"}}};
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const json& epoch : history) {
    for (const auto& line : series) {
      const double value = epoch.value(text(line.first, '_', measure), epoch["train_" + measure].get<double>());
      low = std::min(low, value - 1e-3);
      high = std::max(high, value + 1e-3);
    }
  }
  std::string svg =
      text("<svg width=460 height=250 role=img><text x=50 y=14>", measure,
           "</text><path d='M50 25V220H450' fill=none stroke=#bbb />", "<text x=4 y=34>", fixed(high, 3),
           "</text><text x=4 y=220>", fixed(low, 3),
           "</text><text x=56 y=238>epoch 1</text><text x=445 y=238 text-anchor=end>", history.size(), "</text>");
  for (const auto& [name, colour] : series) {
    const std::string key = text(name, '_', measure);
    if (!history[0].contains(key)) continue;
    std::string points;
    for (const json& epoch : history) {
      const double x =
          60 + 380 * (epoch["epoch"].get<double>() - 1) / std::max(static_cast<double>(history.size()) - 1, 1.0);
      const double y = 215 - 185 * (epoch[key].get<double>() - low) / (high - low);
      points += text(x, ',', y, ' ');
      svg += text("<circle cx=", x, " cy=", y, " r=3 fill=", colour, " />");
    }
    svg += text("<polyline points='", points, "' fill=none stroke=", colour,
                " stroke-width=2 /><text y=14 x=", name == "train" ? 320 : 370, " style=fill:", colour, '>', name,
                "</text>");
  }
  return svg + "</svg>";
}

std::string tables(const Strings& classes, const Scores& scores) {
  std::string bars = "<h2>Accuracy by class</h2><table>";
  std::string matrix =
      "<h2>Confusion matrix</h2><p>Rows are true classes, and columns predicted ones.</p><div class=wide><table "
      "class=matrix><tr class=up><th>";
  for (const std::string& name : classes) matrix += "<th>" + escaped(name);
  Index truth = 0;
  for (std::map<Index, Index>& guesses : scores.confusion()) {
    const Index total = std::accumulate(guesses.begin(), guesses.end(), Index{0},
                                        [](Index sum, const auto& entry) { return sum + entry.second; });
    const auto share = [&](Index count) {
      return static_cast<double>(count) / static_cast<double>(std::max<Index>(total, 1));
    };
    const std::string row = "<tr><th>" + escaped(classes.data()[truth]);
    bars += text(row, "<td><meter value=", share(guesses[truth]), "></meter><td>",
                 total > 0 ? percent(share(guesses[truth])) : "", "<td>of ", total);
    matrix += row;
    for (Index guess = 0; guess < std::ssize(classes) && classes.size() <= 200; ++guess) {
      matrix += guesses[guess] == 0 ? "<td>"
                                    : text("<td style=background:rgba(", guess == truth ? "31,111,180," : "217,115,13,",
                                           fixed(0.1 + 0.5 * share(guesses[guess]), 2), ")>", guesses[guess]);
    }
    ++truth;
  }
  return (classes.size() <= 200 ? matrix + "</table></div>" : "") + bars + "</table>";
}

// An image, the middle slice of a volume, or a line through a signal or a row of features.
std::string picture(Tensor input) {
  if (input.dim() == 4) input = input.select(1, input.size(1) / 2);
#ifdef TARN_HAS_PNG
  const bool drawable = input.dim() == 3;
#else
  const bool drawable = false;
#endif
  if (drawable && input.size(0) != 3) input = input.slice(0, 0, 1);
  if (!drawable || input.dtype() != tarn::uint8) {
    input = input.to(tarn::float64);
    input = input + (-input).max();
    input = (input / tarn::clamp_min(input.max(), 1e-300) * 255).to(tarn::uint8);
  }
  if (drawable) return "<img alt='' src='data:image/png;base64," + base64(tarn::core::encode_png(input.array())) + "'>";
  const Tensor line = input.dim() == 2 ? input[0] : input.flatten();
  const auto values = line.slice(0, 0, line.numel(), line.numel() / 256 + 1).to_vector<int>();
  std::string points;
  for (std::size_t i = 0; i < values.size(); ++i)
    points += text(112 * static_cast<double>(i) / static_cast<double>(values.size()), ',', 66 - values[i] / 4, ' ');
  return "<svg width=112 height=68><polyline fill=none stroke=#1f6fb4 points='" + points + "'/></svg>";
}

std::string mistakes(const Strings& classes, const Scores& scores, const data::Part& part) {
  const Tensor& guesses = scores.guesses;
  const auto [sure, worst] =
      tarn::topk(tarn::where(guesses == scores.labels, -1, scores.confidence), std::min<Index>(guesses.numel(), 24));
  std::string html;
  for (Index k = 0; k < worst.numel() && sure.at<double>({k}) >= 0; ++k) {
    const auto i = worst.at<Index>({k});
    html += text("<figure>", picture(part.examples->get(i).input), "<figcaption><b>",
                 escaped(classes[scores.labels.at<std::size_t>({i})]), "</b> taken for <b>",
                 escaped(classes[guesses.at<std::size_t>({i})]), "</b> (", percent(sure.at<double>({k})), ")<br>",
                 escaped(fs::path(part.names.data()[i]).filename().string()), "</figcaption></figure>");
  }
  return "<h2>Worst mistakes</h2>" + (html.empty() ? "<p>There are none.</p>" : html);
}

}  // namespace

std::string report_html(const json& history, const Strings& classes, const Scores& scores, const data::Part& part,
                        const std::string& kind) {
  return text(
      "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'><title>tarn "
      "report</title><style>",
      style, "</style><h1>", percent(scores.accuracy()), " on ", scores.labels.numel(), ' ', kind, " examples</h1>",
      chart(history, "loss"), chart(history, "accuracy"), tables(classes, scores), mistakes(classes, scores, part),
      "</html>\n");
}

}  // namespace classifier
