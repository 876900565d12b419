// Images whose folders are their classes.
#include <map>

#include "layouts.hpp"

namespace tarn::data {
namespace {

using Folders = std::vector<const Folder*>;

Strings names_of(const Folders& folders) {
  Strings names;
  for (const Folder* folder : folders) names.push_back(folder->name);
  return names;
}

bool are_known(const Folders& folders, const Reading& reading) {
  return !folders.empty() &&
         std::all_of(folders.begin(), folders.end(), [&](const Folder* f) { return reading.knows_class(f->name); });
}

void add_class(const Folder& images, const Folder& named_by, RawPart& part) {
  check(is_utf8(named_by.name), named_by.path, ": the name of a class must be UTF-8; rename the folder");
  for (std::string& file : images.all_images()) {
    part.files.push_back(std::move(file));
    part.labels.add(named_by.name);
  }
}

void finish(const Folder& folder, Reading& reading) {
  const auto has_labels = [](const RawPart& part) { return !part.labels.distinct.empty(); };
  const auto* first = std::find_if(reading.parts.begin(), reading.parts.end(), has_labels);
  if (first != reading.parts.end()) {
    for (const auto& entry : first->labels.distinct) reading.classes.push_back(entry.label);
  }
  read_images(folder.path, reading);
}

// Unpacking often makes seg_train/seg_train/cat.
const Folder& unwrapped(const Folder& folder, const Reading& reading) {
  const Folders inner = folder.image_folders();
  const bool wraps = inner.size() == 1 && !inner[0]->image_folders().empty() && !are_known(inner, reading) &&
                     (inner[0]->image_folders().size() > 1 || Name(inner[0]->name).part);
  return wraps ? unwrapped(*inner[0], reading) : folder;
}

// A class may be called `train`, but then it has no folders in it, or its neighbours are no parts.
bool are_parts(const Folders& folders) {
  int nested = 0;
  for (const Folder* folder : folders) {
    const Name name(folder->name);
    if (name.part && !folder->image_folders().empty()) nested += name.other_words.empty() ? 2 : 1;
  }
  return nested > 1 || (nested == 1 && std::all_of(folders.begin(), folders.end(), [](const Folder* folder) {
                          return Name(folder->name).part.has_value();
                        }));
}

// The folder for each part. `train` wins over `train_small`.
std::array<const Folder*, 3> folders_of_parts(const Folder& parent) {
  std::array<const Folder*, 3> chosen{};
  const auto plainness = [](const Folder* folder) {
    return std::pair(!folder->image_folders().empty(), Name(folder->name).other_words.empty());
  };
  Folders folders = parent.image_folders();
  std::stable_sort(folders.begin(), folders.end(), [&](auto* a, auto* b) { return plainness(a) > plainness(b); });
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

bool has_parts_inside(const Folder* folder) {
  const Folders inner = folder->image_folders();
  return inner.size() > 1 && std::all_of(inner.begin(), inner.end(), [](auto* f) { return Name(f->name).part; });
}

// Two names that most of these folders have inside them, if there are any.
Strings shared_names(const Folders& folders) {
  std::map<std::string, std::size_t> counts;
  for (const Folder* folder : folders) {
    for (const Folder* inner : folder->image_folders()) ++counts[folded(inner->name)];
  }
  Strings shared;
  for (const auto& [name, count] : counts) {
    if (count > 1 && 2 * count > folders.size()) shared.push_back(name);
  }
  return shared.size() > 1 ? shared : Strings();
}

void refuse_false_classes(const Folder& parent, const Folders& folders) {
  const char* remedy =
      "; put the images in a folder for each class, add a table of their names and labels, or say "
      "`label` first if these are the classes";
  std::set<std::size_t> parts;
  for (const Folder* folder : folders) {
    if (const std::optional<std::size_t> part = Name(folder->name).part) parts.insert(*part);
  }
  const auto is_just_images = [](const Folder* folder) {
    return is_one_of(lower_case(folder->name), {"images", "imgs", "img"});
  };
  const bool are_flat_parts = parts.size() > 1 || parts.size() == folders.size();
  check(!are_flat_parts && std::none_of(folders.begin(), folders.end(), is_just_images), parent.path, ": the folders ",
        first_few(names_of(folders)), " do not look like classes", remedy);
  const Strings shared = shared_names(folders);
  check(shared.empty(), parent.path, ": the folders ", first_few(names_of(folders)), " hold the same folders, ",
        first_few(shared), "; say `label` first if the outer ones are the classes, or `label` last for the inner ones");
}

}  // namespace

bool could_hold_classes(const Folder& folder) {
  const Folders inner = folder.image_folders();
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

bool read_split_folders(const Folder& folder, Reading& reading) {
  const Folders inner = folder.image_folders();
  if (inner.size() > 1 && std::all_of(inner.begin(), inner.end(), has_parts_inside)) {
    for (const Folder* one_class : inner) {
      RawPart* part = reading.parts.data();
      for (const Folder* images : folders_of_parts(*one_class)) {
        if (images != nullptr) add_class(*images, *one_class, *part);
        if (images != nullptr) part->origin = (fs::path(folder.path) / "*" / images->name).string();
        ++part;
      }
    }
  } else {
    if (!are_parts(inner) || are_known(inner, reading) || reading.options.label == "first") return false;
    RawPart* next = reading.parts.data();
    for (const Folder* given : folders_of_parts(folder)) {
      RawPart& part = *next++;
      if (given == nullptr) continue;
      const Folder& classes = unwrapped(*given, reading);
      part.origin = classes.path;
      for (const Folder* one_class : classes.image_folders()) add_class(*one_class, *one_class, part);
      if (part.files.empty()) part.files = classes.all_images();
    }
  }
  finish(folder, reading);
  return true;
}

bool read_class_folders(const Folder& folder, Reading& reading) {
  const Folders outer = folder.image_folders();
  const std::string& label = reading.options.label;
  // One folder with folders in it is a wrapper.
  if (outer.empty() || (outer.size() == 1 && !outer[0]->image_folders().empty() && !are_known(outer, reading)))
    return false;
  const bool by_inner =
      label == "last" || (!are_known(outer, reading) && are_known(outer[0]->image_folders(), reading));
  if (!by_inner && label != "first" && !are_known(outer, reading)) refuse_false_classes(folder, outer);
  RawPart& part = reading.parts[0];
  part.origin = folder.path;
  for (const Folder* one : outer) {
    if (!by_inner || one->image_folders().empty()) add_class(*one, *one, part);
    for (const Folder* inner : by_inner ? one->image_folders() : Folders()) add_class(*inner, *inner, part);
  }
  finish(folder, reading);
  return true;
}

}  // namespace tarn::data
