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

/// Settles the members that are "to suit" something, for so many training examples.
void fill_in_defaults(Recipe& r, Index examples);

std::unique_ptr<optim::Optimizer> make_optimizer(const Recipe& r, const std::vector<Tensor>& parameters);

/// Whether `label` is the path of a file, as it is for NPY data, and not a column.
bool label_names_a_file(const Recipe& r);

/// Makes the paths hold in any folder.
void make_paths_absolute(Recipe& r);

/// The rest, and a random share.
std::pair<data::Part, data::Part> split(const data::Part& whole, double share, std::uint64_t seed);

/// Names each example, and splits off validation data if the source has none.
data::Source open_data(const Recipe& recipe, const data::OpenOptions& options);

}  // namespace classifier
