// report.html, and the parts that it is made of.
#pragma once

#include "setup.hpp"

namespace tarn::training {

/// How the trained model did on one part of the data.
struct Evaluation {
  const char* kind;  ///< validation, test or training.
  data::Part part;
  nn::Scores scores;
};

/// A page that needs no other file. It goes into the detail of the first evaluation, and shows the `doubtful`
/// training examples.
std::string report_html(const Setup& setup, const std::vector<Evaluation>& evaluations,
                        const std::vector<Index>& doubtful);

struct Series {
  std::string name;
  const char* colour;
  std::vector<std::pair<double, double>> points{};  ///< In the order of x, which is the step.
};

/// An SVG line chart with labelled axes and a legend. The title and the names are HTML.
std::string chart(const std::string& title, const std::vector<Series>& lines, bool in_percent = false);

/// Where in one example the model found support for a class: a map of its spatial shape, or of its features, from 0 to
/// 1. Undefined if no gradient reaches back from that class.
Tensor evidence_map(const Setup& setup, const Tensor& input, Index guess);

/// HTML for an image or a slice of a volume, or for a line through a signal or a row of features, with that map if
/// there is one.
std::string picture(Tensor input, Tensor evidence);

}  // namespace tarn::training
