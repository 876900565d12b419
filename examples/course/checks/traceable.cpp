#include "traceable.hpp"

#include "check.hpp"

TARN_EXERCISE(traceable) {
  const Limit layer;
  const auto fast = nn::compile(layer);
  expect_close(fast(tarn::tensor({0.5F, -0.25F})), tarn::tensor({0.5F, -0.25F}), "a small input stays as it is");
  expect_close(fast(tarn::tensor({2.0F, -4.0F})), tarn::tensor({0.5F, -1.0F}), "a large one is scaled");
  expect(fast.why_eager().empty(),
         "it runs as a graph" + (fast.why_eager().empty() ? "" : ", but " + fast.why_eager()));
}
