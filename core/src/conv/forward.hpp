#pragma once

#include <numeric>

#include "filters.hpp"

namespace tarn::core {

/// Where the outputs of a forward pass go, and their last step.
template <class T>
struct Target {
  T* data;
  Shape pitch;  ///< Between output pixels.
  kernels::Finish<T> finish;

  T* at(const ConvBlock& block, const Shape& steps) const {
    return data + std::inner_product(steps.begin(), steps.end(), block.first.begin(), Index{0});
  }
};

/// A forward pass over channels-last `x`, by the method of the plan.
template <class T>
void correlate(const ConvPlan& plan, const T* x, const PackedFilters<T>& filters, const Target<T>& y);

}  // namespace tarn::core
