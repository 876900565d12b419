#include "adaptive_windows.hpp"

#include "check.hpp"

TARN_EXERCISE(adaptive_windows) {
  for (const auto& [inputs, outputs] : {std::pair(6, 3), std::pair(7, 3), std::pair(3, 5)}) {
    // In a rising signal, the maximum of a window is its last position. In a falling one, it is its first.
    const Tensor rising = tarn::arange(inputs).unsqueeze(0);
    const Tensor bounds =
        tarn::cat({-tarn::adaptive_max_pool1d(-rising, outputs), tarn::adaptive_max_pool1d(rising, outputs) + 1});
    std::vector<Tensor> mine;
    for (Index output = 0; output < outputs; ++output) {
      const auto [first, end] = window(output, outputs, inputs);
      mine.push_back(tarn::tensor({first, end}));
    }
    expect_close(tarn::stack(mine, 1), bounds,
                 tarn::text("the firsts and ends for ", inputs, " inputs and ", outputs, " outputs"));
  }
}
