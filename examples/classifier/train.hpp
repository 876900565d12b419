#pragma once

#include "common.hpp"

namespace classifier {

/// All that decides a run's result, besides the data and the model. A checkpoint keeps it, for resuming.
struct Recipe {
  std::string data, label, channels = "auto", optimizer = "adamw";
  Index epochs = 0, batch_size = 64, crop = 0;  ///< 0 epochs is "to suit the data".
  double lr = 0, weight_decay = -1;             ///< These are "to suit the optimiser".
  double label_smoothing = 0.1, validation = 0.1;
  std::uint64_t seed = 0;
  bool flip = false;
};

struct TrainOptions {
  Recipe recipe;
  std::string model, weights, out;
  std::vector<Index> shape;
  bool resume = false, overwrite = false, profile = false;
  std::vector<std::string> given;  ///< The names of the Recipe's members that the command line set.
};

/// Returns the exit status.
int train(const TrainOptions& options);

}  // namespace classifier
