#pragma once

#include "common.hpp"

namespace classifier {

struct UseOptions {
  std::string checkpoint, format = "table";
  std::vector<std::string> inputs;
  DataFlags data;
  std::vector<Index> shape;
  Index passes = 1, top = 3, batch_size = 0;
};

/// The commands of these names.
void eval(const UseOptions& options);
void predict(const UseOptions& options);
void summary(const UseOptions& options);

}  // namespace classifier
