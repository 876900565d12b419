#include <tarn/core/finally.hpp>
#include <tarn/core/formats.hpp>

#include <zip.h>

namespace tarn::core {

Npz::Npz(const std::filesystem::path& path) : source_(path.string()) {
  std::error_code unknown;  // libzip has to seek, which a pipe cannot.
  if (!std::filesystem::is_regular_file(path, unknown)) bytes_ = hold(read_file(path));
  open_archive(path);
}

Npz::Npz(std::string source, std::string bytes) : source_(std::move(source)), bytes_(hold(std::move(bytes))) {
  open_archive({});
}

void Npz::open_archive(const std::filesystem::path& file) {
  const std::string head = bytes_ ? std::string(bytes_().substr(0, 2)) : read_file(file, 2);
  check(head == "PK", source_, ": not an NPZ file");
  archive_size_ = bytes_ ? bytes_().size() : std::filesystem::file_size(file);
  zip_error_t error;
  zip_error_init(&error);
  const Finally forget_error([&] { zip_error_fini(&error); });
  zip_source_t* const input = bytes_ ? zip_source_buffer_create(bytes_().data(), archive_size_, 0, &error)
                                     : zip_source_file_create(source_.c_str(), 0, -1, &error);
  zip_t* const opened = input == nullptr ? nullptr : zip_open_from_source(input, ZIP_RDONLY, &error);
  if (opened == nullptr) {
    zip_source_free(input);
    fail(source_, ": the ZIP archive is damaged or cut off (", zip_error_strerror(&error), ")");
  }
  archive_.reset(opened, zip_discard);
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(opened, 0));
  for (std::uint64_t i = 0; i < count; ++i) {
    const char* const stored = zip_get_name(opened, i, ZIP_FL_ENC_RAW);
    const std::string name = stored == nullptr ? "" : stored;
    if (name.ends_with(".npy") && !name.starts_with("__MACOSX/")) members_[name.substr(0, name.size() - 4)] = i;
  }
}

std::vector<std::string> Npz::names() const {
  std::vector<std::string> list;
  list.reserve(members_.size());
  for (const auto& entry : members_) list.push_back(entry.first);
  return list;
}

StoredArray Npz::open(const std::string& name) const {
  check(members_.contains(name), source_, ": there is no array '", name, "'");
  const std::string place = text(source_, ": array '", name, "'");
  zip_stat_t member;
  check(zip_stat_index(archive_.get(), members_.at(name), 0, &member) == 0, place, ": its ZIP header is damaged");
  check(member.encryption_method == ZIP_EM_NONE &&
            (member.comp_method == ZIP_CM_STORE || member.comp_method == ZIP_CM_DEFLATE),
        place, ": it is encrypted, or packed by another method than deflate");
  const std::uint64_t best_ratio = member.comp_method == ZIP_CM_STORE ? 1 : best_deflate_ratio;
  check(member.comp_size <= archive_size_ && member.size <= best_ratio * member.comp_size, place, ": it claims ",
        member.size, " bytes, which the archive cannot hold; the file is damaged or cut off");

  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), member.index, 0),
                                                                zip_fclose);
  check(file != nullptr, place, ": its ZIP header is damaged");
  std::shared_ptr<Buffer<char>> bytes;
  try {
    bytes = std::make_shared<Buffer<char>>(static_cast<Index>(member.size) + 1);
  } catch (const Error& error) {
    fail(place, ": ", error.what());
  }
  // libzip compares the checksum only when it is asked for more than there is.
  std::uint64_t filled = 0;
  while (const zip_int64_t count = zip_fread(file.get(), bytes->data() + filled, member.size + 1 - filled)) {
    check(count > 0, place, ": its checksum or its packing is wrong (", zip_file_strerror(file.get()),
          "); the file is damaged");
    filled += static_cast<std::uint64_t>(count);
    check(filled <= member.size, place, ": the compressed data expands past its declared size of ", member.size,
          " bytes");
  }
  return open_npy(place, [bytes, filled] { return std::string_view(bytes->data(), filled); });
}

}  // namespace tarn::core
