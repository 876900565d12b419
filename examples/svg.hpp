// Just enough SVG for labelled grids, boxes and curves.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>
#include <fstream>

namespace svg {

using tarn::Index;
using tarn::Tensor;
using tarn::text;

inline constexpr const char* ink = "#222";
/// Colours that readers with any colour vision can tell apart, by Okabe and Ito.
inline constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};

/// Two decimals at most, and never -0.
inline double rounded(double value) { return std::round(value * 100) / 100 + 0.0; }

class Picture {
 public:
  static constexpr double cell = 34;  ///< The side of one number in a grid.

  Picture(double width, double height)
      : body_(text(R"(<svg xmlns="http://www.w3.org/2000/svg" width=")", width, R"(" height=")", height,
                   R"(" font-family="sans-serif" font-size="13">)", '\n')) {
    box(0, 0, width, height, "white", "none");
  }

  /// `words` are markup, and `anchor` is start, middle or end.
  void label(double x, double y, const std::string& words, const char* anchor = "start", const char* colour = ink) {
    body_ += text("<text", at("x", x), at("y", y), with("text-anchor", anchor), with("fill", colour), '>', words,
                  "</text>\n");
  }

  void box(double x, double y, double width, double height, const std::string& fill, const char* edge = "#999",
           double thickness = 1) {
    body_ += text("<rect", at("x", x), at("y", y), at("width", width), at("height", height), with("fill", fill),
                  with("stroke", edge), at("stroke-width", thickness), "/>\n");
  }

  void curve(const std::vector<std::pair<double, double>>& points, const char* colour = ink, double thickness = 1.5) {
    std::string list;
    for (const auto& [x, y] : points) list += text(rounded(x), ',', rounded(y), ' ');
    body_ += text("<polyline", with("points", list), with("fill", "none"), with("stroke", colour),
                  at("stroke-width", thickness), "/>\n");
  }

  void arrow(double x, double y, double to_x, double to_y, const char* colour = ink) {
    const double angle = std::atan2(to_y - y, to_x - x);
    const auto barb = [&](double turn) {
      return std::pair(to_x - 8 * std::cos(angle + turn), to_y - 8 * std::sin(angle + turn));
    };
    curve({{x, y}, {to_x, to_y}, barb(0.45), {to_x, to_y}, barb(-0.45)}, colour);
  }

  /// A matrix or a vector as numbers, under a title. Cells where `marked` is not 0 are tinted.
  void grid(double x, double y, const std::string& title, const Tensor& values, const Tensor& marked = {}) {
    label(x, y - 8, title);
    const Index columns = values.size(-1);
    const std::vector<double> numbers = values.to_vector<double>();
    const std::vector<double> marks = (marked.defined() ? marked : values * 0).to_vector<double>();
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const auto [row, column] = std::div(static_cast<Index>(i), columns);
      const double left = x + cell * static_cast<double>(column);
      const double top = y + cell * static_cast<double>(row);
      box(left, top, cell, cell, marks[i] != 0 ? "#fde7b8" : "white");
      label(left + cell / 2, top + cell / 2 + 5, text(rounded(numbers[i])), "middle");
    }
  }

  /// A matrix as a square of grey levels, from black at 0 to white at 1.
  void image(double x, double y, double side, const Tensor& map) {
    const std::vector<Index> levels = tarn::round(tarn::clamp(map, 0, 1) * 17).to_vector<Index>();
    std::map<Index, std::string> paths;
    for (Index i = 0; i < std::ssize(levels); ++i)
      paths[levels.data()[i]] += text('M', i % map.size(1), ' ', i / map.size(1), "h1v1h-1z");
    paths.erase(0);
    box(x, y, side, side, "black", "none");
    body_ += text(R"(<svg preserveAspectRatio="none" shape-rendering="crispEdges")", at("x", x), at("y", y),
                  at("width", side), at("height", side), with("viewBox", text("0 0 ", map.size(1), ' ', map.size(0))),
                  ">\n");
    for (const auto& [level, path] : paths)
      body_ += text("<path", with("fill", text("rgb(", 15 * level, ',', 15 * level, ',', 15 * level, ')')),
                    with("d", path), "/>\n");
    body_ += "</svg>\n";
  }

  void save(const std::filesystem::path& path) const {
    std::ofstream file(path, std::ios::binary);
    tarn::check(static_cast<bool>(file << body_ << "</svg>" << std::endl), path.string(), ": cannot write the file");
  }

 private:
  static std::string with(const char* name, const std::string& value) { return text(' ', name, "=\"", value, '"'); }
  static std::string at(const char* name, double value) { return with(name, text(rounded(value))); }

  std::string body_;
};

}  // namespace svg
