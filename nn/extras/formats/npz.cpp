#include "archive.hpp"

namespace tarn::formats {

Npz::Npz(std::string source, SharedBytes bytes) : source_(std::move(source)), bytes_(std::move(bytes)) {
  check(bytes_().starts_with("PK"), source_, ": not an NPZ file");
  ArchiveReader reader(source_, bytes_);
  for (Index number = 0; const std::optional<ArchiveReader::Member> member = reader.next(); ++number) {
    const std::string& name = member->name;
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    const std::string key = name.substr(0, name.size() - 4);
    if (members_.insert_or_assign(key, number).second) names_.push_back(key);
  }
}

StoredArray Npz::open(const std::string& name) {
  check(members_.contains(name), source_, ": there is no array '", name, "'");
  const Index number = members_.at(name);
  // A reader goes only forwards, and is of no use after an error.
  std::shared_ptr<ArchiveReader> reader = std::exchange(reader_, nullptr);
  if (reader == nullptr || passed_ > number) {
    reader = std::make_shared<ArchiveReader>(source_, bytes_);
    passed_ = 0;
  }
  Index size = 0;
  for (; passed_ <= number; ++passed_) size = reader->next().value_or(ArchiveReader::Member()).size;

  const std::string place = text(source_, ": array '", name, "'");
  check(size / best_deflate_ratio <= std::ssize(bytes_()), place, ": it claims ", size,
        " bytes, which the archive cannot hold; the file is damaged or cut off");
  std::shared_ptr<core::Buffer<char>> unpacked;
  try {
    unpacked = std::make_shared<core::Buffer<char>>(size);
  } catch (const Error& error) {
    fail(place, ": ", error.what());
  }
  std::size_t filled = 0;
  reader->unpack(place, [&](std::string_view piece) { filled += piece.copy(unpacked->data() + filled, piece.size()); });
  reader_ = reader;
  return open_npy(place, [unpacked, filled] { return std::string_view(unpacked->data(), filled); });
}

}  // namespace tarn::formats

namespace tarn {

Tensor load_npz(const std::filesystem::path& path, const std::string& name) {
  return formats::Npz(path.string(), core::map_file(path)).open(name).read();
}

TensorMap load_npz(const std::filesystem::path& path) {
  formats::Npz archive(path.string(), core::map_file(path));
  TensorMap tensors;
  for (const std::string& name : archive.names()) tensors[name] = archive.open(name).read();
  return tensors;
}

}  // namespace tarn
