#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

constexpr Index elements_touched = 5;  // About so many are read or written for each weight.

void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity) {
  dispatch_floating(weight.dtype(), [&]<class T>() {
    parallel_for(weight.numel(), elements_touched,
                 [&, w = weight.writable<T>(), g = grad.data<T>()](Index at, Index end) {
                   kernels::table<T>().sgd(step, w + at, g + at,
                                           velocity.defined() ? velocity.writable<T>() + at : nullptr, end - at);
                 });
  });
}

void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square) {
  dispatch_floating(weight.dtype(), [&]<class T>() {
    parallel_for(
        weight.numel(), elements_touched, [&, w = weight.writable<T>(), g = grad.data<T>()](Index at, Index end) {
          kernels::table<T>().adam(step, w + at, g + at, mean.writable<T>() + at, square.writable<T>() + at, end - at);
        });
  });
}

}  // namespace tarn::core::fast
