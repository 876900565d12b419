#include <tarn/core/finally.hpp>

#include "support.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

TEST_CASE("A tensor views the application's memory, with its strides") {
  std::vector<float> rows{1, 2, -1, 3, 4, -1};
  const Tensor view = from_blob(rows.data(), {2, 2}, {3, 1});
  const Tensor column = view.transpose(0, 1)[1];
  rows[4] = 5;
  CHECK_CLOSE(column, tensor({2.0F, 5.0F}), 0);
  column += 10;
  view[0][0].copy_(7);
  CHECK(rows == std::vector<float>{7, 12, -1, 3, 15, -1});

  // A gradient is of the values that the op saw.
  const Tensor weight = ones({2}).requires_grad_();
  const Tensor loss = (weight * column).sum();
  rows[1] = 0;
  loss.backward();
  CHECK_CLOSE(weight.grad(), tensor({12.0F, 15.0F}), 0);
  CHECK_ERROR(from_blob(rows.data(), {2, 2}, {-3, 1}), "from_blob", "(-3, 1)");
  CHECK_ERROR(from_blob(rows.data(), {2, 2}, {1}), "each axis of (2, 2)");
}

#ifdef __linux__
TEST_CASE("No op reads past the end of the application's memory") {
  constexpr std::size_t page = 1 << 16;
  auto* pages =
      static_cast<float*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const core::Finally unmap([&] { munmap(pages, 2 * page); });
  float* end = pages + page / sizeof(float);
  REQUIRE(mprotect(end, page, PROT_NONE) == 0);
  const Tensor view = from_blob(end - 105, {1, 3, 5, 7});
  nn::Sequential model(nn::ReLU(), nn::Conv2d(3, 2, 3), nn::MaxPool2d(2));
  const nn::Compiled compiled = nn::compile(model);
  const auto turned =
      nn::compile(nn::Forward([](const std::vector<Tensor>& x) { return std::vector{exp(x[0].transpose(2, 3))}; }));
  const NoGrad no_grad;
  for (int call = 0; call < 4; ++call) {
    const Tensor own = randn(view.shape());
    view.copy_(own);
    view *= 2;
    CHECK_CLOSE(view.channels_last(), 2 * own, 0);
    CHECK_SUMS(view.sum(3), 2 * own.sum(3), 1e-6);
    CHECK_SUMS(compiled(view), model(2 * own), 1e-5);
    CHECK_CLOSE(turned({view})[0], exp(2 * own.transpose(2, 3)), 1e-6);
  }
}
#endif
