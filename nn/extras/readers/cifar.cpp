// The binary versions of CIFAR-10 and CIFAR-100: records of one or two label bytes, and planes of red, green and blue.
#include <iterator>

#include "tree.hpp"

namespace tarn::data {
namespace {

constexpr Index image_bytes = Index{3} * 32 * 32;

Strings read_names(const Files& files, const fs::path& path, std::size_t count) {
  std::istringstream words(files.type_of(path) == fs::file_type::regular ? files.read(path) : "");
  Strings names{std::istream_iterator<std::string>(words), {}};
  for (std::size_t i = 0; names.size() == i && i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

// Each record is decoded when it is asked for.
class Records : public Dataset {
 public:
  Index size() const override { return count; }
  Example get(Index i) const override {
    check(i >= 0 && i < count, "CIFAR: there is no example ", i, " among ", count);
    auto file = files.begin();
    for (; i >= file->shape[0]; ++file) i -= file->shape[0];
    return {file->rows(i, 1)[0].slice(0, file->shape[1] - image_bytes, file->shape[1]).reshape({3, 32, 32}), {}};
  }

  std::vector<formats::StoredArray> files;
  Index count = 0;
};

RawPart read_records(const Files& files, const Strings& paths, Index label_bytes, const Strings& classes) {
  if (paths.empty()) return {};
  const Index record = label_bytes + image_bytes;
  const auto records = std::make_shared<Records>();
  RawPart part{first_few(paths), records, {}, {}};
  for (const std::string& path : paths) {
    const core::SharedBytes file = files.map(path);
    const std::string_view bytes = file();
    check(!bytes.empty() && std::ssize(bytes) % record == 0, path, ": ", bytes.size(),
          " bytes are not whole records of ", record, "; the file is cut off");
    for (Index at = 0; at < std::ssize(bytes); at += record) {
      const std::size_t label = static_cast<unsigned char>(bytes.data()[at + label_bytes - 1]);  // The fine one.
      check(label < classes.size(), path, ": record ", at / record, " has label ", label, ", but there are ",
            classes.size(), " classes");
      part.labels.add(classes[label]);
    }
    records->files.push_back(
        {path, file, 0, {std::ssize(bytes) / record, record}, {core::StoredType::unsigned_integer, 1}});
    records->count += records->files.back().shape[0];
  }
  return part;
}

}  // namespace

bool read_cifar_folder(const fs::path& folder, Reading& reading) {
  const OpenOptions& options = reading.options;
  const Files& files = *reading.files;
  Strings train;
  Strings test;
  bool hundred = false;
  bool pickled = false;
  for (const fs::path& entry : files.list(folder)) {
    const std::string name = entry.filename().string();
    if (name == "cifar-10-batches-bin" || name == "cifar-100-binary") return read_cifar_folder(entry, reading);
    pickled |= name == "cifar-10-batches-py" || name == "cifar-100-python" || name == "data_batch_1" ||
               (name == "train" && !files.is_folder(entry));
    hundred |= name == "train.bin" || name == "test.bin";
    if (name == "train.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin")))
      train.push_back(entry.string());
    if (name == "test.bin" || name == "test_batch.bin") test.push_back(entry.string());
  }
  if (train.empty() && test.empty()) {
    check(!pickled, folder.string(),
          ": this is CIFAR's Python version, which is pickled; get the binary version, cifar-10-binary.tar.gz or "
          "cifar-100-binary.tar.gz");
    return false;
  }
  check(options.shape.empty() || options.shape == Shape{3, 32, 32}, folder.string(),
        ": examples have shape (3, 32, 32), but must have ", options.shape);
  reading.format = hundred ? "CIFAR-100" : "CIFAR-10";
  reading.classes =
      read_names(files, folder / (hundred ? "fine_label_names.txt" : "batches.meta.txt"), hundred ? 100 : 10);
  reading.parts[0] = read_records(files, train, hundred ? 2 : 1, reading.classes);
  reading.parts[2] = read_records(files, test, hundred ? 2 : 1, reading.classes);
  return true;
}

}  // namespace tarn::data
