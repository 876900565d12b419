// Arrays in files. Each parser takes the bytes, and a name for them that its errors start with.
#pragma once

#include <tarn/core/stored.hpp>

#include <map>
#include <vector>

namespace tarn::core {

/// Whether the bytes start as a gzip file does.
inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }
/// What a gzip file holds.
SharedBytes gunzip(std::string_view source, std::string_view bytes);
/// The first `most` bytes of that.
std::string gunzip_start(std::string_view source, std::string_view bytes, Index most);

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

class ArchiveReader;

/// NumPy's .npz: a ZIP archive of .npy files. Members are unpacked when asked for, so a bad one blocks no other.
class Npz {
 public:
  /// Errors name `source`.
  Npz(std::string source, SharedBytes bytes);
  explicit Npz(const std::filesystem::path& path) : Npz(path.string(), map_file(path)) {}

  /// Without ".npy", in the archive's order, which is the quickest to read them in.
  const std::vector<std::string>& names() const { return names_; }
  /// Unpacks a member, and leaves it in its stored type.
  StoredArray open(const std::string& name);
  Array read(const std::string& name) { return open(name).read(); }

 private:
  std::string source_;
  SharedBytes bytes_;
  std::vector<std::string> names_;
  std::map<std::string, Index> members_;
  std::shared_ptr<ArchiveReader> reader_;
  Index passed_ = 0;  // The members that it has given.
};

/// The contents of a safetensors file.
struct Safetensors {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> metadata;
};

Safetensors parse_safetensors(std::string_view source, std::string_view bytes);
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace tarn::core
