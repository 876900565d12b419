#pragma once

#include <tarn/core/array.hpp>

#if __has_include(<xtensor/containers/xadapt.hpp>)  // The headers moved in xtensor 0.26.
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/views/xstrided_view.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xstrided_view.hpp>
#endif

#if defined(__clang__) && __clang_major__ >= 19 && XTENSOR_VERSION_MAJOR == 0 && XTENSOR_VERSION_MINOR < 26
// Two of xtensor's own specialisations match its small vector since Clang 19. This one is closer than both.
template <class X, class T, std::size_t N>
struct xt::rebind_container<X, xt::svector<T, N, std::allocator<T>, true>> {
  using type = svector<X, N, std::allocator<X>, true>;
};
#endif

namespace tarn::core {

/// An xtensor view of `array`, whose first element is at `data`. It follows the strides, and keeps the storage alive.
template <class T>
auto adapt(const Array& array, T* data) {
  std::vector<std::size_t> shape(array.shape().begin(), array.shape().end());
  std::vector<std::ptrdiff_t> strides;
  Index span = array.numel() > 0 ? 1 : 0;
  for (int axis = 0; axis < array.rank(); ++axis) {
    strides.push_back(array.shape()[axis] == 1 ? 0 : array.strides()[axis]);  // How xtensor broadcasts.
    if (span > 0) span += (array.shape()[axis] - 1) * array.strides()[axis];
  }
  // While the view lasts it may be written to, so nothing derived from the storage can be trusted.
  const std::shared_ptr<Storage> loan = lend(array.storage());
  using Memory = xt::xbuffer_adaptor<T*, xt::smart_ownership, std::shared_ptr<Storage>>;
  const std::array length{static_cast<std::size_t>(span)};
  xt::xtensor_adaptor<Memory, 1> flat(Memory(data, length[0], loan), length);
  return xt::strided_view(std::move(flat), std::move(shape), std::move(strides), 0, xt::layout_type::dynamic);
}

}  // namespace tarn::core
