// Folders of IDX files.

#include <map>
#include <regex>

#include "tree.hpp"

namespace tarn::data {
namespace {

struct IdxFiles {
  const Files& all;
  std::string prefix{};
  std::map<std::string, fs::path> paths{};  // By "train-images", "test-labels" and so on.
};

// Looks in the folder, in torchvision's raw/, and in folders named like the file, which unpacking often makes.
void find_files(const fs::path& folder, int depth, IdxFiles& found) {
  static const std::regex pattern(R"((.*)(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.][a-z]+(\.gz)?)");
  for (const fs::path& entry : found.all.list(folder)) {
    const std::string name = lower_case(entry.filename().string());
    if (is_litter(name)) continue;
    std::smatch match;
    const bool named = name.find("idx") != std::string::npos && std::regex_match(name, match, pattern);
    if (found.all.is_folder(entry)) {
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

formats::StoredArray open_file(const fs::path& folder, const IdxFiles& files, const std::string& split, bool labels) {
  const std::string kind = labels ? "-labels" : "-images";
  check(files.paths.contains(split + kind), folder.string(), ": there is no file like ",
        split == "test" ? "t10k" : split, kind, "-idx", labels ? 1 : 3, "-ubyte, with or without .gz");
  const fs::path& path = files.paths.at(split + kind);
  formats::StoredArray array = formats::open_idx(path.string(), files.all.map(path));
  check(labels || array.shape.size() >= 2, array.source, ": images must have shape (N, ...), got ", array.shape);
  if (!labels && array.shape.size() == 3) array.shape = array.shape.with(1, 1);
  return array;
}

Tensor read_labels(const formats::StoredArray& file, Index images) {
  Tensor labels = file.read();
  if (labels.dim() == 2 && labels.size(1) == 8)
    labels = labels.select(1, 0);  // QMNIST has seven more facts about each.
  check(labels.shape() == Shape{images} && !is_floating(labels.dtype()), file.source,
        ": needs one whole number for each of the ", images, " images, got ", labels.dtype(), " ", labels.shape());
  return labels.to(int64);
}

}  // namespace

TensorDataset load_mnist(const fs::path& folder, Split split) {
  const Files on_disk;
  IdxFiles files{on_disk};
  find_files(folder, 0, files);
  const std::string name = split == Split::train ? "train" : "test";
  const Tensor images = open_file(folder, files, name, false).read();
  return TensorDataset(images, read_labels(open_file(folder, files, name, true), images.size(0)));
}

bool read_idx_folder(const fs::path& folder, Reading& reading) {
  IdxFiles files{*reading.files};
  find_files(folder, 0, files);
  if (files.paths.empty()) return false;
  reading.format = "IDX";
  for (const std::string split : {"train", "test"}) {
    const bool has_labels = files.paths.contains(split + "-labels");
    if (!files.paths.contains(split + "-images") && !has_labels) continue;
    const formats::StoredArray images = open_file(folder, files, split, false);
    RawPart& part = reading.parts[split == "train" ? 0 : 2];
    part.origin = images.source;
    if (images.shape.size() == 4 && images.shape[1] == 1) reading.options.channels = Channels::first;
    part.inputs = examples_in(images, reading.options);
    if (!reading.options.labelled || (!has_labels && split == "test" && reading.parts[0].inputs)) continue;
    for (const Index label : read_labels(open_file(folder, files, split, true), part.inputs->size()).to_vector<Index>())
      part.labels.add(std::to_string(label));
  }
  return true;
}

}  // namespace tarn::data
