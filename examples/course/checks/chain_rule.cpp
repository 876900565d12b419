#include "chain_rule.hpp"

#include "check.hpp"

TARN_EXERCISE(chain_rule) {
  for (const Tensor& point : {tarn::tensor({0.5, -1.0, 3.0}), tarn::tensor({-2.0, 0.25, 0.5})}) {
    const Slopes mine = slopes(point.at<double>({0}), point.at<double>({1}), point.at<double>({2}));
    point.requires_grad_();
    (-tarn::log(tarn::sigmoid(point[0] * point[2] + point[1]))).backward();
    expect_close(tarn::tensor({mine.by_w, mine.by_b, mine.by_x}), point.grad(),
                 tarn::text("the slopes at w, b, x = ", point));
  }
}
