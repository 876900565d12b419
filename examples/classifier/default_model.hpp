#pragma once

#include "common.hpp"

namespace classifier {

/// A JSON model for examples of this shape: a small CNN, or for plain features a small perceptron.
std::string default_model(const Shape& input, Index classes);

}  // namespace classifier
