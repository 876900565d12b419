// Under a cap on memory, a limit must refuse before it allocates, and a failed allocation must do no harm.
#include <tarn/core/formats.hpp>
#include <tarn/core/image.hpp>

#include <sys/resource.h>
#include <fstream>

#include "support.hpp"

namespace {

class MemoryCap {
 public:
  MemoryCap() {
    release_cached_memory();  // What another test freed would count against the cap.
    REQUIRE(getrlimit(RLIMIT_AS, &before_) == 0);
    const rlimit capped{1 << 30, before_.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &capped) == 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  Using few_stacks_{simd_level(), 2};
  rlimit before_{};
};

std::string with_length(const std::string& header, std::uint64_t length) {
  return std::string(reinterpret_cast<const char*>(&length), 8) + header;
}

std::string npy_of(const std::string& shape) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}";
  return text("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header);
}

// A gzip member that holds `bytes` as they are, with no checksum after them.
std::string gzip_start(const std::string& bytes) {
  const auto size = static_cast<char>(bytes.size());
  return std::string("\x1f\x8b\x08\0\0\0\0\0\0\0\0", 11) + text(size, '\0', static_cast<char>(~size), '\xff', bytes);
}

// How much more memory the process holds at most during the work than before it.
Index peak_growth(const std::function<void()>& work) {
  const auto peak = [] {
    const std::string status = core::read_file("/proc/self/status");
    return 1024 * std::stoll(status.substr(status.find("VmHWM:") + 6));
  };
  std::ofstream("/proc/self/clear_refs") << 5;  // Starts the peak afresh.
  const Index before = peak();
  work();
  return peak() - before;
}

}  // namespace

TEST_CASE("each limit on files refuses under a cap of 1 GB") {
  using namespace std::string_literals;
  const MemoryCap cap;
  CHECK_ERROR(core::parse_npy("a", npy_of("(1,1,1,1,1,1,1,1,1)")), "rank", "8");
  CHECK_ERROR(core::parse_npy("a", npy_of("(50000, 50000)")), "10000000000 bytes", "cut off");
  CHECK_ERROR(core::parse_npy("a", npy_of("(4294967296, 4294967296)")), "overflow");
  CHECK_ERROR(parse_safetensors(with_length("{}", 100'000'001)), "100 MB");
  const std::string vast = R"({"a": {"dtype": "F32", "shape": [1000000000], "data_offsets": [0, 4000000000]}})";
  CHECK_ERROR(parse_safetensors(with_length(vast, vast.size())), "4000000000", "cut off");
  CHECK_ERROR(nn::from_json(std::string(50'000'000, '[')), "64 deep");  // NOLINT(bugprone-string-constructor)
  std::string many = "[{}";
  while (many.size() < 90'000'000) many += ",{},{},{},{},{},{},{},{}";
  CHECK_ERROR(parse_safetensors(with_length(many + "]", many.size() + 1)), "at most 3000000 values");
  const TemporaryFolder folder;
  std::filesystem::resize_file(folder.put("sparse.npy", ""), 2'000'000'000);
  CHECK_ERROR(load_npy(folder.path / "sparse.npy"), "sparse.npy", "out of memory");
  CHECK_ERROR(core::parse_idx("a", gzip_start("\0\0\x08\x01\xff\xff\xff\xff"s)), "cut off");
  CHECK_ERROR(core::parse_idx("a", gzip_start("\0\0\x08\x01\0\0\0\1ab"s)), "declared size");
#if defined(TARN_HAS_PNG) && defined(TARN_HAS_JPEG)
  std::string jpeg = core::read_file(sample_files / "grey.jpg");
  CHECK_ERROR(core::decode_image("a", jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xF0\0\xF0\0"s)), "2^28 pixels");
  CHECK_ERROR(core::decode_image("a", jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\x40\0\x40\0"s)), "cut off");
#endif
#if defined(TARN_HAS_STB) && defined(TARN_HAS_TIFF) && defined(TARN_HAS_WEBP)
  const auto with_size = [](const char* name, std::size_t at, const std::string& size) {
    return core::decode_image(name, core::read_file(sample_files / name).replace(at, size.size(), size));
  };
  CHECK_ERROR(core::decode_image("a", "P5 20000 20000 255\n"), "2^28 pixels");
  CHECK_ERROR(with_size("colour.bmp", 18, "\0\x50\0\0\0\x50\0\0"s), "2^28 pixels");
  CHECK_ERROR(with_size("colour.bmp", 18, "\0\x40\0\0\0\x40\0\0"s), "cut off");
  CHECK_ERROR(with_size("colour.gif", 6, "\0\x50\0\x50"s), "2^28 pixels");
  CHECK_ERROR(with_size("grey.tif", 18, "\0\0\0\x04"s), "2^28 pixels");
#endif
  std::string lists = "[[]";
  for (int i = 0; i < 2'900'000; ++i) lists += ",[]";
  CHECK_ERROR(nn::from_json(lists + "]"), "200000 layers");
}

TEST_CASE("reading a table takes a small multiple of its array in memory") {
  constexpr Index rows = 100'000;
  constexpr Index width = 100;
  const TemporaryFolder folder;
  const std::string row = joined(std::vector(width, 200), ",");
  core::write_file(folder.path / "wide.csv", [&](const core::Write& write) {
    for (Index i = 0; i < rows; ++i) write(row + (i % 2 == 0 ? ",up\n" : ",down\n"));
  });
  const auto read = [&] { CHECK(data::open(folder.path / "wide.csv").train.examples->size() == rows); };
  CHECK(peak_growth(read) < 4 * rows * width);  // The text alone is 4 times the array.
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
