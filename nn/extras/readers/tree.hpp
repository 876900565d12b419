// What a folder holds, for the rules of layouts to look at.
#pragma once

#include "readers.hpp"

namespace tarn::data {

struct File {
  /// The data's media are its pictures or else its sounds. Those of the other kind are foreign.
  enum Kind { media, foreign, table, npy, npz, archive, other, hidden, special, ignored };

  std::string path;
  Kind kind;
};

struct Folder {
  /// Lists it to any depth, in the order of the names' code points.
  Folder(const fs::path& folder, Reading& reading, int depth = 0);

  /// The folders in it that have media, at any depth.
  std::vector<const Folder*> media_folders() const;
  Strings all_media() const;
  /// How many files of a kind there are, at any depth.
  std::size_t count(File::Kind kind) const;
  /// Those that are right in it.
  Strings files_of(File::Kind kind) const;

  std::string path, name;
  std::vector<File> files;
  std::vector<Folder> folders;
  std::size_t media_count = 0;  ///< At any depth.
};

/// Says which files and folders the reading has not used.
void note_unused(const Folder& root, Reading& reading);

/// A hidden file, or one that systems leave about.
bool is_litter(const std::string& name);
bool has_sound_ending(const std::string& name);
/// That of a picture or a sound.
bool has_media_ending(const std::string& name);
bool has_archive_ending(const fs::path& file);
/// A file's name without its ending, or without both of `.csv.gz`.
std::string stem_of(const fs::path& file);
/// Whether these first bytes of a file are those of a packed archive other than ZIP or gzip.
bool looks_like_archive(std::string_view head);

}  // namespace tarn::data
