#pragma once

#include <memory>
#include <optional>

#include "formats.hpp"

namespace tarn::formats {

/// Goes through the members of a ZIP, tar or 7z archive in their stored order. It makes no file.
class ArchiveReader {
 public:
  /// What a member's header says.
  struct Member {
    enum Kind { file, folder, hard_link, symbolic_link, special };

    std::string name;
    Kind kind;
    std::string target;  ///< Of a link.
    Index size;
  };

  /// Errors name `source`. A tar may be packed with gzip, bzip2, xz or zstd.
  ArchiveReader(std::string source, SharedBytes bytes);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader();

  /// Moves to the next member, if there is one.
  std::optional<Member> next();
  /// Unpacks the member that `next` gave. Throws, naming `place`, unless it has its declared size and checksum.
  void unpack(const std::string& place, const core::Write& write);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::formats
