#pragma once

#include "setup.hpp"

namespace tarn::training {

/// How the trained model did on one part of the data.
struct Verdict {
  const char* kind;  ///< validation, test or training.
  data::Part part;
  nn::Scores scores;
};

/// A page that needs no other file. It goes into the detail of the first verdict.
std::string report_html(const Setup& setup, const nn::Predictor& predictor, const std::vector<Verdict>& verdicts);

}  // namespace tarn::training
