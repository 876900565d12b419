#pragma once

#include <tarn/core/shape.hpp>

#include <string>

namespace classifier {

struct TrainOptions {
  std::string data, model, out = "runs/latest";
  tarn::Index epochs = 3, batch_size = 64;
  double lr = 0.01, weight_decay = 0.05, label_smoothing = 0.1;
  std::uint64_t seed = 0;
  bool profile = false;
};

void train(const TrainOptions& options);

}  // namespace classifier
