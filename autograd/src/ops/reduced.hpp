#pragma once

#include "shared.hpp"

namespace tarn {

/// The checked axes of a reduction, and the shapes that go with them.
struct Reduced {
  Reduced(std::string_view op, const Shape& input, const Axes& wanted, bool keepdim);

  Shape axes, kept, result;
  Index count = 1;  ///< Elements that go into each result.
};

}  // namespace tarn
