// Finding out how a file or a folder holds its data.
#include "layouts.hpp"

#include <map>

#include "../formats/archive.hpp"
#include "../formats/images/image.hpp"
#include "../formats/sound.hpp"
#include "table.hpp"

namespace tarn::data {
namespace {

// Those in the folder, and in its folders for parts or for labels.
Strings files_near(const Folder& folder, File::Kind kind) {
  Strings files = folder.files_of(kind);
  for (const Folder& inner : folder.folders) {
    const Name name(inner.name);
    const Strings more = inner.files_of(kind);
    const bool belongs = name.part || is_one_of(lower_case(inner.name), {"labels", "annotations", "meta", "metadata"});
    if (belongs && more.size() <= 8) files.insert(files.end(), more.begin(), more.end());
  }
  return files;
}

// As in "train/x".
std::string name_within(const Folder& folder, const fs::path& file) {
  return (file.parent_path() / stem_of(file)).lexically_relative(folder.path).generic_string();
}

bool read_numpy_files(const Folder& folder, Reading& reading) {
  std::vector<NamedArray> arrays;
  Strings files = files_near(folder, File::npy);
  for (const std::string& file : files) {
    const auto open = [file, all = reading.files] { return formats::open_npy(file, all->map(file)); };
    arrays.push_back({name_within(folder, file), file, open});
  }
  for (const std::string& file : files.empty() ? files_near(folder, File::npz) : Strings()) {
    const std::vector<NamedArray> members = arrays_in_npz(file, reading.files->map(file));
    for (NamedArray member : members) {
      member.name = name_within(folder, file) + (members.size() > 1 ? "/" + member.name : "");
      arrays.push_back(member);
    }
    files.push_back(file);
  }
  const auto has = [&](Name::Role role) {
    return std::any_of(arrays.begin(), arrays.end(), [&](const auto& array) { return Name(array.name).role == role; });
  };
  const auto has_inputs = [](const std::string& table) { return Name(stem_of(table)).role != Name::labels; };
  const Strings tables = folder.files_of(File::table);
  const bool has_others = folder.media_count > 0 || std::any_of(tables.begin(), tables.end(), has_inputs);
  if (arrays.empty() || (has_others && (arrays.size() < 2 || !has(Name::labels)))) return false;
  if (could_hold_classes(folder)) {
    check(!has(Name::inputs) || !reading.known_classes.empty(), folder.path,
          ": the data could be its folders of images, or ", first_few(files), "; leave either out with `ignore`");
    return false;
  }
  read_arrays(folder.path, arrays, reading);
  return true;
}

bool read_tables(const Folder& folder, Reading& reading) {
  // Of one table in several formats, as the UCR archive has it, any will do.
  std::map<std::string, std::string> by_name;
  for (const std::string& file : files_near(folder, File::table)) by_name.emplace(name_within(folder, file), file);
  Strings names;
  Strings files;
  for (const auto& [name, file] : by_name) {
    names.push_back(name);
    files.push_back(file);
  }
  const bool has_parts = std::any_of(names.begin(), names.end(), [](const auto& name) { return Name(name).part; });
  // Beside images, a table is more likely to be about them.
  if (files.empty() || could_hold_classes(folder) || (!has_parts && !reading.has_sounds && folder.media_count > 20))
    return false;
  check(has_parts || files.size() == 1 ||
            (files.size() == 2 && (Name(names[0]).role == Name::labels) != (Name(names[1]).role == Name::labels)),
        folder.path, ": there are several tables, ", first_few(names),
        "; give one of them, or name them train and test");
  const bool is_all = files.size() == 1 && !Name(names[0]).other_words.empty();  // As blood_test.csv.
  const auto pairs = pair_up(folder.path, is_all ? Strings{"data"} : names);
  for (std::size_t part = 0; part < 3; ++part) {
    auto [inputs, labels] = pairs.at(part);
    if (!inputs) std::swap(inputs, labels);  // As CricketY_TRAIN or train_with_labels.
    if (!inputs) continue;
    const Table table(files[*inputs], reading.files->map(files[*inputs]), reading.options);
    std::optional<Table> beside;
    if (labels) beside.emplace(files[*labels], reading.files->map(files[*labels]), reading.options);
    read_table(table, part, beside ? &*beside : nullptr, reading);
  }
  return true;
}

// For prediction.
bool read_all_media(const Folder& folder, Reading& reading) {
  const Shape& shape = reading.options.shape;
  const bool holds_arrays = folder.folders.empty() && !folder.files_of(File::npy).empty();
  if (reading.options.labelled || folder.media_count == 0 || holds_arrays ||
      (!shape.empty() && shape.size() != (reading.has_sounds ? 2 : 3)))
    return false;
  reading.parts[0] = {folder.path, nullptr, {}, folder.all_media()};
  read_media(folder.path, reading);
  return true;
}

bool read_benchmark_files(const fs::path& folder, Reading& reading) {
  return read_idx_folder(folder, reading) || read_cifar_folder(folder, reading);
}

bool has_data(const Folder& folder) {
  const auto is_data = [](const File& file) {
    const std::string name = lower_case(fs::path(file.path).filename().string());
    const bool is_benchmark = name.find("idx") != std::string::npos || name.find("batch") != std::string::npos;
    return file.kind < File::archive || (file.kind == File::other && (is_benchmark || name.ends_with(".bin")));
  };
  return std::any_of(folder.files.begin(), folder.files.end(), is_data) ||
         std::any_of(folder.folders.begin(), folder.folders.end(), has_data);
}

[[noreturn]] void explain(const Folder& folder) {
  const Strings archives = folder.files_of(File::archive);
  if (!archives.empty() && folder.media_count == 0)
    fail(archives[0], ": this archive is not read where it lies; give its own path, or unpack it first");
  check(folder.media_count == 0, folder.path,
        ": the files have no classes; put them in a folder for each class, add a table of their names and labels, or "
        "give folders `images` and `masks`");
  fail(folder.path,
       ": found no data; a folder must hold a folder of images or sounds for each class, tables, or IDX, CIFAR or "
       "NumPy files",
       has_data(folder) ? ", and only one data set" : "");
}

bool read_image_tables(const Folder& folder, const Strings& tables, Reading& reading) {
  if (!list_images_in_tables(folder, tables, reading)) return false;
  read_media(folder.path, reading);
  return true;
}

bool read_class_folders(const Folder& folder, Reading& reading) {
  if (!list_classes_of_parts(folder, reading) && !list_parts_of_classes(folder, reading) &&
      !list_class_folders(folder, reading))
    return false;
  for (const RawPart& part : reading.parts) {
    if (!reading.classes.empty()) break;
    for (const auto& entry : part.labels.distinct) reading.classes.push_back(entry.label);
  }
  label_held_out_images(folder, files_near(folder, File::table), reading);
  read_media(folder.path, reading);
  return true;
}

bool read_pairs(const Folder& folder, Reading& reading) {
  if (!list_masks(folder, reading)) return false;
  read_media(folder.path, reading);
  return true;
}

void apply_rules(const Folder& folder, Reading& reading) {
  // Masks come before a table of labels only if they are asked for.
  if (reading.options.task == Task::segment && read_pairs(folder, reading)) return;
  if (read_all_media(folder, reading) || read_image_tables(folder, files_near(folder, File::table), reading) ||
      read_pairs(folder, reading) || read_numpy_files(folder, reading) || read_tables(folder, reading) ||
      read_class_folders(folder, reading))
    return;
  std::vector<const Folder*> inner = folder.media_folders();
  for (const Folder& candidate : folder.folders) {
    if (folder.media_count == 0 && has_data(candidate)) inner.push_back(&candidate);
  }
  if (inner.size() != 1) explain(folder);
  if (!read_benchmark_files(inner[0]->path, reading)) apply_rules(*inner[0], reading);  // It only wraps the data.
}

void refuse_spreadsheet(const fs::path& path, std::string_view head) {
  const bool is_zipped =
      head.starts_with("PK\3\4") && is_one_of(lower_case(path.extension().string()), {".xlsx", ".ods"});
  check(!head.starts_with("\xD0\xCF\x11\xE0") && !is_zipped, path.string(), ": this is a spreadsheet; save it as CSV");
}

void refuse_other_formats(const fs::path& path, std::string_view head, bool has_encoding) {
  const std::string name = path.string();
  const std::string ending = lower_case(path.extension().string());
  const bool is_binary = head.starts_with(std::string_view("\0\0", 2)) || head.starts_with('\x80') ||
                         head.starts_with("PAR1") || head.starts_with("\x89HDF") || head.starts_with("MATLAB 5") ||
                         (ending == ".bin" && head.find('\0') != std::string_view::npos);
  check(!is_binary || has_encoding, name,
        ": not a CSV, NPY, NPZ, image or sound file; for IDX or CIFAR files give their folder, and convert others to "
        "NPZ");
}

void read_npy(const std::string& name, const core::SharedBytes& bytes, Reading& reading) {
  OpenOptions& options = reading.options;
  check(!options.labelled || !options.label.empty(), name,
        ": an NPY file has no labels; name theirs with `label` FILE.npy, or give a folder with x.npy and y.npy");
  reading.format = "NumPy";
  RawPart& part = reading.parts[0];
  part.origin = options.labelled ? text(name, " and ", options.label) : name;
  if (options.labelled) {
    read_array_pair(formats::open_npy(name, bytes), formats::open_npy(options.label, core::map_file(options.label)),
                    reading, part);
  } else {
    part.inputs = examples_in(formats::open_npy(name, bytes), options);
  }
}

// Any other ZIP is a folder, which may have NPY files among others.
bool is_npz(const fs::path& path, const core::SharedBytes& bytes) {
  if (lower_case(path.extension().string()) == ".npz") return true;
  formats::ArchiveReader reader(path.string(), bytes);
  while (const std::optional<formats::ArchiveReader::Member> member = reader.next()) {
    if (!member->name.ends_with(".npy")) return false;
  }
  return true;
}

// They are those that a trained model takes, or that a shape asks for. Else they are pictures, unless there are
// few of those beside the sounds, as covers would be.
Folder with_its_media(const fs::path& path, Reading& reading) {
  reading.has_sounds = reading.options.conventions.sample_rate > 0;
  Folder folder(path, reading);
  const int rank = reading.options.shape.size();
  const bool prefers_sounds = rank != 3 && folder.count(File::foreign) > (rank == 2 ? 0 : 4 * folder.media_count);
  if (reading.has_sounds || !reading.options.classes.empty() || !prefers_sounds) return folder;
  reading.has_sounds = true;
  return {path, reading};
}

void unpack(const fs::path& path, const core::SharedBytes& archive, Reading& reading) {
  const Strings outside = reading.files->unpack(path, archive);
  if (outside.empty()) return;
  check(!reading.files->list(path).empty(), path.string(), ": all its members lie outside it, as ", outside[0],
        " does; pack the data from a folder above it");
  reading.left_out.push_back(text(counted(outside.size(), "member"), " of ", path.string(),
                                  " that would lie outside it: ", first_few(outside)));
}

}  // namespace

void read_folder(const fs::path& path, Reading& reading) {
  if (read_benchmark_files(path, reading)) return;
  Folder folder = with_its_media(path, reading);
  // A download may be nothing but photos.zip, or train.zip and test.zip.
  if (const Strings archives = folder.files_of(File::archive); !archives.empty() && !has_data(folder)) {
    for (const std::string& archive : archives) unpack(archive, reading.files->map(archive), reading);
    folder = with_its_media(path, reading);
  }
  apply_rules(folder, reading);
  if (reading.format != "IDX" && !reading.format.starts_with("CIFAR")) note_unused(folder, reading);
}

void read_file(const fs::path& path, Reading& reading) {
  const std::string name = path.string();
  const core::SharedBytes bytes = core::map_file(path);  // Once, as it may be a pipe.
  const bool is_packed = formats::is_gzip(bytes());
  const std::string head = is_packed ? formats::gunzip_start(name, bytes(), 512) : std::string(bytes().substr(0, 512));
  const bool is_zip = head.starts_with("PK\3\4") || head.starts_with("PK\5\6");
  refuse_spreadsheet(path, head);
  if (is_zip && is_npz(path, bytes)) return read_arrays(name, arrays_in_npz(name, bytes), reading);
  if (is_zip || looks_like_archive(head)) {
    unpack(path, bytes, reading);
    return read_folder(path, reading);
  }
  if (head.starts_with("\x93NUMPY")) return read_npy(name, is_packed ? formats::gunzip(name, bytes()) : bytes, reading);
  if (formats::looks_like_image(head) || formats::looks_like_sound(head) || has_media_ending(name)) {
    reading.has_sounds = formats::looks_like_sound(head) || has_sound_ending(name);
    const std::string kind = reading.has_sounds ? "sound" : "image";
    check(!reading.options.labelled, name, ": one ", kind, " has no class; give a folder with a folder of ", kind,
          "s for each class");
    check(fs::is_regular_file(path), name, ": ", kind, "s must be files, and not pipes");
    check(reading.options.classes.empty() || reading.has_sounds == (reading.options.conventions.sample_rate > 0), name,
          ": the model was not trained on ", kind, 's');
    reading.parts[0] = {name, nullptr, {}, {name}};
    return read_media(name, reading);
  }
  refuse_other_formats(path, head, !reading.options.encoding.empty());
  const Table table(name, bytes, reading.options);
  const Strings& row = table.first_row();
  if (reading.options.labelled && reading.options.columns.empty() &&
      std::any_of(row.begin(), row.end(), has_media_ending) && fs::is_regular_file(path)) {
    reading.has_sounds = std::ranges::any_of(row, has_sound_ending);
    const Folder around(path.has_parent_path() ? path.parent_path() : ".", reading);
    if (read_image_tables(around, {name}, reading)) return;
  }
  read_table(table, 0, nullptr, reading);
}

}  // namespace tarn::data
