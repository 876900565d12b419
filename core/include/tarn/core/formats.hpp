// Arrays in files. Each parser takes the bytes, and a name for them that its errors start with.
#pragma once

#include <tarn/core/array.hpp>
#include <tarn/core/file.hpp>

#include <map>
#include <vector>

namespace tarn::core {

/// The IDX format of the MNIST family, plain or gzip.
Array parse_idx(std::string_view source, std::string_view bytes);

/// NumPy's .npy, versions 1 to 3.
Array parse_npy(std::string_view source, std::string_view bytes);
void write_npy(const std::filesystem::path& path, const Array& array);

/// NumPy's .npz: a ZIP archive of .npy files. Members are unpacked when asked for, so a bad one blocks no other.
class Npz {
 public:
  Npz(std::string source, std::string bytes);

  /// Without ".npy", sorted.
  std::vector<std::string> names() const;
  Array read(const std::string& name) const;

 private:
  struct Member {
    std::uint64_t method, crc, size, packed_size, offset;
  };
  std::string_view span(std::uint64_t at, std::uint64_t size) const;
  std::uint64_t number(std::uint64_t at, std::uint64_t size) const;

  std::string source_, bytes_;
  std::map<std::string, Member> members_;
};

/// The contents of a safetensors file.
struct Safetensors {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> metadata;
};

Safetensors parse_safetensors(std::string_view source, std::string_view bytes);
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace tarn::core
