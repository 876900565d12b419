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

/// With five digits or more, and no exponent unless it is very large or small.
inline std::string significant(double value) {
  return std::abs(value) >= 1e4 && std::abs(value) < 1e12 ? fixed(value, 0) : text(std::setprecision(5), value);
}

/// As in "accuracy 92.50%".
inline std::string metric_in_words(const std::string& name, double value) {
  if (name == "accuracy") return name + ' ' + percent(value);
  if (name == "f1" || name == "dice") return name + ' ' + fixed(value, 4);
  return printable(name) + ' ' + (name == "rmse" ? significant(value) : text(std::setprecision(4), value));
}

/// Prints a line on stderr.
inline void warn(const std::string& message) { std::cerr << "tarn: warning: " << printable(message) << '\n'; }

inline void warn_if_nan(double score, const std::string& what, Index examples) {
  if (std::isnan(score)) warn(text(what, " is NaN on ", examples, " examples; does it divide 0 by 0?"));
}

}  // namespace tarn::training
