#include "fast/pool/pool_plan.hpp"
#include "support.hpp"

TEST_CASE("a pooling plan is kept, says its method, and runs into given memory") {
  using core::fast::PoolMethod;
  using Plan = core::fast::PoolPlan<float>;
  const core::fast::PoolKind maxima{core::fast::Pass::forward, core::fast::Reducer::max};
  const auto plan = [&](const Shape& input, const Size& kernel, Index stride, Layout layout) {
    return Plan::cached(core::WindowRule::sliding("max", 2, kernel, stride, 0, 1, false).on(input), layout, maxima);
  };
  on_each_level([&] {
    if (simd_level() == "scalar") return;
    CHECK(plan({2, 32, 8, 8}, 2, 2, Layout::channels_last)->method() == PoolMethod::by_channels);
    CHECK(plan({2, 3, 64, 64}, 2, 2, Layout::planar)->method() == PoolMethod::by_columns);
    CHECK(plan({2, 3, 64, 64}, 3, 1, Layout::planar)->method() == PoolMethod::two_passes);
    CHECK(plan({2, 3, 1, 64}, {1, 3}, 1, Layout::planar)->method() == PoolMethod::along_rows);
    CHECK(plan({2, 3, 64, 64}, 64, 1, Layout::planar)->method() == PoolMethod::by_taps);

    const auto small = plan({1, 1, 2, 4}, 2, 2, Layout::planar);
    CHECK(small == plan({1, 1, 2, 4}, 2, 2, Layout::planar));
    const Tensor x = arange(8, float32);
    const Tensor y = zeros({3});
    small->run({x.array().data<float>(), y.array().mutable_data<float>()});
    CHECK_CLOSE(y, tensor({5, 7, 0}), 0);
  });
}

TEST_CASE("plans are dropped when there are many, without harm") {
  const Tensor x = arange(4500, float32).unsqueeze(0);
  for (Index length = 2; length <= 4500; ++length)
    REQUIRE(max_pool1d(x.slice(1, 0, length), 2, {.stride = 1}).at<Index>({0, -1}) == length - 1);
}
