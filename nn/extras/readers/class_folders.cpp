// Images whose folders are their classes.
#include <map>

#include "layouts.hpp"

namespace tarn::data {
namespace {

std::string names_of(const Folders& folders) {
  Strings names;
  for (const Folder* folder : folders) names.push_back(folder->name);
  return first_few(names);
}

// Two names that most of these folders have inside them, if there are any.
Strings shared_names(const Folders& folders) {
  std::map<std::string, std::size_t> counts;
  for (const Folder* folder : folders) {
    for (const Folder* inner : folder->media_folders()) ++counts[folded(inner->name)];
  }
  Strings shared;
  for (const auto& [name, count] : counts) {
    if (count > 1 && 2 * count > folders.size()) shared.push_back(name);
  }
  return shared.size() > 1 ? shared : Strings();
}

// Downloads often hold their classes once more in a folder beside them.
Folders without_copies(Folders folders) {
  std::set<std::string> names;
  for (const Folder* folder : folders) names.insert(folded(folder->name));
  std::erase_if(folders, [&](const Folder* folder) {
    const Folders inner = folder->media_folders();
    const auto is_beside = [&](const Folder* f) { return f->name != folder->name && names.contains(folded(f->name)); };
    return std::count_if(inner.begin(), inner.end(), is_beside) > 1;
  });
  return folders;
}

// One that is only called `images`, or that has nearly all images, in folders that could be the classes.
bool looks_like_wrapper(const Folder& folder, const Folder& parent) {
  if (is_one_of(lower_case(folder.name), {"images", "imgs", "img"})) return true;
  const bool is_general = Name(folder.name).role == Name::inputs || 10 * folder.media_count > 9 * parent.media_count;
  return is_general && folder.media_folders().size() > 1 && folder.files_of(File::media).empty();
}

void refuse_false_classes(const Folder& parent, const Folders& folders) {
  const Strings shared = shared_names(folders);
  check(shared.empty(), parent.path, ": the folders ", names_of(folders), " hold the same folders, ", first_few(shared),
        "; say `label` first if the outer ones are the classes, or `label` last for the inner ones");
  std::set<std::size_t> parts;
  for (const Folder* folder : folders) {
    if (const std::optional<std::size_t> part = Name(folder->name).part) parts.insert(*part);
  }
  const bool are_flat_parts = parts.size() > 1 || parts.size() == folders.size();
  const auto wraps = [&](const Folder* folder) { return looks_like_wrapper(*folder, parent); };
  check(!are_flat_parts && std::none_of(folders.begin(), folders.end(), wraps), parent.path, ": the folders ",
        names_of(folders),
        " do not look like classes; give a folder with a folder for each class, add a table of their names and labels "
        "beside the images, or say `label` first if these are the classes");
}

}  // namespace

bool could_hold_classes(const Folder& folder) {
  const Folders inner = folder.media_folders();
  const auto could_be_class = [](const Folder* f) {
    const Name name(f->name);
    const auto is_batch = [](const std::string& word) { return is_one_of(word, {"part", "batch", "fold"}); };
    return !name.part && (name.role != Name::inputs || f->name.size() < 3) &&
           std::none_of(name.other_words.begin(), name.other_words.end(), is_batch);
  };
  const auto holds_classes = [&](const Folder* f) {
    return (inner.size() == 1 || Name(f->name).part) && could_hold_classes(*f);
  };
  return std::count_if(inner.begin(), inner.end(), could_be_class) > 1 ||
         std::any_of(inner.begin(), inner.end(), holds_classes);
}

bool are_known(const Folders& folders, const Reading& reading) {
  return !folders.empty() &&
         std::all_of(folders.begin(), folders.end(), [&](const Folder* f) { return reading.knows_class(f->name); });
}

void add_images(const Folder& folder, const Folder& named_by, RawPart& part) {
  check(is_utf8(named_by.name), named_by.path, ": the name of a class must be UTF-8; rename the folder");
  for (std::string& file : folder.all_media()) {
    part.files.push_back(std::move(file));
    part.labels.add(named_by.name);
  }
}

void add_classes(const Folder& folder, bool in_doubt, const Reading& reading, RawPart& part) {
  const std::string& label = reading.options.label;
  const bool are_all_known = are_known(folder.media_folders(), reading);
  const Folders outer = are_all_known ? folder.media_folders() : without_copies(folder.media_folders());
  part.origin = folder.path;
  if (outer.empty()) return;
  const bool is_known = are_known(outer, reading);
  const bool by_inner = label == "last" || (!is_known && are_known(outer[0]->media_folders(), reading));
  if (in_doubt && !by_inner && label != "first" && !is_known) refuse_false_classes(folder, outer);
  for (const Folder* one : outer) {
    if (!by_inner || one->media_folders().empty()) add_images(*one, *one, part);
    for (const Folder* inner : by_inner ? one->media_folders() : Folders()) add_images(*inner, *inner, part);
  }
}

bool list_class_folders(const Folder& folder, Reading& reading) {
  const Folders outer = folder.media_folders();
  const bool is_wrapper = outer.size() == 1 && !outer[0]->media_folders().empty() && !are_known(outer, reading);
  if (outer.empty() || is_wrapper) return false;
  add_classes(folder, true, reading, reading.parts[0]);
  return true;
}

}  // namespace tarn::data
