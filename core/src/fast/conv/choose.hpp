// The one place where a convolution's method is chosen.
#pragma once

#include "fast/conv/depthwise.hpp"
#include "fast/conv/direct.hpp"
#include "fast/conv/winograd.hpp"

namespace tarn::core::fast {

template <class T, class Method>
std::unique_ptr<const ConvMethod<T>> plan_method(const ConvShape& shape, Index least_blocks) {
  return std::make_unique<Method>(shape, least_blocks);
}

template <class T, class... Methods>
std::unique_ptr<const ConvMethod<T>> cheapest_of(const ConvShape& shape, Index least_blocks) {
  const std::array costs{(Methods::applies(shape) ? Methods::cost(shape) : HUGE_VAL)...};
  const std::array planners{&plan_method<T, Methods>...};
  const auto cheapest = std::min_element(costs.begin(), costs.end()) - costs.begin();
  return planners.data()[cheapest](shape, least_blocks);
}

/// The cheapest method that applies. Its blocks are about a multiple of `least_blocks`, if there is work for so many.
template <class T>
std::unique_ptr<const ConvMethod<T>> choose_method(const ConvShape& shape, Index least_blocks) {
  return cheapest_of<T, Direct<T>, Depthwise<T>, Winograd<T>>(shape, least_blocks);
}

}  // namespace tarn::core::fast
