// Pictures and sounds as examples: their shape, their decoding, and the search for damaged ones.
#include "media_files.hpp"

#include <tarn/autograd/indexing.hpp>
#include <tarn/core/allocator.hpp>
#include <tarn/core/parallel.hpp>

#include "../formats/images/image.hpp"
#include "../formats/sound.hpp"
#include "labelled.hpp"

namespace tarn::data {
namespace {

std::shared_ptr<ByteBudget> budget_for(const OpenOptions& options) {
  constexpr Index megabyte = 1'000'000;
  const Index wanted = options.memory.value_or(std::min<Index>(2000, machine_memory() / megabyte / 4));
  check(wanted >= 0, "`memory` must not be negative, got ", wanted);
  return std::make_shared<ByteBudget>(std::min(wanted, machine_memory() / megabyte) * megabyte);
}

// What `measure` finds in up to `most` evenly spaced files. Damaged ones are passed over here, and listed later.
std::vector<Shape> sample_of(const Strings& paths, Index most,
                             const std::function<Shape(const std::string&)>& measure) {
  const Index step = core::ceil_div(std::ssize(paths), most);
  std::vector<Shape> found(static_cast<std::size_t>(core::ceil_div(std::ssize(paths), step)));
  terminal::Tally silent(nullptr, "", 0, false);
  faults_of(
      std::ssize(found), [&](Index i) { found.data()[i] = measure(paths.data()[i * step]); }, silent);
  std::erase(found, Shape());
  return found;
}

// The images' own size if they share a small one, else 64x64; and their own channels if they share those, else colour.
Shape shape_for_images(const Files& files, const Strings& paths) {
  const auto shape_of = [&](const std::string& path) {
    return formats::decode_image(path, files.read(path), {.least_side = 129}).shape();  // Large is large at any scale.
  };
  Shape shape;
  for (const Shape& one : sample_of(paths, 32, shape_of)) {
    if (shape.empty()) shape = one;
    if (one[0] != shape[0]) shape[0] = 3;
    if (one.without(0) != shape.without(0) || one.without(0).numel() > Index{128} * 128) shape = {shape[0], 64, 64};
  }
  return shape.empty() ? Shape{3, 64, 64} : shape;
}

// The middle one of their rates, and a tile that holds all but the longest few, within ten seconds.
void choose_for_sounds(const Files& files, const Strings& paths, OpenOptions& options) {
  const auto rate_and_length = [&](const std::string& path) {
    const Sound sound = formats::decode_sound(path, files.read(path));
    return Shape{sound.sample_rate, sound.samples.size(1)};
  };
  std::vector<Shape> sounds = sample_of(paths, 200, rate_and_length);
  if (sounds.empty()) sounds = {{16'000, 16'000}};
  std::ranges::sort(sounds, {}, [](const Shape& sound) { return sound[0]; });
  Index& rate = options.conventions.sample_rate;
  if (rate == 0) rate = std::min<Index>(sounds[sounds.size() / 2][0], 48'000);
  std::vector<Index> lengths;
  lengths.reserve(sounds.size());
  for (const Shape& sound : sounds) lengths.push_back(core::ceil_div(sound[1] * rate, sound[0]));
  std::ranges::sort(lengths);
  const Index length = std::min(lengths[lengths.size() * 49 / 50], 10 * rate);
  if (options.shape.empty()) options.shape = {1, options.tile.value_or(std::max({length, rate / 10, Index{256}}))};
}

void choose_shape(const Strings& paths, Reading& reading) {
  OpenOptions& options = reading.options;
  if (reading.has_sounds) {
    options.conventions.tiled = true;
    if (options.shape.empty() || options.conventions.sample_rate == 0)
      choose_for_sounds(*reading.files, paths, options);
  } else if (options.shape.empty()) {
    options.conventions.tiled = options.task == Task::segment;
    options.shape = shape_for_images(*reading.files, paths);
  }
}

const MediaFiles* media_of(const Part& part) {
  const auto* labelled = dynamic_cast<const Labelled*>(part.examples.get());
  return dynamic_cast<const MediaFiles*>((labelled != nullptr ? labelled->inputs : part.examples).get());
}

}  // namespace

Example MediaFiles::get(Index i) const {
  if (const Tensor known = kept(i); known.defined()) return {known.clone(), {}};
  const Tensor decoded = decode_(i);
  const Index cost = decoded.numel() * size_of(decoded.dtype()) * 5 / 4 + 1024;  // The allocator rounds up.
  const std::lock_guard lock(mutex_);
  if (!kept_.data()[i].defined() && (*budget_ -= cost) >= 0) kept_.data()[i] = decoded.clone();
  return {decoded, {}};
}

Example MediaFiles::known_batch(const std::vector<Index>& positions) const {
  std::vector<Tensor> tensors;
  for (const Index i : positions) {
    if (!tensors.emplace_back(kept(i)).defined() || tensors.back().shape() != tensors[0].shape()) return {};
  }
  // Unlike `stack`, this makes no view of each.
  return {cat(tensors).unflatten(0, {std::ssize(tensors), -1}), {}};
}

// Undefined if it is not kept.
Tensor MediaFiles::kept(Index i) const {
  check(i >= 0 && i < size(), "there is no example ", i, " among ", size(), " files");
  const std::lock_guard lock(mutex_);
  return kept_.data()[i];
}

Faults faults_of(Index count, const std::function<void(Index)>& read, terminal::Tally& tally) {
  Faults faults;
  std::mutex mutex;
  const Index round = 8 * Index{num_threads()};
  for (Index first = 0; first < count; first += round) {
    core::parallel_for(std::min(round, count - first), Index{1} << 20, [&](Index begin, Index end) {
      for (Index i = first + begin; i < first + end; ++i) {
        try {
          read(i);
        } catch (const Error& error) {
          const std::lock_guard lock(mutex);
          faults[i] = error.what();
        }
      }
    });
    tally.advance(std::min(round, count - first));
  }
  return faults;
}

Tensor decode_media(const std::string& path, std::string_view bytes, const OpenOptions& options) {
  const Conventions& conventions = options.conventions;
  if (conventions.sample_rate > 0)
    return formats::decode_sound(path, bytes, {options.shape[0], conventions.sample_rate}).samples;
  const Shape size = conventions.tiled ? Shape() : options.shape.without(0);
  // A draft has slightly other pixels than those that a hub's model gets in Python.
  const Index least_side = conventions.resizing.crop > 0 ? 0 : formats::draft_side(size);
  return Tensor(formats::decode_image(
      path, bytes,
      {options.shape[0], size, least_side, conventions.keep_depth, conventions.keep_bands, conventions.resizing}));
}

void read_media(const std::string& source, Reading& reading) {
  reading.format = reading.has_sounds ? "sounds" : "images";
  OpenOptions& options = reading.options;
  const bool was_given_shape = !options.shape.empty();
  Index total = 0;
  for (RawPart& part : reading.parts) {
    reading.used_files.insert(part.files.begin(), part.files.end());
    if (options.labelled && !part.has_targets()) part.files.clear();
    if (total == 0 && !part.files.empty()) choose_shape(part.files, reading);
    total += std::ssize(part.files);
  }
  if (total == 0) return;
  check(
      options.shape.size() == (reading.has_sounds ? 2 : 3) && options.shape.numel() > 0, source,
      reading.has_sounds ? ": sounds need a shape (channels, samples), got " : ": images need a shape (C, H, W), got ",
      options.shape);
  const std::shared_ptr<ByteBudget> budget = budget_for(options);
  if (std::ranges::any_of(reading.parts, [](const RawPart& part) { return !part.mask_files.empty(); })) {
    const Shape tile = tile_for(read_masks(source, reading, budget), options);
    if (!was_given_shape && !reading.has_sounds) options.shape = tile.with(0, options.shape[0]);
  }

  // Where there are faults already, one list shall have them all.
  const auto has_faults = [](const RawPart& part) { return part.has_targets() && !part.labels.faults.empty(); };
  const bool reads_all =
      options.skip_damaged || !reading.damaged.empty() || std::ranges::any_of(reading.parts, has_faults);
  terminal::Tally tally(reads_all ? options.progress : nullptr, "reading files", total, true);
  for (RawPart& part : reading.parts) {
    if (part.files.empty()) continue;
    const auto decode = [files = reading.files, paths = part.files, options](Index i) {
      return decode_media(paths.data()[i], files->read(paths.data()[i]), options);
    };
    const auto media = std::make_shared<MediaFiles>(std::ssize(part.files), decode, budget);
    part.inputs = media;
    if (!reads_all) continue;
    part.labels.faults.merge(faults_of(
        media->size(), [&](Index i) { media->get(i); }, tally));
    media->is_checked = true;
  }
}

void check_images(const Source& source, std::ostream* progress) {
  std::vector<const MediaFiles*> unchecked;
  Index total = 0;
  for (const Part* part : {&source.train, &source.validation, &source.test}) {
    const MediaFiles* media = media_of(*part);
    if (media == nullptr || media->is_checked) continue;
    unchecked.push_back(media);
    total += media->size();
  }
  terminal::Tally tally(total > 0 ? progress : nullptr, "reading files", total, true);
  Strings causes;
  for (const MediaFiles* media : unchecked) {
    const auto read = [&](Index i) { media->get(i); };
    for (const auto& [position, cause] : faults_of(media->size(), read, tally)) causes.push_back(cause);
    media->is_checked = causes.empty();
  }
  if (!causes.empty()) throw DamagedFiles(causes);
}

}  // namespace tarn::data
