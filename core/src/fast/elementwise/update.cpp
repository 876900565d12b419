#include <tarn/core/parallel.hpp>
#include <tarn/core/update.hpp>

#include "fast/table.hpp"

namespace tarn::core {
namespace {

// Calls `row(weights, grads, offset, length)` on parts of the weight, in row-major order as the optimiser's state is.
template <class Row>
void update(const Array& weight, const Array& grad, Row row) {
  const Array weights = weight.contiguous();
  const Array grads = grad.contiguous();
  dispatch_floating(weight.dtype(), [&]<class T>() {
    T* w = weights.writable<T>();
    const T* g = grads.data<T>();
    parallel_for(weight.numel(), 2, [&](Index begin, Index end) { row(w + begin, g + begin, begin, end - begin); });
  });
  if (weights.storage() != weight.storage()) weight.copy_from(weights);
}

}  // namespace

void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity) {
  update(weight, grad, [&]<class T>(T* w, const T* g, Index at, Index n) {
    kernels::table<T>().sgd(step, w, g, velocity.defined() ? velocity.writable<T>() + at : nullptr, n);
  });
}

void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square) {
  update(weight, grad, [&]<class T>(T* w, const T* g, Index at, Index n) {
    kernels::table<T>().adam(step, w, g, mean.writable<T>() + at, square.writable<T>() + at, n);
  });
}

}  // namespace tarn::core
