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
  /// Reads that, or what tarn 0.1 wrote. Throws, naming `source`, unless it is whole.
  static Record from_text(const std::string& notes, const std::filesystem::path& source);

  json recipe;
  std::vector<std::string> chosen;  ///< The settings that the user left to tarn.
  Metadata notes;
  bool stratified = true;                    ///< Whether the validation part was split off by class.
  Index examples = 0;                        ///< For training.
  std::optional<std::uint64_t> fingerprint;  ///< Of the data. Runs of tarn 0.1 have none.

  json history = json::array();  ///< The metrics of each finished epoch.
  Curve curve;
  double loss_sum = 0, metric_sum = 0, metric_weight = 0;  ///< These and `seen` are of the epoch under way.
  Index seen = 0;
  bool ended_early = false;
};

/// An epoch of the history as users get it.
nn::Metrics metrics_of(const json& epoch);

}  // namespace tarn::training
