// Pictures or sounds with a mask file each.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "../formats/images/image.hpp"
#include "../formats/sound.hpp"
#include "layouts.hpp"
#include "legend.hpp"
#include "media_files.hpp"

namespace tarn::data {
namespace {

bool says_mask(const std::string& word) {
  return is_one_of(word, {"mask", "masks", "segmentation", "segmentations", "seg", "segs", "gt", "annotation",
                          "annotations", "label", "labels", "trimaps"});
}

bool says_input(const std::string& word) {
  return is_one_of(word, {"image", "images", "img", "imgs", "pictures", "photos", "audio", "sounds", "recordings"});
}

// A file below a folder such as `images` or `train_masks`.
struct Placed {
  std::string path;
  std::optional<bool> is_mask{};
  std::size_t part = 0;
  std::string key{};  // Its path without what tells it from its partner: 1 for masks/1_mask.png and for images/1.jpg.
};

void place_files(const Folder& folder, const Placed& above, std::vector<Placed>& found) {
  for (const File& file : above.is_mask ? folder.files : std::vector<File>()) {
    if (file.kind != File::media && !(file.kind == File::npy && above.is_mask == true)) continue;
    std::string stem = composed(stem_of(file.path));
    const std::size_t last = stem.find_last_of("_-. "), first = stem.find_first_of("_-. ");
    const auto says_role = [](const std::string& word) {
      return says_mask(lower_case(word)) || says_input(lower_case(word));
    };
    if (last != std::string::npos && says_role(stem.substr(last + 1))) stem.erase(last);
    if (first < stem.size() && says_role(stem.substr(0, first))) stem.erase(0, first + 1);
    found.push_back({file.path, above.is_mask, above.part, above.key + stem});
  }
  for (const Folder& inner : folder.folders) {
    Placed place = above;
    const Name name(inner.name);
    const Strings words = words_of(inner.name);
    if (name.part) place.part = *name.part;
    if (std::ranges::any_of(words, says_mask)) {
      place.is_mask = true;
    } else if (std::ranges::any_of(words, says_input)) {
      place.is_mask = above.is_mask.value_or(false);
    } else if (!name.part) {
      place.key += inner.name + '/';
    }
    place_files(inner, place, found);
  }
}

// By part and key.
using PlacedFiles = std::map<std::pair<std::size_t, std::string>, Strings>;

void pair_with_masks(const PlacedFiles& inputs, const PlacedFiles& masks, Reading& reading) {
  for (const auto& [key, paths] : inputs) {
    RawPart& part = reading.parts.at(key.first);
    const Strings own = masks.contains(key) ? masks.at(key) : Strings();
    for (const std::string& path : paths) {
      const Index position = std::ssize(part.files);
      if (part.origin.empty()) part.origin = fs::path(path).parent_path().string();
      part.files.push_back(path);
      if (!reading.options.labelled) continue;
      part.mask_files.push_back(own.empty() ? "" : own[0]);
      if (own.empty()) part.labels.faults[position] = path + ": it has no mask";
      if (!own.empty() && paths.size() + own.size() > 2)
        part.labels.faults[position] =
            text(path, ": cannot tell which go together of ", joined(paths), " and ", joined(own));
    }
  }
  for (const auto& [key, paths] : masks) {
    reading.used_files.insert(paths.begin(), paths.end());
    for (const std::string& path : inputs.contains(key) || !reading.options.labelled ? Strings() : paths)
      reading.damaged.push_back(text(path, ": the mask has no ", reading.has_sounds ? "sound" : "picture"));
  }
}

// Each new pixel is the old one under its centre.
Tensor resized_mask(Tensor mask, const Shape& size) {
  for (int axis = 0; axis < mask.dim(); ++axis) {
    const double step = static_cast<double>(mask.size(axis)) / static_cast<double>(size[axis]);
    if (step != 1) mask = index_select(mask, axis, ((arange(size[axis], float64) + 0.5) * step).to(int64));
  }
  return mask;
}

// Throws unless the mask has the size that its picture or sound has in the file. Returns the size that the model gets.
Shape size_for(const formats::Mask& mask, const RawPart& part, Index i, const Reading& reading) {
  const std::string& path = part.files.data()[i];
  const std::string bytes = reading.files->read(path);
  const Conventions& conventions = reading.options.conventions;
  Shape stored, wanted;
  if (reading.has_sounds) {
    const Sound sound = formats::decode_sound(path, bytes);
    stored = {sound.samples.size(1)};
    wanted = {core::ceil_div(stored[0] * conventions.sample_rate, sound.sample_rate)};
  } else {
    stored = formats::decode_image(path, bytes).shape().without(0);
    wanted = conventions.tiled ? stored : reading.options.shape.without(0);
  }
  check(mask.places.shape() == stored, part.mask_files.data()[i], ": the mask has size ", mask.places.shape(), ", but ",
        path, " has ", stored);
  return wanted;
}

}  // namespace

bool list_masks(const Folder& folder, Reading& reading) {
  Task& task = reading.options.task;
  if (task != Task::automatic && task != Task::segment) return false;
  std::vector<Placed> files;
  place_files(folder, {}, files);
  PlacedFiles inputs, masks;
  for (const Placed& file : files) (file.is_mask == true ? masks : inputs)[{file.part, file.key}].push_back(file.path);
  const auto pairs = std::ranges::count_if(masks, [&](const auto& mask) { return inputs.contains(mask.first); });
  if (masks.empty() || inputs.empty() || (task == Task::automatic && 2 * pairs <= std::ssize(masks))) return false;
  check(task == Task::segment || !could_hold_classes(folder), folder.path,
        ": its folders could be classes, or have pictures and their masks; say `task` classify or `task` segment");
  task = Task::segment;
  pair_with_masks(inputs, masks, reading);
  return true;
}

std::vector<Shape> read_masks(const std::string& source, Reading& reading, const std::shared_ptr<ByteBudget>& budget) {
  Index total = 0;
  for (const RawPart& part : reading.parts) total += std::ssize(part.files);
  terminal::Tally tally(reading.options.progress, "reading masks", total, true);
  MaskCensus census;
  std::mutex mutex;
  std::array<std::vector<Shape>, 3> sizes;
  std::array<std::vector<std::vector<MaskValue>>, 3> values;
  for (std::size_t p = 0; p < 3; ++p) {
    RawPart& part = reading.parts.at(p);
    sizes.at(p).resize(part.files.size());
    values.at(p).resize(part.files.size());
    const auto read = [&](Index i) {
      if (part.labels.faults.contains(i)) return;
      const std::string& path = part.mask_files.data()[i];
      const formats::Mask mask = formats::decode_mask(path, reading.files->read(path));
      sizes.at(p).data()[i] = size_for(mask, part, i, reading);
      values.at(p).data()[i] = mask.values;
      const std::lock_guard lock(mutex);
      census.add(mask);
    };
    part.labels.faults.merge(faults_of(std::ssize(part.files), read, tally));
  }
  census.settle_classes(source, reading);

  const Conventions& conventions = reading.options.conventions;
  terminal::Tally silent(nullptr, "", 0, false);
  std::vector<Shape> usable;
  for (std::size_t p = 0; p < 3; ++p) {
    RawPart& part = reading.parts.at(p);
    const auto check_values = [&](Index i) {
      if (!part.labels.faults.contains(i))
        classes_of_values(part.mask_files.data()[i], values.at(p).data()[i], conventions);
    };
    part.labels.faults.merge(faults_of(std::ssize(part.files), check_values, silent));
    const auto decode = [files = reading.files, paths = part.mask_files, of_part = sizes.at(p), conventions](Index i) {
      const std::string& path = paths.data()[i];
      return resized_mask(classes_in(path, formats::decode_mask(path, files->read(path)), conventions),
                          of_part.data()[i]);
    };
    if (!part.files.empty()) part.masks = std::make_shared<MediaFiles>(std::ssize(part.files), decode, budget);
    std::ranges::copy_if(sizes.at(p), std::back_inserter(usable), [](const Shape& size) { return !size.empty(); });
  }
  return usable;
}

Shape tile_for(std::vector<Shape> sizes, const OpenOptions& options) {
  if (sizes.empty()) return {1, 1};
  const auto rank = static_cast<std::size_t>(sizes[0].size());
  constexpr std::array<Index, 4> largest_whole{0, 4096, Index{256} * 256, Index{64} * 64 * 64}, side{0, 2048, 128, 48};
  const bool are_alike = std::ranges::count(sizes, sizes[0]) == std::ssize(sizes);
  if (!options.tile && are_alike && sizes[0].numel() <= largest_whole.at(rank)) return sizes[0];
  Shape tile;
  for (int axis = 0; axis < sizes[0].size(); ++axis) {
    std::ranges::sort(sizes, {}, [&](const Shape& size) { return size[axis]; });
    tile.push_back(std::min(sizes[sizes.size() / 2][axis], options.tile.value_or(side.at(rank))));
  }
  return tile;
}

}  // namespace tarn::data
