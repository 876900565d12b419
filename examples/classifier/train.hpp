#pragma once

#include "recipe.hpp"

namespace classifier {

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
