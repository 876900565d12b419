// An array of pond's as one of xtensor's, on which a whole formula runs as one loop.
#pragma once

#if __has_include(<xtensor/containers/xadapt.hpp>)  // The headers moved in xtensor 0.26.
#include <xtensor/containers/xadapt.hpp>
#else
#include <xtensor/xadapt.hpp>
#endif

#include <stdexcept>

#include "pond.hpp"

namespace pond {

/// All elements of a contiguous array, in one line. It shares the memory, so `flat(x) = 2.0F * flat(y)` changes x.
inline auto flat(const Array& x) {
  if (x.strides != dense_strides(x.shape)) throw std::invalid_argument("`flat` needs a contiguous array.");
  const std::array length{static_cast<std::size_t>(numel(x.shape))};
  return xt::adapt(static_cast<float*>(x.data), length[0], xt::no_ownership(), length);
}

/// Give the array a name first. A temporary one would be freed while the view still points at it.
void flat(Array&& temporary) = delete;

}  // namespace pond
