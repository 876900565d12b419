// The binary versions of CIFAR-10 and CIFAR-100: records of one or two label bytes, and planes of red, green and blue.
#include <tarn/core/file.hpp>

#include <cstring>
#include <iterator>

#include "readers.hpp"

namespace tarn::data {
namespace {

constexpr Index image_bytes = Index{3} * 32 * 32;

Strings read_names(const fs::path& path, std::size_t count) {
  std::error_code ignored;
  std::istringstream words(fs::exists(path, ignored) ? core::read_file(path) : "");
  Strings names{std::istream_iterator<std::string>(words), {}};
  for (std::size_t i = 0; names.size() == i && i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

RawPart read_records(const std::vector<fs::path>& paths, Index label_bytes, const Strings& classes) {
  if (paths.empty()) return {};
  const Index record = label_bytes + image_bytes;
  RawPart part;
  std::string all;
  for (const fs::path& path : paths) {
    const std::string bytes = core::read_file(path);
    check(!bytes.empty() && std::ssize(bytes) % record == 0, path.string(), ": ", bytes.size(),
          " bytes are not whole records of ", record, "; the file is cut off");
    for (Index at = 0; at < std::ssize(bytes); at += record) {
      const std::size_t label = static_cast<unsigned char>(bytes.data()[at + label_bytes - 1]);  // The fine one.
      check(label < classes.size(), path.string(), ": record ", at / record, " has label ", label, ", but there are ",
            classes.size(), " classes");
      part.labels.push_back(classes[label]);
      all.append(bytes.data() + at + label_bytes, image_bytes);
    }
  }
  const Array images = Array::empty({std::ssize(part.labels), 3, 32, 32}, uint8);
  std::memcpy(images.mutable_bytes(), all.data(), all.size());
  part.inputs = std::make_shared<TensorDataset>(Tensor(images));
  return part;
}

}  // namespace

std::optional<RawSource> read_cifar_folder(const fs::path& folder, const OpenOptions& options) {
  std::vector<fs::path> train;
  std::vector<fs::path> test;
  bool hundred = false;
  bool pickled = false;
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename().string();
    if (name == "cifar-10-batches-bin" || name == "cifar-100-binary") return read_cifar_folder(entry, options);
    pickled |= name == "cifar-10-batches-py" || name == "cifar-100-python" || name == "data_batch_1" ||
               (name == "train" && !is_folder(entry));
    hundred |= name == "train.bin" || name == "test.bin";
    if (name == "train.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin"))) train.push_back(entry);
    if (name == "test.bin" || name == "test_batch.bin") test.push_back(entry);
  }
  if (train.empty() && test.empty()) {
    check(!pickled, folder.string(),
          ": this is CIFAR's Python version, which is pickled; get the binary version, cifar-10-binary.tar.gz or "
          "cifar-100-binary.tar.gz");
    return std::nullopt;
  }
  check(options.shape.empty() || options.shape == Shape{3, 32, 32}, folder.string(),
        ": examples have shape (3, 32, 32), but must have ", options.shape);
  const Strings classes =
      read_names(folder / (hundred ? "fine_label_names.txt" : "batches.meta.txt"), hundred ? 100 : 10);
  return RawSource{hundred ? "CIFAR-100" : "CIFAR-10",
                   {read_records(train, hundred ? 2 : 1, classes), {}, read_records(test, hundred ? 2 : 1, classes)},
                   classes};
}

}  // namespace tarn::data
