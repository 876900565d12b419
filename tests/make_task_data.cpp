// Writes made-up data for tasks.sh: pictures of a bright square, with its mask, its place and its tags, and tones.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

namespace {

namespace fs = std::filesystem;

std::ofstream new_file(const fs::path& path) {
  create_directories(path.parent_path());
  return std::ofstream(path, std::ios::binary);
}

// The pictures have three sizes.
void write_squares(const fs::path& folder, int count) {
  std::mt19937 random(count);
  std::ofstream table = new_file(folder / "squares.csv");
  table << "file,left,tags\n";
  for (int i = 0; i < count; ++i) {
    const unsigned width = 16 + 4 * (i % 3), left = random() % (width - 6), top = random() % 10;
    const std::string name = std::to_string(i) + ".pgm";
    std::ofstream picture = new_file(folder / "images" / name), mask = new_file(folder / "masks" / name);
    for (std::ofstream* file : {&picture, &mask}) *file << "P5 " << width << " 16 255\n";
    for (unsigned pixel = 0; pixel < 16 * width; ++pixel) {
      const bool is_inside = pixel % width - left < 6 && pixel / width - top < 6;
      picture.put(static_cast<char>(random() % 100 + (is_inside ? 150 : 0)));
      mask.put(static_cast<char>(is_inside ? 255 : 0));
    }
    table << name << ',' << 1000.0 * left / width << ',' << (2 * left + 6 < width ? "west;" : "")
          << (top < 5 ? "north" : "") << '\n';
  }
}

// 16 bits of one channel, whose pitch moves halfway from `first` to `second` hertz.
void write_tone(const fs::path& path, int rate, int length, double first, double second) {
  std::ofstream file = new_file(path);
  const auto put = [&](std::initializer_list<int> halves) {
    for (const int half : halves) file.put(static_cast<char>(half)).put(static_cast<char>(half >> 8));
  };
  file << "RIFF";
  put({36 + 2 * length, 0});
  file << "WAVEfmt ";
  put({16, 0, 1, 1, rate, 0, 2 * rate, 0, 2, 16});
  file << "data";
  put({2 * length, 0});
  for (int i = 0; i < length; ++i)
    put({static_cast<int>(9000 * std::sin(6.2832 * (2 * i < length ? first : second) * i / rate))});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  const fs::path folder = argv[1];
  write_squares(folder / "squares/train", 150);
  write_squares(folder / "squares/test", 21);
  for (int i = 0; i < 60; ++i) {
    const int rate = i % 3 == 0 ? 4000 : 2000;
    const double hertz = (i % 2 == 0 ? 200 : 700) + i;
    write_tone(
        folder / "tones" / (i < 48 ? "train" : "test") / (i % 2 == 0 ? "low" : "high") / (std::to_string(i) + ".wav"),
        rate, rate / 8 + i, hertz, hertz);
  }
  write_tone(folder / "rising.wav", 8000, 8000, 220, 720);
}
