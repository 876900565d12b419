#include "tree.hpp"

#include <map>

#include "../formats/images/image.hpp"
#include "../formats/sound.hpp"

namespace tarn::data {
namespace {

// Whether a folder has nothing but what `tarn train` writes, which may well be inside the data.
bool holds_only_runs(const Files& files, const fs::path& folder, int depth) {
  const std::string own_name = folder.filename().string();
  bool is_run = own_name == "runs" || own_name.starts_with("run-");
  for (const fs::path& entry : files.list(folder)) {
    const std::string name = entry.filename().string();
    if (name.starts_with('.')) continue;
    const bool written =
        name.ends_with(".safetensors") ||
        is_one_of(name, {"metrics.jsonl", "report.html", "held-out.json", "held-out.csv", "trials.json"});
    if (!written && !(depth < 8 && files.is_folder(entry) && holds_only_runs(files, entry, depth + 1))) return false;
    is_run = true;
  }
  return is_run;
}

std::string ending_of(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : lower_case(name.substr(dot + 1));
}

File::Kind kind_of(const Files& files, const fs::path& file, bool wants_sounds) {
  const auto media_kind = [&](bool is_sound) { return is_sound == wants_sounds ? File::media : File::foreign; };
  const fs::file_type type = files.type_of(file);
  const bool exists = type != fs::file_type::not_found && type != fs::file_type::none;
  if (exists && type != fs::file_type::regular) return File::special;  // To open a FIFO would block.
  // Such a file is meant as a picture or a sound even if it holds something else, and is then listed as damaged.
  if (has_media_ending(file.string())) return media_kind(has_sound_ending(file.string()));
  if (!exists) return File::special;
  const std::string head = files.read(file, 512);
  if (formats::looks_like_image(head) || formats::looks_like_sound(head))
    return media_kind(formats::looks_like_sound(head));

  const std::string stem = stem_of(file);
  const std::string ending = lower_case(file.filename().string().substr(stem.size()));
  if (ending == ".npy" || ending == ".npz") return ending == ".npy" ? File::npy : File::npz;
  if (is_one_of(ending, {".csv", ".tsv", ".csv.gz", ".tsv.gz", ".data"})) return File::table;
  const Name name(stem);  // Other text is mostly notes.
  if (is_one_of(ending, {".txt", ".txt.gz", ".dat"}) && (name.part || name.role != Name::unknown)) return File::table;
  return has_archive_ending(file) || looks_like_archive(head) ? File::archive : File::other;
}

// An archive's ending is no part of it.
std::string name_of_folder(const fs::path& folder) {
  std::error_code ignored;
  if (fs::is_directory(folder, ignored) || !has_archive_ending(folder)) return folder.filename().string();
  return (folder.stem().extension() == ".tar" ? folder.stem().stem() : folder.stem()).string();
}

void collect_media(const Folder& folder, Strings& found) {
  // Files and folders go in one order.
  auto inner = folder.folders.begin();
  for (const File& file : folder.files) {
    for (; inner != folder.folders.end() && inner->path < file.path; ++inner) collect_media(*inner, found);
    if (file.kind == File::media) found.push_back(file.path);
  }
  for (; inner != folder.folders.end(); ++inner) collect_media(*inner, found);
}

struct Unused {
  std::map<File::Kind, Strings> files;
  Strings folders;
};

// Returns how many files there are, and how many of them are used.
std::pair<std::size_t, std::size_t> find_unused(const Folder& folder, const std::unordered_set<std::string>& used,
                                                std::size_t root_length, Unused& unused) {
  const auto shown = [&](const std::string& path) { return path.substr(root_length); };
  std::size_t total = folder.files.size();
  std::size_t taken = 0;
  for (const File& file : folder.files) {
    used.contains(file.path) ? void(++taken) : unused.files[file.kind].push_back(shown(file.path));
  }
  for (const Folder& inner : folder.folders) {
    Unused within;
    const auto [inner_total, inner_taken] = find_unused(inner, used, root_length, within);
    total += inner_total;
    taken += inner_taken;
    if (inner_taken == 0) within = {{}, {text(shown(inner.path), " (", counted(inner_total, "file"), ")")}};
    unused.folders.insert(unused.folders.end(), within.folders.begin(), within.folders.end());
    for (const auto& [kind, paths] : within.files)
      unused.files[kind].insert(unused.files[kind].end(), paths.begin(), paths.end());
  }
  return {total, taken};
}

}  // namespace

Folder::Folder(const fs::path& folder, Reading& reading, int depth)
    : path(folder.string()), name(name_of_folder(folder)) {
  check(depth < 32, path, ": folders are nested more than 32 deep; is there a link in a circle?");
  for (const fs::path& entry : reading.files->list(folder)) {
    const std::string entry_name = entry.filename().string();
    if (is_litter(entry_name) || reading.ignores(entry_name)) {
      files.push_back({entry.string(), is_litter(entry_name) ? File::hidden : File::ignored});
    } else if (!reading.files->is_folder(entry)) {
      files.push_back({entry.string(), kind_of(*reading.files, entry, reading.has_sounds)});
      media_count += files.back().kind == File::media ? 1U : 0U;
    } else if (!holds_only_runs(*reading.files, entry, 0)) {
      media_count += folders.emplace_back(entry, reading, depth + 1).media_count;
    }
  }
}

std::vector<const Folder*> Folder::media_folders() const {
  std::vector<const Folder*> found;
  for (const Folder& inner : folders) {
    if (inner.media_count > 0) found.push_back(&inner);
  }
  return found;
}

Strings Folder::all_media() const {
  Strings found;
  collect_media(*this, found);
  return found;
}

std::size_t Folder::count(File::Kind kind) const {
  std::size_t all = files_of(kind).size();
  for (const Folder& inner : folders) all += inner.count(kind);
  return all;
}

Strings Folder::files_of(File::Kind kind) const {
  Strings found;
  for (const File& file : files) {
    if (file.kind == kind) found.push_back(file.path);
  }
  return found;
}

void note_unused(const Folder& root, Reading& reading) {
  Unused unused;
  find_unused(root, reading.used_files, (fs::path(root.path) / "").string().size(), unused);
  const auto note = [&](const Strings& names, const char* noun, const char* why) {
    if (!names.empty()) reading.left_out.push_back(text(counted(names.size(), noun), why, ": ", first_few(names)));
  };
  note(unused.folders, "folder", " with no class or part of this data");
  note(unused.files[File::media], reading.has_sounds ? "sound" : "image", " with no class");
  note(unused.files[File::foreign], reading.has_sounds ? "image" : "sound", " beside this data");
  note(unused.files[File::table], "table", " beside this data");
  note(unused.files[File::npy], "NPY file", " beside this data");
  note(unused.files[File::npz], "NPZ file", " beside this data");
  note(unused.files[File::archive], "archive", " beside this data");
  note(unused.files[File::other], "file", " of no format that tarn reads");
  note(unused.files[File::special], "special file", ", such as a pipe or a broken link");
  note(unused.files[File::hidden], "hidden or system file", "");
  note(unused.files[File::ignored], "name", " to ignore");
}

bool is_litter(const std::string& name) {
  return name.starts_with('.') || is_one_of(lower_case(name), {"__macosx", "thumbs.db", "desktop.ini", "lost+found",
                                                               "$recycle.bin", "system volume information"});
}

bool has_sound_ending(const std::string& name) {
  return is_one_of(ending_of(name), {"wav", "wave", "flac", "ogg", "oga", "opus", "aif", "aiff", "mp3", "m4a"});
}

bool has_media_ending(const std::string& name) {
  return has_sound_ending(name) || is_one_of(ending_of(name), {"png", "jpg", "jpeg", "jfif", "bmp", "gif", "pgm", "ppm",
                                                               "pnm", "tif", "tiff", "webp", "heic", "avif"});
}

bool has_archive_ending(const fs::path& file) {
  const std::string ending = lower_case(file.extension().string());
  const bool is_packed_tar = file.stem().extension() == ".tar" && is_one_of(ending, {".gz", ".bz2", ".xz", ".zst"});
  return is_packed_tar || is_one_of(ending, {".zip", ".tar", ".tgz", ".7z"});
}

std::string stem_of(const fs::path& file) {
  return (lower_case(file.extension().string()) == ".gz" ? file.stem().stem() : file.stem()).string();
}

bool looks_like_archive(std::string_view head) {
  const bool is_tar = head.size() > 262 && head.substr(257).starts_with("ustar") && head.find('\0') < 257;
  const bool is_bzip2 = head.starts_with("BZh") && head.size() > 10 && head.substr(4).starts_with("1AY&SY");
  return is_tar || is_bzip2 || head.starts_with("\3757zXZ") || head.starts_with("7z\xBC\xAF") ||
         head.starts_with("Rar!\x1A") || head.starts_with("\x28\xB5\x2F\xFD");
}

}  // namespace tarn::data
