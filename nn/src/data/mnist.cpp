#include <tarn/autograd/files.hpp>
#include <tarn/data/dataset.hpp>

namespace tarn::data {
namespace {

namespace fs = std::filesystem;

fs::path find_idx(const fs::path& folder, Split split, const std::string& kind, const char* rank) {
  const std::string usual = text(split == Split::train ? "train-" : "t10k-", kind, "-idx", rank, "-ubyte");
  std::error_code ignored;
  for (const std::string& name : {usual, usual + ".gz"}) {
    if (fs::is_regular_file(folder / name, ignored)) return folder / name;
  }
  fail((folder / usual).string(), ": no such file, with or without .gz");
}

}  // namespace

TensorDataset load_mnist(const fs::path& folder, Split split) {
  const fs::path image_path = find_idx(folder, split, "images", "3");
  const fs::path label_path = find_idx(folder, split, "labels", "1");
  const Tensor images = load_idx(image_path);
  const Tensor labels = load_idx(label_path);
  check(images.dim() == 3, image_path.string(), ": images must have shape (N, H, W), got ", images.shape());
  check(labels.shape() == Shape{images.size(0)} && !is_floating(labels.dtype()), label_path.string(),
        ": needs one whole number for each of the ", images.size(0), " images, got ", labels.dtype(), " ",
        labels.shape());
  return TensorDataset(images.unsqueeze(1), labels.to(int64));
}

}  // namespace tarn::data
