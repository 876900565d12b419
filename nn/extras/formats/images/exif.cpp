#include "codecs.hpp"

namespace tarn::formats {

int exif_orientation(std::string_view tiff) {
  const auto number = [&](std::uint64_t at, std::uint64_t size) {
    std::uint64_t value = 0;
    for (std::uint64_t i = 0; i < size && at + size <= tiff.size(); ++i) {
      value = value << 8U | static_cast<unsigned char>(tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)]);
    }
    return value;
  };
  if (number(2, 2) != 42) return 1;
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t i = 0; i < number(directory, 2); ++i) {
    const std::uint64_t entry = directory + 2 + 12 * i;  // Tag, type, count and value.
    const std::uint64_t value = number(entry + 8, number(entry + 2, 2) == 4 ? 4 : 2);
    if (number(entry, 2) == 0x112 && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

}  // namespace tarn::formats
