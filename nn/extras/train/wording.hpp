// Numbers and warnings as the trainer prints them.
#pragma once

#include <tarn/nn/predictor.hpp>

#include <cmath>
#include <iomanip>
#include <iostream>

namespace tarn::training {

/// A number with a fixed count of decimals.
inline std::string fixed(double value, int decimals) { return text(std::fixed, std::setprecision(decimals), value); }
inline std::string percent(double share) { return fixed(100 * share, 2) + "%"; }

/// Prints a line on stderr.
inline void warn(const std::string& message) { std::cerr << "tarn: warning: " << printable(message) << '\n'; }

inline void warn_if_nan(double score, const std::string& what, Index examples) {
  if (std::isnan(score)) warn(text(what, " is NaN on ", examples, " examples; does it divide 0 by 0?"));
}

}  // namespace tarn::training
