#include <cmath>

#include "report.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

// A range of values with ticks at round numbers, and the pixels that it is drawn between.
class Axis {
 public:
  Axis(double low, double high, double first_pixel, double last_pixel) : first_(first_pixel), last_(last_pixel) {
    const double span = high - low > 1e-9 * std::abs(high) ? high - low : high != 0 ? std::abs(high) : 1;
    const double power = std::pow(10, std::floor(std::log10(span / 5)));
    const double rough = span / 5 / power;
    tick_ = power * (rough > 5 ? 10 : rough > 2 ? 5 : rough > 1 ? 2 : 1);
    first_tick_ = std::floor(low / tick_);
    ticks_ = std::max(std::ceil(high / tick_) - first_tick_, 1.0);
  }

  double pixel(double value) const { return first_ + (last_ - first_) * (value / tick_ - first_tick_) / ticks_; }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= ticks_; ++i) values.push_back((first_tick_ + i) * tick_);
    return values;
  }

 private:
  double first_, last_, tick_, first_tick_, ticks_;
};

}  // namespace

const char* colour_number(std::size_t number) {
  constexpr std::array colours{blue,      orange,    "#2a8c3c", "#b02a7a", "#6b4fbb",
                               "#0b8a8f", "#8a6d00", "#c4302b", "#555555", "#7a4a21"};
  return colours.at(number % colours.size());
}

std::string curve_charts(const json& curves, const Strings& names) {
  constexpr std::array<std::array<const char*, 3>, 3> kinds{
      {{"roc", "ROC: recall", "false positive rate"},
       {"precision_recall", "precision", "recall"},
       {"calibration", "calibration: share that is right", "probability"}}};
  std::string html;
  for (const auto& [kind, title, across] : kinds) {
    if (!curves.contains(kind)) continue;
    std::vector<Series> lines;
    for (const auto& [name, curve] : curves[kind].items()) {
      const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      Series& line = lines.emplace_back(Series{escaped(name), colour_number(place < names.size() ? place : 0)});
      for (std::size_t i = 0; i < curve.at("x").size(); ++i)
        line.points.emplace_back(curve["x"].at(i), curve.at("y").at(i));
    }
    if (kind != kinds[1][0]) lines.push_back({"", "#bbbbbb", {{0, 0}, {1, 1}}});
    html += chart(title, lines, {.across = across});
  }
  return html.empty() ? "" : "<div class=charts>" + html + "</div>";
}

std::string chart(const std::string& title, const std::vector<Series>& lines, const ChartOptions& options) {
  constexpr double left = 52, right = 380, top = 12, bottom = 200;
  double low = HUGE_VAL, high = -HUGE_VAL;
  double first_x = options.across == "step" ? 0 : HUGE_VAL, last_x = options.across == "step" ? 5 : -HUGE_VAL;
  for (const Series& line : lines) {
    for (const auto& [x, value] : line.points) {
      low = std::min(low, value);
      high = std::max(high, value);
      first_x = std::min(first_x, x);
      last_x = std::max(last_x, x);
    }
  }
  if (!std::isfinite(high - low)) return "";
  const Axis across(first_x, last_x, left, right);
  const Axis up(low, high, bottom, top);

  std::string legend;
  std::string svg = "<svg viewBox='0 0 400 238' role=img>";
  for (const double value : up.ticks()) {
    const std::string y = fixed(up.pixel(value), 1);
    svg += text("<path class=grid d='M", left, ' ', y, 'H', right, "'/><text x=", left - 6, " y=", y,
                " dy=4 text-anchor=end>", options.in_percent ? text(100 * value, '%') : text(value), "</text>");
  }
  for (const double step : across.ticks())
    svg += text("<text x=", fixed(across.pixel(step), 1), " y=", bottom + 16, " text-anchor=middle>", step, "</text>");
  svg += text("<text x=", (left + right) / 2, " y=234 text-anchor=middle>", options.across, "</text>");
  for (const Series& line : lines) {
    std::string points;
    for (const auto& [step, value] : line.points) {
      const std::string x = fixed(across.pixel(step), 1);
      const std::string y = fixed(up.pixel(value), 1);
      if (line.is_line) points += text(x, ',', y, ' ');
      if (!line.is_line || line.points.size() <= 30)
        svg +=
            text("<circle cx=", x, " cy=", y, line.is_line ? " r=3" : " r=2 opacity=.45", " fill=", line.colour, " />");
    }
    svg += text("<polyline points='", points, "' stroke=", line.colour, " />");
    if (!line.points.empty() && !line.name.empty())
      legend += text(" <span style=color:", line.colour, '>', line.name, "</span>");
  }
  return text("<figure><figcaption><b>", title, "</b>", legend, "</figcaption>", svg, "</svg></figure>");
}

}  // namespace tarn::training
