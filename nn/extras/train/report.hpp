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

/// What a task's sections of the report are about.
struct Report {
  const Setup& setup;
  const nn::Predictor& predictor;
  const data::Part& part;
  const nn::Scores& scores;
  const std::vector<Index>& doubtful;  ///< Training examples whose label is probably wrong.
};

/// A page that needs no other file. It goes into the detail of the first evaluation.
std::string report_html(const Setup& setup, const nn::Predictor& predictor, const std::vector<Evaluation>& evaluations,
                        const std::vector<Index>& doubtful);

inline constexpr const char* blue = "#1f6fb4";
inline constexpr const char* orange = "#c25e00";

/// Colours that can be told apart, in turn.
const char* colour_number(std::size_t number);

/// All before a page's first heading.
std::string page_start(const char* title, const char* body_class = "plain");
/// Text as HTML. Of the control characters, those in `kept` stay.
std::string escaped(const std::string& name, std::string_view kept = "");
std::string heading_cell(const std::string& name);
std::string table_html(const std::string& title, const Figures& table);
/// Some HTML, and below it the name of example `i`.
std::string caption(const Report& report, Index i, const std::string& html);
/// That example's inputs over such a caption. It marks what supports the class `guess`, if there is one.
std::string figure(const Report& report, Index i, const std::string& html, std::optional<Index> guess = {});

struct Series {
  std::string name{};
  const char* colour;
  std::vector<std::pair<double, double>> points{};  ///< For a line, in the order of x.
  bool is_line = true;
};

struct ChartOptions {
  bool in_percent = false;
  std::string across = "step";  ///< What x is. Steps begin at 0.
};

/// An SVG chart with labelled axes and a legend. The title and the names are HTML.
std::string chart(const std::string& title, const std::vector<Series>& lines, const ChartOptions& options = {});

/// A metric of each epoch that has it, by the epoch's step.
std::vector<std::pair<double, double>> by_step(const json& history, const std::string& key);
/// Charts of what `curves_of` gives. Each line has the colour of its place among the `names`.
std::string curve_charts(const json& curves, const Strings& names);

/// Where in one example the model found support for a class: a map of its spatial shape, or of its features, from 0 to
/// 1. Undefined if no gradient reaches back from that class.
Tensor evidence_map(const Setup& setup, const Tensor& input, Index guess);

/// HTML for an image or a slice of a volume, or for a line through a signal or a row of features, with that map if
/// there is one.
std::string picture(Tensor input, Tensor evidence);
/// HTML for any input or a sound's spectrogram, under a mask if there is one.
std::string overlay(const Report& report, const Tensor& input, const Tensor& mask);

/// Bytes as text for a page.
std::string base64(std::string_view bytes);

}  // namespace tarn::training
