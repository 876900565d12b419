// Images with folders for the training, validation and test parts.
#include "layouts.hpp"

namespace tarn::data {
namespace {

bool is_part(const Folder* folder) { return Name(folder->name).part.has_value(); }
bool has_folders(const Folder* folder) { return !folder->media_folders().empty(); }

// Unpacking often makes seg_train/seg_train/cat.
const Folder& unwrapped(const Folder& folder, const Reading& reading) {
  const Folders inner = folder.media_folders();
  if (inner.size() != 1 || !has_folders(inner[0]) || are_known(inner, reading)) return folder;
  const bool wraps = is_part(inner[0]) || (inner[0]->media_folders().size() > 1 && reading.options.label != "first");
  return wraps ? unwrapped(*inner[0], reading) : folder;
}

// The folder for each part. `train` wins over `train_small`.
std::array<const Folder*, 3> folders_of_parts(const Folder& parent) {
  std::array<const Folder*, 3> chosen{};
  const auto plainness = [](const Folder* folder) {
    return std::pair(!folder->media_folders().empty(), Name(folder->name).other_words.empty());
  };
  Folders folders = parent.media_folders();
  std::sort(folders.begin(), folders.end(),
            [&](auto* a, auto* b) { return std::pair(plainness(b), a) < std::pair(plainness(a), b); });
  for (const Folder* folder : folders) {
    const std::optional<std::size_t> part = Name(folder->name).part;
    if (!part) continue;
    const Folder*& best = chosen.at(*part);
    if (best != nullptr && plainness(best) == plainness(folder) && (plainness(best).first || *part == 0)) {
      fail(parent.path, ": both '", best->name, "' and '", folder->name, "' could be the ", part_names.at(*part),
           " part; leave one out with `ignore`");
    }
    if (best == nullptr) best = folder;
  }
  return chosen;
}

// A class may be called `train`, but then it has no folders in it, or its neighbours are no parts.
bool are_parts(const Folders& folders, const Reading& reading) {
  Folders nested = folders;
  std::erase_if(nested, [](const Folder* folder) { return !is_part(folder) || !has_folders(folder); });
  if (nested.empty() || are_known(folders, reading)) return false;
  if (nested.size() > 1 || (folders.size() > 1 && std::all_of(folders.begin(), folders.end(), is_part))) return true;
  return Name(nested[0]->name).other_words.empty() && reading.options.label != "first";
}

bool shares_a_class(const RawPart& part, const RawPart& other) {
  std::set<std::string> names;
  for (const auto& entry : other.labels.distinct) names.insert(folded(entry.label));
  const auto& own = part.labels.distinct;
  return std::any_of(own.begin(), own.end(), [&](const auto& entry) { return names.contains(folded(entry.label)); });
}

}  // namespace

bool list_parts_of_classes(const Folder& folder, Reading& reading) {
  if (!are_parts(folder.media_folders(), reading)) return false;
  const std::array<const Folder*, 3> folders = folders_of_parts(folder);
  RawPart& training = reading.parts[0];
  for (std::size_t number = 0; number < 3; ++number) {
    if (folders.at(number) == nullptr) continue;
    RawPart& part = reading.parts.at(number);
    const Folder& classes = unwrapped(*folders.at(number), reading);
    add_classes(classes, number == 0, reading, part);
    if (part.files.empty()) part.files = classes.all_media();
    // Such as test_results.
    const bool is_other = !Name(folders.at(number)->name).other_words.empty() && classes.media_folders().size() > 1;
    if (is_other && !training.files.empty() && !shares_a_class(part, training)) part = {};
  }
  if (folders[0] != nullptr) return true;

  // The training part's classes may lie beside the folder of a held-out part.
  RawPart beside{folder.path, nullptr, {}, {}};
  for (const Folder* one : folder.media_folders()) {
    if (!is_part(one)) add_images(*one, *one, beside);
  }
  if (shares_a_class(beside, reading.parts[1]) || shares_a_class(beside, reading.parts[2]))
    training = std::move(beside);
  return true;
}

bool list_classes_of_parts(const Folder& folder, Reading& reading) {
  const Folders classes = folder.media_folders();
  std::size_t most_parts = 0;
  for (const Folder* one_class : classes) {
    const Folders parts = one_class->media_folders();
    const auto holds_images = [](const Folder* part) { return is_part(part) && part->media_folders().size() < 2; };
    if (parts.empty() || !std::all_of(parts.begin(), parts.end(), holds_images)) return false;
    most_parts = std::max(most_parts, parts.size());
  }
  if (classes.size() < 2 || most_parts < 2) return false;
  for (const Folder* one_class : classes) {
    RawPart* next = reading.parts.data();
    for (const Folder* images : folders_of_parts(*one_class)) {
      RawPart& part = *next++;
      if (images == nullptr) continue;
      add_images(*images, *one_class, part);
      part.origin = (fs::path(folder.path) / "*" / images->name).string();
    }
  }
  return true;
}

}  // namespace tarn::data
