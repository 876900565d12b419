// Images as examples: their shape, their decoding, and the search for damaged ones.
#include <tarn/autograd/indexing.hpp>
#include <tarn/core/allocator.hpp>
#include <tarn/core/parallel.hpp>

#include <atomic>
#include <mutex>

#include "../formats/images/image.hpp"
#include "../terminal/terminal.hpp"
#include "labelled.hpp"
#include "readers.hpp"

namespace tarn::data {
namespace {

formats::Decoding decoding_for(const OpenOptions& options) {
  const Shape size = options.shape.without(0);
  const Conventions& conventions = options.conventions;
  // A draft has slightly other pixels than those that a hub's model gets in Python.
  const Index least_side = conventions.resizing.crop > 0 ? 0 : formats::draft_side(size);
  return {options.shape[0], size, least_side, conventions.keep_depth, conventions.keep_bands, conventions.resizing};
}

// The bytes that are left for decoded images, of all parts together.
using ByteBudget = std::atomic<Index>;

std::shared_ptr<ByteBudget> budget_for(const OpenOptions& options) {
  constexpr Index megabyte = 1'000'000;
  const Index wanted = options.memory.value_or(std::min<Index>(2000, machine_memory() / megabyte / 4));
  check(wanted >= 0, "`memory` must not be negative, got ", wanted);
  return std::make_shared<ByteBudget>(std::min(wanted, machine_memory() / megabyte) * megabyte);
}

// Decodes images as they are asked for, and keeps as many as there is room for.
class ImageFiles : public Dataset {
 public:
  ImageFiles(Strings paths, const Reading& reading, std::shared_ptr<ByteBudget> budget)
      : files_(reading.files),
        paths_(std::move(paths)),
        decoding_(decoding_for(reading.options)),
        kept_(paths_.size()),
        budget_(std::move(budget)) {}

  Index size() const override { return std::ssize(paths_); }
  Example get(Index i) const override {
    if (const Tensor image = kept(i); image.defined()) return {image.clone(), {}};
    const std::string& path = paths_.data()[i];
    const Tensor image(formats::decode_image(path, files_->read(path), decoding_));
    const Index cost = image.numel() * size_of(image.dtype()) * 5 / 4 + 1024;  // The allocator rounds up.
    const std::lock_guard lock(mutex_);
    if (!kept_.data()[i].defined() && (*budget_ -= cost) >= 0) kept_.data()[i] = image.clone();
    return {image, {}};
  }

  Example known_batch(const std::vector<Index>& positions) const override {
    std::vector<Tensor> images;
    for (const Index i : positions) {
      if (!images.emplace_back(kept(i)).defined()) return {};
    }
    // Unlike `stack`, this makes no view of each image.
    return {cat(images).unflatten(0, {std::ssize(images), -1}), {}};
  }

  // For each image, why it cannot be read, or nothing.
  Strings faults(terminal::Tally& tally) const {
    Strings causes(paths_.size());
    const Index round = 8 * Index{num_threads()};
    for (Index first = 0; first < size(); first += round) {
      const Index count = std::min(round, size() - first);
      core::parallel_for(count, Index{1} << 20, [&](Index begin, Index end) {
        for (Index i = first + begin; i < first + end; ++i) causes.data()[i] = fault_of(i);
      });
      tally.advance(count);
    }
    return causes;
  }

  // Keeps only the images that have no fault.
  void drop(const Strings& faults) {
    std::size_t sound = 0;
    for (std::size_t i = 0; i < faults.size(); ++i) {
      if (!faults[i].empty()) continue;
      std::swap(paths_[sound], paths_[i]);
      kept_[sound++] = std::exchange(kept_[i], Tensor());
    }
    paths_.resize(sound);
    is_checked = true;
  }

  mutable std::atomic<bool> is_checked = false;

 private:
  // Undefined if the image is not kept.
  Tensor kept(Index i) const {
    check(i >= 0 && i < size(), "image folder: there is no example ", i, " among ", size());
    const std::lock_guard lock(mutex_);
    return kept_.data()[i];
  }

  std::string fault_of(Index i) const try {
    get(i);
    return "";
  } catch (const Error& error) {
    return error.what();
  }

  std::shared_ptr<const Files> files_;
  Strings paths_;
  formats::Decoding decoding_;
  mutable std::vector<Tensor> kept_;
  std::shared_ptr<ByteBudget> budget_;
  mutable std::mutex mutex_;
};

std::optional<Shape> shape_of_image(const Files& files, const std::string& path) try {
  return formats::decode_image(path, files.read(path), {.least_side = 129}).shape();  // Large is large at any scale.
} catch (const Error&) {
  return std::nullopt;  // It is listed with the other damaged files.
}

// From a sample of the images: their own size if they share a small one, else 64x64; and their own
// channels if they share those, else colour.
Shape choose_shape(const Files& files, const Strings& paths) {
  const Index step = core::ceil_div(std::ssize(paths), 32);
  std::vector<std::optional<Shape>> shapes(static_cast<std::size_t>(core::ceil_div(std::ssize(paths), step)));
  core::parallel_for(std::ssize(shapes), Index{1} << 20, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) shapes.data()[i] = shape_of_image(files, paths.data()[i * step]);
  });
  Shape shape;
  for (const std::optional<Shape>& one : shapes) {
    if (!one) continue;
    if (shape.empty()) shape = *one;
    if ((*one)[0] != shape[0]) shape[0] = 3;
    if (one->without(0) != shape.without(0) || one->without(0).numel() > Index{128} * 128) shape = {shape[0], 64, 64};
  }
  return shape.empty() ? Shape{3, 64, 64} : shape;
}

void skip_damaged(ImageFiles& images, RawPart& part, terminal::Tally& tally, Strings& damaged) {
  const Strings faults = images.faults(tally);
  RawPart sound{part.origin, part.inputs, {}, {}};
  for (std::size_t i = 0; i < faults.size(); ++i) {
    (faults[i].empty() ? sound.files : damaged).push_back(faults[i].empty() ? part.files[i] : faults[i]);
    if (faults[i].empty() && !part.labels.examples.empty())
      sound.labels.add(part.labels.distinct[part.labels.examples[i]].label);
  }
  if (sound.files.empty()) throw DamagedFiles(damaged);
  images.drop(faults);
  part = std::move(sound);
}

std::string listed(const Strings& causes) {
  std::string message = counted(causes.size(), "image") +
                        " cannot be read; mend or remove such files, or pass over them with `skip_damaged`";
  for (const std::string& cause : causes) message += '\n' + cause;
  return message;
}

}  // namespace

DamagedFiles::DamagedFiles(const Strings& each_cause) : Error(listed(each_cause)), causes(each_cause) {}

void read_images(const std::string& source, Reading& reading) {
  reading.format = "images";
  OpenOptions& options = reading.options;
  Index total = 0;
  for (RawPart& part : reading.parts) {
    reading.used_files.insert(part.files.begin(), part.files.end());
    if (options.labelled && part.labels.examples.empty()) part.files.clear();
    if (options.shape.empty() && !part.files.empty()) options.shape = choose_shape(*reading.files, part.files);
    total += std::ssize(part.files);
  }
  if (total == 0) return;
  const Shape& shape = options.shape;
  check(shape.size() == 3 && shape.numel() > 0, source, ": images need a shape (C, H, W), got ", shape);
  terminal::Tally tally(options.skip_damaged ? options.progress : nullptr, "reading images", total, true);
  const std::shared_ptr<ByteBudget> budget = budget_for(options);
  for (RawPart& part : reading.parts) {
    if (part.files.empty()) continue;
    const auto images = std::make_shared<ImageFiles>(part.files, reading, budget);
    part.inputs = images;
    if (options.skip_damaged) skip_damaged(*images, part, tally, reading.damaged);
  }
}

void check_images(const Source& source, std::ostream* progress) {
  std::vector<const ImageFiles*> unchecked;
  Index total = 0;
  for (const Part* part : {&source.train, &source.validation, &source.test}) {
    const auto* labelled = dynamic_cast<const Labelled*>(part->examples.get());
    const auto* images =
        dynamic_cast<const ImageFiles*>((labelled != nullptr ? labelled->inputs : part->examples).get());
    if (images == nullptr || images->is_checked) continue;
    unchecked.push_back(images);
    total += images->size();
  }
  terminal::Tally tally(total > 0 ? progress : nullptr, "reading images", total, true);
  Strings causes;
  for (const ImageFiles* images : unchecked) {
    for (const std::string& fault : images->faults(tally)) {
      if (!fault.empty()) causes.push_back(fault);
    }
    images->is_checked = causes.empty();
  }
  if (!causes.empty()) throw DamagedFiles(causes);
}

}  // namespace tarn::data
