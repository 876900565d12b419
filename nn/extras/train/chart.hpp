#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tarn::training {

struct Series {
  std::string name;
  const char* colour;
  std::vector<std::pair<double, double>> points{};  ///< In the order of x, which is the step.
};

/// An SVG line chart with labelled axes and a legend. The title and the names are HTML.
std::string chart(const std::string& title, const std::vector<Series>& lines, bool in_percent = false);

}  // namespace tarn::training
