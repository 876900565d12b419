// Under a cap on memory, a limit on files must refuse before it allocates.
#include <fstream>

#include "formats/formats.hpp"
#include "formats/images/image.hpp"
#include "memory_cap.hpp"

namespace {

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

TEST_CASE("each limit on arrays and images refuses under a cap of 1 GB") {
  using namespace std::string_literals;
  const MemoryCap cap;
  CHECK_ERROR(formats::open_npy("a", core::hold(npy_of("(1,1,1,1,1,1,1,1,1)"))), "rank", "8");
  CHECK_ERROR(formats::open_npy("a", core::hold(npy_of("(50000, 50000)"))), "10000000000 bytes", "cut off");
  CHECK_ERROR(formats::open_npy("a", core::hold(npy_of("(4294967296, 4294967296)"))), "overflow");
  const TemporaryFolder folder;
  std::filesystem::resize_file(folder.put("sparse.npy", ""), 2'000'000'000);
  CHECK_ERROR(load_npy(folder.path / "sparse.npy"), "sparse.npy", "out of memory");
  CHECK_ERROR(formats::open_idx("a", core::hold(gzip_start("\0\0\x08\x01\xff\xff\xff\xff"s))), "cut off");
  CHECK_ERROR(formats::open_idx("a", core::hold(gzip_start("\0\0\x08\x01\0\0\0\1ab"s))), "declared size");
#if defined(TARN_HAS_PNG) && defined(TARN_HAS_JPEG)
  std::string jpeg = core::read_file(sample_files / "grey.jpg");
  CHECK_ERROR(formats::decode_image("a", jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xF0\0\xF0\0"s)), "2^28 pixels");
  CHECK_ERROR(formats::decode_image("a", jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\x40\0\x40\0"s)), "cut off");
#endif
#if defined(TARN_HAS_STB) && defined(TARN_HAS_TIFF) && defined(TARN_HAS_WEBP)
  const auto with_size = [](const char* name, std::size_t at, const std::string& size) {
    return formats::decode_image(name, core::read_file(sample_files / name).replace(at, size.size(), size));
  };
  CHECK_ERROR(formats::decode_image("a", "P5 20000 20000 255\n"), "2^28 pixels");
  CHECK_ERROR(with_size("colour.bmp", 18, "\0\x50\0\0\0\x50\0\0"s), "2^28 pixels");
  CHECK_ERROR(with_size("colour.bmp", 18, "\0\x40\0\0\0\x40\0\0"s), "cut off");
  CHECK_ERROR(with_size("colour.gif", 6, "\0\x50\0\x50"s), "2^28 pixels");
  CHECK_ERROR(with_size("grey.tif", 18, "\0\0\0\x04"s), "2^28 pixels");
#endif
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
