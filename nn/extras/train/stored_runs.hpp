// What `compare` reads from the folders of runs.
#pragma once

#include "chance.hpp"
#include "record.hpp"

namespace tarn::training {

/// A run's score on one part.
struct StoredScore {
  std::string metric;
  double value = 0;
  std::optional<std::pair<double, double>> interval{};
  std::uint64_t identity = 0;  ///< Of the examples, or 0 if it is not known.
  std::vector<Row> sums{};     ///< Of each example or group, if they were kept.
  json curves{};
};

struct StoredRun {
  explicit StoredRun(const std::filesystem::path& folder);

  nn::Checkpoint about;  ///< Without its tensors.
  Record record;
  std::map<std::string, StoredScore> parts;
  std::map<std::string, std::string> settings;
  bool higher_is_better = true, is_finished = false;
  std::optional<double> seconds, parameters;
  double bytes = 0;  ///< Of the weights.
};

/// One run, or the trials in a folder.
struct Candidate {
  explicit Candidate(const std::filesystem::path& folder);

  /// Whether each run has a score on that part.
  bool has(const std::string& part) const;
  std::vector<double> values(const std::string& part) const;

  std::string name;
  std::vector<StoredRun> runs;
  Index folds = 0;
};

/// How far apart chance could put the two means, 19 times in 20. Nothing if the folders do not tell.
std::optional<double> margin_of_chance(const Candidate& a, const Candidate& b, const std::string& part);

}  // namespace tarn::training
