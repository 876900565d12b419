#pragma once

#include "recipe.hpp"

namespace tarn::training {

/// The training loss and the rate by step. Once it has many points, each stands for twice as many steps.
struct Curve {
  struct Point {
    Index last_step, steps;
    double loss_sum, lr;
  };

  void add(Index step, double loss, double lr);

  std::vector<Point> points;
  Index stride = 1;
};

/// How far a run is, beyond what a TrainingState says. It is kept in that state's notes.
struct Record {
  std::string to_text() const;
  /// Whether a checkpoint's notes are a record.
  static bool is_in(const nn::Checkpoint& checkpoint);
  /// Reads them. Throws, naming `source`, unless the record is whole.
  static Record of(const nn::Checkpoint& checkpoint, const std::filesystem::path& source);

  json recipe;
  std::vector<std::string> chosen;  ///< The settings that the user left to tarn.
  Metadata notes;
  bool stratified = true;                    ///< Whether the validation part was split off by class.
  Index examples = 0;                        ///< For training.
  std::optional<std::uint64_t> fingerprint;  ///< Of the data, if it is known.

  json history = json::array();  ///< The metrics of each finished epoch.
  Curve curve;
  double loss_sum = 0;  ///< This and the next two are of the epoch under way.
  std::vector<double> metric_sums;
  Index seen = 0;
  bool ended_early = false;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Curve::Point, last_step, steps, loss_sum, lr)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Curve, points, stride)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, recipe, chosen, notes, stratified, examples, history, curve, loss_sum,
                                   metric_sums, seen, ended_early)

/// An epoch of the history as users get it.
nn::Metrics metrics_of(const json& epoch);

}  // namespace tarn::training
