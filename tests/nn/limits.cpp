// Under a cap on memory, a limit must refuse before it allocates, and a failed allocation must do no harm.

#include "memory_cap.hpp"

namespace {

std::string with_length(const std::string& header, std::uint64_t length) {
  return std::string(reinterpret_cast<const char*>(&length), 8) + header;
}

}  // namespace

TEST_CASE("each limit on safetensors and JSON refuses under a cap of 1 GB") {
  const MemoryCap cap;
  CHECK_ERROR(parse_safetensors(with_length("{}", 100'000'001)), "100 MB");
  const std::string vast = R"({"a": {"dtype": "F32", "shape": [1000000000], "data_offsets": [0, 4000000000]}})";
  CHECK_ERROR(parse_safetensors(with_length(vast, vast.size())), "4000000000", "cut off");
  CHECK_ERROR(nn::from_json(std::string(50'000'000, '[')), "64 deep");  // NOLINT(bugprone-string-constructor)
  std::string many = "[{}";
  while (many.size() < 90'000'000) many += ",{},{},{},{},{},{},{},{}";
  CHECK_ERROR(parse_safetensors(with_length(many + "]", many.size() + 1)), "at most 3000000 values");
  std::string lists = "[[]";
  for (int i = 0; i < 2'900'000; ++i) lists += ",[]";
  CHECK_ERROR(nn::from_json(lists + "]"), "200000 layers");
}

TEST_CASE("each limit on arguments refuses under a cap of 1 GB") {
  const MemoryCap cap;
  const Index huge = Index{1} << 40;
  const Tensor x = ones({1, 1, 4, 4});
  CHECK_ERROR(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), "rank", "8");
  CHECK_ERROR(zeros({huge, huge}), "overflow");
  CHECK_ERROR(zeros({huge}), "do not fit the machine");
  CHECK_ERROR(nn::Linear(huge, 4), "do not fit the machine");
  CHECK_ERROR(max_pool2d(x, huge << 22), "2^61");
  CHECK_ERROR(adaptive_avg_pool2d(x, {huge, 3}), "do not fit the machine");
  CHECK_ERROR(max_unpool2d(x, x.to(int64), {huge, 1}), "do not fit the machine");
  CHECK_ERROR(conv2d(x, ones({1, 1, 3, 3}), {}, {.padding = {huge, 0}}), "do not fit the machine");
  CHECK_ERROR(nn::Upsample({.size = {huge, 2}})(x), "2^40");
  CHECK_ERROR(set_num_threads(257), "256");
}

TEST_CASE("a failed allocation reaches the caller, from a parallel region too, and leaves the library usable") {
  const MemoryCap cap;
  const Index live = memory_stats().live_bytes;
  CHECK_ERROR(zeros({300'000'000}), "out of memory");
  const auto in_parallel = [](auto work) { core::parallel_for(8, 1 << 20, [&](Index, Index) { work(); }); };
  CHECK_ERROR(in_parallel([] { zeros({300'000'000}); }), "out of memory");
  CHECK_THROWS_AS(in_parallel([] { std::vector<float>(300'000'000).at(0) = 1; }), std::bad_alloc);
  CHECK(memory_stats().live_bytes == live);

  // The forward pass fits, but not the gradient that it needs.
  const Tensor wide = ones({1, 1, 130'000'000}).requires_grad_();
  const Tensor weight = ones({2}).requires_grad_();
  CHECK_ERROR((max_pool1d(wide, 1000).sum() * weight.sum()).backward(), "out of memory");
  CHECK_ERROR((wide.sum() * weight.sum()).backward(), "out of memory");  // Only when the gradient is to be kept.
  CHECK(!weight.grad().defined());
  (weight * ones({100'000, 1})).sum().backward();
  CHECK_CLOSE(weight.grad(), full({2}, 100'000), 0);
}

TEST_CASE("pooling under NoGrad allocates its output and little else") {
  const Using two(simd_level(), 2);
  const NoGrad no_grad;
  const std::vector<Pooler> poolers{Pooler::max("max", 2, 3, {.stride = 2, .padding = 1}),
                                    Pooler::avg("avg", 2, 3, {.stride = 1, .dilation = 2}),
                                    Pooler::lp("lp", 2, 1.5, 2, {}),
                                    Pooler::adaptive_max("adaptive_max", 2, 1),
                                    Pooler::adaptive_avg("adaptive_avg", 2, 7),
                                    Pooler::fractional_max("fractional", 2, 2, {.output_ratio = 0.7})};
  const Tensor planar = rand({1, 16, 500, 500});
  for (const Tensor& x : {planar, planar.channels_last()}) {
    for (const Pooler& pool : poolers) {
      CAPTURE(pool.describe(), x.strides());
      release_cached_memory();
      const Tensor y = pool(x);
      CHECK(memory_stats().peak_bytes - memory_stats().live_bytes < 1'000'000);  // The input has 16 MB.
    }
  }
}
