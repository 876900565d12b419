// Folders of IDX files.
#include <tarn/autograd/files.hpp>

#include <regex>

#include "readers.hpp"

namespace tarn::data {
namespace {

struct IdxFiles {
  std::string prefix;
  std::map<std::string, fs::path> paths;  // By "train-images", "test-labels" and so on.
};

// Looks in the folder, in torchvision's raw/, and in folders named like the file, which unpacking often makes.
void find_files(const fs::path& folder, int depth, IdxFiles& found) {
  static const std::regex pattern(R"((.*)(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.][a-z]+(\.gz)?)");
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = lower_case(entry.filename().string());
    std::smatch match;
    const bool named = std::regex_match(name, match, pattern);
    if (is_folder(entry)) {
      if (depth < 2 && (named || name == "raw" || name.ends_with("mnist"))) find_files(entry, depth + 1, found);
    } else if (named) {
      const std::string prefix = text(depth > 0 && folder.filename() == "raw" ? folder.string() + "/" : "", match[1]);
      check(found.paths.empty() || found.prefix == prefix, folder.string(),
            ": there are IDX files of several data sets, '", found.prefix, "' and '", prefix,
            "'; put one in a folder of its own");
      found.prefix = prefix;
      found.paths.emplace(text(match[2] == "train" ? "train-" : "test-", match[3]), entry);
    }
  }
}

Example load_pair(const fs::path& folder, const IdxFiles& files, const std::string& split, bool labelled) {
  const auto path_of = [&](const char* kind, int rank) {
    check(files.paths.contains(split + kind), folder.string(), ": there is no file like ",
          split == "test" ? "t10k" : split, kind, "-idx", rank, "-ubyte, with or without .gz");
    return files.paths.at(split + kind);
  };
  const fs::path image_path = path_of("-images", 3);
  const Tensor images = load_idx(image_path);
  check(images.dim() >= 2, image_path.string(), ": images must have shape (N, ...), got ", images.shape());
  if (!labelled) return {images, {}};
  const fs::path label_path = path_of("-labels", 1);
  Tensor labels = load_idx(label_path);
  if (labels.dim() == 2 && labels.size(1) == 8)
    labels = labels.select(1, 0);  // QMNIST has seven more facts about each.
  check(labels.shape() == Shape{images.size(0)} && !is_floating(labels.dtype()), label_path.string(),
        ": needs one whole number for each of the ", images.size(0), " images, got ", labels.dtype(), " ",
        labels.shape());
  return {images, labels.to(int64)};
}

}  // namespace

TensorDataset load_mnist(const fs::path& folder, Split split) {
  IdxFiles files;
  find_files(folder, 0, files);
  const auto [images, labels] = load_pair(folder, files, split == Split::train ? "train" : "test", true);
  return TensorDataset(images.dim() == 3 ? images.unsqueeze(1) : images, labels);
}

std::optional<RawSource> read_idx_folder(const fs::path& folder, const OpenOptions& options) {
  IdxFiles files;
  find_files(folder, 0, files);
  if (files.paths.empty()) return std::nullopt;
  RawSource raw{"IDX"};
  for (const std::string split : {"train", "test"}) {
    if (!files.paths.contains(split + "-images") && !files.paths.contains(split + "-labels")) continue;
    const auto [images, labels] = load_pair(folder, files, split, options.labelled);
    raw.parts[split == "train" ? 0 : 2] = part_of_arrays(
        files.paths[split + "-images"].string(), images.dim() == 3 ? images.unsqueeze(1) : images, labels,
        images.dim() == 3 ? OpenOptions{.channels = Channels::first, .shape = options.shape} : options);
  }
  return raw;
}

}  // namespace tarn::data
