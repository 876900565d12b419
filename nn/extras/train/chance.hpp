// How far a score may be from what other examples, or other seeds, would give. docs/evaluation.md has the methods.
#pragma once

#include <tarn/core/shape.hpp>

#include <functional>
#include <vector>

namespace tarn::training {

using Row = std::vector<double>;

/// The sums of all rows.
Row total_of(const std::vector<Row>& rows);
/// The rows of each group added up. Without groups, the rows themselves.
std::vector<Row> by_group(const std::vector<Row>& rows, const std::vector<Index>& groups);
/// The middle 95% of what `score` gives for the totals of rows that are drawn with replacement.
std::pair<double, double> bootstrap(const std::vector<Row>& rows, const std::function<double(const Row&)>& score);
/// Wilson's 95% interval for a share, which unlike the bootstrap's is not empty when all are right.
std::pair<double, double> wilson(double right, double all);

/// Of some runs' scores.
struct Spread {
  explicit Spread(const std::vector<double>& values);

  double count, mean = 0, variance = 0;  ///< The variance is the sample's, and 0 for one value.
};

/// Student's t, within which 95% lie.
double student_t(double degrees_of_freedom);

}  // namespace tarn::training
