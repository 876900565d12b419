#pragma once

#include "shared.hpp"

namespace tarn {

/// The checked axes of a reduction, and the shapes that go with them.
struct Reduced {
  Reduced(std::string_view op, const Shape& input, const Axes& wanted, bool keepdim);

  /// That of a reduction of x.
  Array outline(const Array& x, DType dtype) const { return outline_like(x, kept, dtype).reshape(result); }
  bool operator==(const Reduced&) const = default;

  Shape axes, kept, result;
  Index count = 1;  ///< Elements that go into each result.
};

}  // namespace tarn
