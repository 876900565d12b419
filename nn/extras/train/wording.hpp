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

/// A value of the metric of that name.
inline std::string value_in_words(const std::string& metric, double value) {
  if (metric == "accuracy") return percent(value);
  if (metric == "f1" || metric == "dice") return fixed(value, 4);
  return metric == "rmse" ? significant(value) : text(std::setprecision(4), value);
}

/// As in "accuracy 92.50%".
inline std::string metric_in_words(const std::string& metric, double value) {
  return printable(metric) + ' ' + value_in_words(metric, value);
}

/// As in "auc 0.9812, f1 0.9301".
inline std::string more_in_words(const nn::Scores& scores) {
  std::vector<std::string> each;
  for (auto [name, value] : std::vector<std::pair<std::string, double>>(scores.more.begin(), scores.more.end())) {
    std::ranges::replace(name, '_', ' ');
    each.push_back(text(name, ' ', std::setprecision(4), value));
  }
  return joined(each);
}

/// Prints a line on stderr.
inline void warn(const std::string& message) { std::cerr << "tarn: warning: " << printable(message) << '\n'; }

inline void warn_if_nan(double score, const std::string& what, Index examples) {
  if (std::isnan(score)) warn(text(what, " is NaN on ", examples, " examples; does it divide 0 by 0?"));
}

}  // namespace tarn::training
