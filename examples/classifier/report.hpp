#pragma once

#include "predictor.hpp"

namespace classifier {

/// A page that needs no other file: curves from the epochs' metrics, and how `scores` came out on `part`, which is
/// called `kind` data.
std::string report_html(const json& history, const std::vector<std::string>& classes, const Scores& scores,
                        const data::Part& part, const std::string& kind);

}  // namespace classifier
