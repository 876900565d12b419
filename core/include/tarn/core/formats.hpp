// Arrays in files. Each parser takes the bytes, and a name for them that its errors start with.
#pragma once

#include <tarn/core/stored.hpp>

#include <limits>
#include <map>
#include <vector>

struct zip;

namespace tarn::core {

/// Whether the bytes start as a gzip file does.
inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }
/// What a gzip file holds, or the first `most` bytes of that.
std::string gunzip(std::string_view source, std::string_view bytes, Index most = std::numeric_limits<Index>::max());

/// The IDX format of the MNIST family, plain or gzip.
StoredArray open_idx(const std::string& source, const SharedBytes& file);
inline Array parse_idx(std::string_view source, std::string_view bytes) {
  return open_idx(std::string(source), [bytes] { return bytes; }).read();
}

/// NumPy's .npy, versions 1 to 3.
StoredArray open_npy(const std::string& source, const SharedBytes& file);
inline Array parse_npy(std::string_view source, std::string_view bytes) {
  return open_npy(std::string(source), [bytes] { return bytes; }).read();
}
void write_npy(const std::filesystem::path& path, const Array& array);

/// NumPy's .npz: a ZIP archive of .npy files. Members are unpacked when asked for, so a bad one blocks no other.
class Npz {
 public:
  explicit Npz(const std::filesystem::path& path);
  Npz(std::string source, std::string bytes);

  /// Without ".npy", sorted.
  std::vector<std::string> names() const;
  /// Unpacks a member, and leaves it in its stored type.
  StoredArray open(const std::string& name) const;
  Array read(const std::string& name) const { return open(name).read(); }

 private:
  void open_archive(const std::filesystem::path& file);

  std::string source_;
  SharedBytes bytes_;  // If they are not in a file.
  std::uint64_t archive_size_ = 0;
  std::shared_ptr<zip> archive_;
  std::map<std::string, std::uint64_t> members_;
};

/// The contents of a safetensors file.
struct Safetensors {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> metadata;
};

Safetensors parse_safetensors(std::string_view source, std::string_view bytes);
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace tarn::core
