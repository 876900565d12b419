// Writes a small data set in MNIST's format: noisy 28x28 images in which the class is the height of a bright band.
#include <fstream>
#include <random>
#include <string>

namespace {

void write_split(const std::string& prefix, int count) {
  std::ofstream images(prefix + "-images-idx3-ubyte", std::ios::binary);
  std::ofstream labels(prefix + "-labels-idx1-ubyte", std::ios::binary);
  const auto header = [](std::ofstream& file, std::initializer_list<int> words) {
    for (const int word : words) file.put(0).put(0).put(static_cast<char>(word >> 8)).put(static_cast<char>(word));
  };
  header(images, {0x803, count, 28, 28});
  header(labels, {0x801, count});
  std::mt19937 random(count);
  for (int i = 0; i < count; ++i) {
    labels.put(static_cast<char>(i % 10));
    for (int pixel = 0; pixel < 28 * 28; ++pixel)
      images.put(static_cast<char>(random() % 100 + (pixel / 56 == i % 10 + 2 ? 150 : 0)));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  write_split(std::string(argv[1]) + "/train", 1280);
  write_split(std::string(argv[1]) + "/t10k", 100);
}
