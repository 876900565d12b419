#include <tarn/core/step_loop.hpp>

#include "fast/fast.hpp"

namespace tarn::core {

void StepLoop::run(bool reverse) const {
  if (body_.empty() || body_[0].target.numel() == 0) return;
  if (has_simd()) return fast::run_steps(body_, reverse);
  const Index steps = body_[0].target.size(0);
  for (Index i = 0; i < steps; ++i) {
    const auto now = [t = reverse ? steps - 1 - i : i](const Array& all) {
      return all.defined() ? all.slice(0, t, t + 1).reshape(all.shape().without(0)) : all;
    };
    for (const auto& [target, formula, in] : body_) {
      now(target).copy_from(formula ? core::map(*formula, {now(in[0]), now(in[1])}, target.dtype())
                                    : matmul(now(in[0]), in[1], {.shift = in[2]}));
    }
  }
}

}  // namespace tarn::core
