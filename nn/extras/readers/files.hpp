#pragma once

#include <map>
#include <set>

#include "text.hpp"

namespace tarn::data {

namespace fs = std::filesystem;

/// The files of a data set: those on the disk, and those in archives. An archive that has been unpacked is a folder, so
/// its members have paths such as photos.zip/cat/1.png. No file is ever made under a member's name.
class Files {
 public:
  /// Makes a folder of the archive at `path`. Returns the names of the members that would lie outside it.
  Strings unpack(const fs::path& path, const core::SharedBytes& archive);

  /// Through any links.
  fs::file_type type_of(const fs::path& path) const;
  bool is_folder(const fs::path& path) const { return type_of(path) == fs::file_type::directory; }
  /// A folder's entries in the order of their code points.
  std::vector<fs::path> list(const fs::path& folder) const;

  /// As core::map_file and core::read_file.
  core::SharedBytes map(const fs::path& path) const;
  std::string read(const fs::path& path, std::size_t most = std::string::npos) const;

 private:
  struct Member {
    fs::file_type type = fs::file_type::directory;
    std::size_t archive = 0, offset = 0, size = 0;  // Where a file is in `contents_`.
    std::set<std::string> names{};                  // Of a folder's entries.
  };

  const Member* find(const fs::path& path) const;
  bool is_in_archive(const fs::path& path) const;
  fs::path add(const fs::path& root, const fs::path& name, const Member& member);
  void follow_links(const std::map<fs::path, fs::path>& links);

  std::map<std::string, Member> members_;
  std::vector<core::SharedBytes> contents_;  // The files of each archive, one after another.
  Index allowance_ = Index{64} << 20;        // What archives may still unpack to.
};

}  // namespace tarn::data
