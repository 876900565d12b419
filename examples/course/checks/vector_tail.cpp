#include "vector_tail.hpp"

#include "check.hpp"

TARN_EXERCISE(vector_tail) {
  for (const std::size_t channels : {16U, 19U, 3U}) {
    const Tensor image = tarn::randint(0, 9, {5, static_cast<Index>(channels)}).to(tarn::float32);
    std::vector<float> sums(channels + 1, -1);
    channel_sums(image.array().data<float>(), 5, channels, sums.data());
    expect_close(tarn::from_vector(sums, {std::ssize(sums)}), tarn::cat({image.sum(0), tarn::full({1}, -1)}),
                 tarn::text(channels, " channels, and the -1 after them is left alone"));
  }
}
