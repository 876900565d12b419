#include "more_ops.hpp"

#include "check.hpp"

TARN_EXERCISE(more_ops) {
  for (const Tensor& point : {tarn::tensor({3.0, 2.0}), tarn::tensor({-1.0, 4.0})}) {
    tiny::Tape tape;
    const Value a = tape.leaf(point.at<double>({0}));
    const Value b = tape.leaf(point.at<double>({1}));
    point.requires_grad_();
    const auto compare = [&](Value mine, const Tensor& right, const char* name) {
      const std::vector<double> slopes = tape.backward(mine);
      expect_close(tarn::tensor({mine.number(), slopes[a.position], slopes[b.position]}),
                   tarn::cat({right.reshape({1}), tarn::grad(right, {point})[0]}),
                   tarn::text("the value and slopes of ", name, " at ", point));
    };
    compare(divide(a, b), point[0] / point[1], "a / b");
    compare(maximum(a, b), tarn::maximum(point[0], point[1]), "max(a, b)");
  }
}
