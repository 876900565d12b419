#include "strided_conv.hpp"

#include "check.hpp"

TARN_EXERCISE(strided_conv) {
  const Tensor x = tarn::tensor({1.0, 2.0, 0.0, -1.0, 3.0, 1.0, 4.0, 2.0});
  const Tensor w = tarn::tensor({1.0, 10.0, 100.0});
  for (const auto& [stride, padding] : {std::pair(1, 0), std::pair(2, 0), std::pair(1, 1), std::pair(3, 2)}) {
    const std::vector<double> y = convolve(x.to_vector<double>(), w.to_vector<double>(), stride, padding);
    const Tensor right =
        tarn::conv1d(x.reshape({1, 1, -1}), w.reshape({1, 1, -1}), {}, {.stride = stride, .padding = padding});
    expect_close(tarn::from_vector(y, {std::ssize(y)}), right.flatten(),
                 tarn::text("stride ", stride, ", padding ", padding));
  }
}
