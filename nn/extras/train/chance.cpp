#include "chance.hpp"

#include <tarn/core/random.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace tarn::training {
namespace {

constexpr double normal_95 = 1.959964;

void add_to(Row& total, const Row& row) {
  total.resize(row.size());
  for (std::size_t i = 0; i < row.size(); ++i) total[i] += row[i];
}

}  // namespace

Row total_of(const std::vector<Row>& rows) {
  Row total;
  for (const Row& row : rows) add_to(total, row);
  return total;
}

std::vector<Row> by_group(const std::vector<Row>& rows, const std::vector<Index>& groups) {
  if (groups.empty()) return rows;
  std::map<Index, std::size_t> places;
  std::vector<Row> totals;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::size_t place = places.try_emplace(groups.at(i), places.size()).first->second;
    totals.resize(places.size());
    add_to(totals[place], rows[i]);
  }
  return totals;
}

std::pair<double, double> bootstrap(const std::vector<Row>& rows, const std::function<double(const Row&)>& score) {
  const auto draws = static_cast<std::size_t>(std::clamp<Index>(4'000'000 / std::ssize(rows), 200, 2000));
  RandomState stream{};
  std::vector<double> scores(draws);
  for (double& one : scores) {
    Row total;
    for (std::size_t i = 0; i < rows.size(); ++i) add_to(total, rows.data()[stream.below(std::ssize(rows))]);
    one = score(total);
  }
  std::ranges::sort(scores);
  return {scores[draws / 40], scores[draws - 1 - draws / 40]};
}

std::pair<double, double> wilson(double right, double all) {
  const double z2 = normal_95 * normal_95;
  const double centre = (right + z2 / 2) / (all + z2);
  const double reach = normal_95 * std::sqrt(right * (all - right) / std::max(all, 1.0) + z2 / 4) / (all + z2);
  return {std::max(centre - reach, 0.0), std::min(centre + reach, 1.0)};
}

Spread::Spread(const std::vector<double>& values) : count(static_cast<double>(values.size())) {
  for (const double value : values) mean += value / count;
  for (const double value : values) variance += (value - mean) * (value - mean) / std::max(count - 1, 1.0);
}

double student_t(double degrees_of_freedom) {
  constexpr std::array few{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  const double whole = std::max(std::floor(degrees_of_freedom), 1.0);
  return whole < 10 ? few.at(static_cast<std::size_t>(whole) - 1) : normal_95 + 2.372 / whole + 3.1 / (whole * whole);
}

}  // namespace tarn::training
