// Arrays in files. Each parser takes the bytes, and a name for them that its errors start with.
#pragma once

#include <tarn/autograd/files.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/stored.hpp>

#include <map>
#include <vector>

namespace tarn::formats {

using core::SharedBytes;
using core::StoredType;

/// An array that stays as its file has it, and is decoded when it is asked for.
struct StoredArray {
  /// Throws unless the bytes from `offset` on are exactly those that the shape needs.
  void check_size() const;
  /// All of it. Throws if it is text.
  Tensor read() const;
  /// Slices [first, first + count) along the first axis.
  Tensor rows(Index first, Index count) const;

  std::string source;
  SharedBytes bytes;
  std::size_t offset;
  Shape shape;
  StoredType type;
  bool fortran_order = false;
  /// If not 0, each element is a string of so many numbers of `type`, padded with zeros. `rows` gives them a last axis.
  Index characters = 0;
};

/// Deflate packs at most so many bytes into one, which bounds what a small file can claim.
inline constexpr int best_deflate_ratio = 1032;

/// Whether the bytes start as a gzip file does.
inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }
/// What a gzip file holds.
SharedBytes gunzip(std::string_view source, std::string_view bytes);
/// The first `most` bytes of that.
std::string gunzip_start(std::string_view source, std::string_view bytes, Index most);

/// The IDX format of the MNIST family, plain or gzip.
StoredArray open_idx(const std::string& source, const SharedBytes& file);

/// NumPy's .npy, versions 1 to 3.
StoredArray open_npy(const std::string& source, const SharedBytes& file);

class ArchiveReader;

/// NumPy's .npz: a ZIP archive of .npy files. Members are unpacked when asked for, so a bad one blocks no other.
class Npz {
 public:
  /// Errors name `source`.
  Npz(std::string source, SharedBytes bytes);

  /// Without ".npy", in the archive's order, which is the quickest to read them in.
  const std::vector<std::string>& names() const { return names_; }
  /// Unpacks a member, and leaves it in its stored type.
  StoredArray open(const std::string& name);

 private:
  std::string source_;
  SharedBytes bytes_;
  std::vector<std::string> names_;
  std::map<std::string, Index> members_;
  std::shared_ptr<ArchiveReader> reader_;
  Index passed_ = 0;  // The members that it has given.
};

}  // namespace tarn::formats
