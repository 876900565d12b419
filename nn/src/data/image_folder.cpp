#include <tarn/autograd/images.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/image.hpp>
#include <tarn/core/parallel.hpp>

#include <mutex>

#include "readers.hpp"

namespace tarn::data {
namespace {

// Decodes images as they are asked for, and keeps as many as fit in 512 MB.
class ImageFiles : public Dataset {
 public:
  ImageFiles(Strings paths, const Shape& shape)
      : paths_(std::move(paths)),
        options_{shape[0], shape.without(0), true},
        kept_(std::min(paths_.size(), (std::size_t{1} << 29U) / static_cast<std::size_t>(shape.numel() + 1024))) {}

  Index size() const override { return std::ssize(paths_); }
  Example get(Index i) const override {
    check(i >= 0 && i < size(), "image folder: there is no example ", i, " among ", size());
    std::unique_lock lock(mutex_);
    if (i < std::ssize(kept_) && kept_.data()[i].defined()) return {kept_.data()[i].clone(), {}};
    lock.unlock();
    const Tensor image = load_image(paths_.data()[i], options_);
    lock.lock();
    if (i < std::ssize(kept_)) kept_.data()[i] = image.clone();
    return {image, {}};
  }

 private:
  Strings paths_;
  ImageOptions options_;
  mutable std::vector<Tensor> kept_;
  mutable std::mutex mutex_;
};

// Notes and the like are passed over. An image that cannot be read is an error now, not an hour into training.
void find_images(const fs::path& path, int depth, Strings& found) {
  if (is_folder(path)) {
    check(depth < 32, path.string(), ": folders are nested more than 32 deep; is there a link in a circle?");
    for (const fs::path& entry : list_folder(path)) find_images(entry, depth + 1, found);
    return;
  }
  const std::string head = core::read_file(path, 64);
  const std::string ending = lower_case(path.extension().string());
  if (!core::looks_like_image(head) && ending != ".png" && ending != ".jpg" && ending != ".jpeg") return;
  if (!head.starts_with("\x89PNG") && !head.starts_with("\xFF\xD8\xFF"))
    core::decode_image(path.string(), head);  // It says why not.
  found.push_back(path.string());
}

RawPart list_classes(const fs::path& folder) {
  RawPart part;
  for (const fs::path& entry : list_folder(folder)) {
    if (!is_folder(entry)) continue;
    find_images(entry, 0, part.names);
    check(part.names.size() > part.labels.size(), entry.string(), ": the class's folder has no PNG or JPEG images");
    part.labels.resize(part.names.size(), entry.filename().string());
  }
  check(!part.names.empty(), folder.string(),
        ": found no data; a folder must hold IDX, CIFAR or NPY files, or a folder of images for each class");
  return part;
}

// From a sample of the images: their own size if they share a small one, else 64x64; and colour if any has it.
Shape choose_shape(const Strings& paths) {
  const Index step = core::ceil_div(std::ssize(paths), 32);
  std::vector<Shape> shapes(static_cast<std::size_t>(core::ceil_div(std::ssize(paths), step)));
  core::parallel_for(std::ssize(shapes), Index{1} << 20, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const std::string& path = paths.data()[i * step];
      shapes.data()[i] = core::decode_image(path, core::read_file(path), 129).shape();  // Large is large at any scale.
    }
  });
  Shape shape = shapes[0];
  for (const Shape& one : shapes) {
    shape[0] = std::max(shape[0], one[0]);
    if (one.without(0) != shape.without(0) || one[1] * one[2] > Index{128} * 128) shape = {shape[0], 64, 64};
  }
  return shape;
}

}  // namespace

RawSource read_images(const fs::path& path, const OpenOptions& options) {
  RawSource raw{"images"};
  if (!options.labelled) {
    find_images(path, 0, raw.parts[0].names);
    check(!raw.parts[0].names.empty(), path.string(), ": there are no PNG or JPEG images");
  } else {
    check(is_folder(path), path.string(),
          ": one image has no class; give a folder with a folder of images for each class");
    const auto has_folders = [](const fs::path& folder) {
      const std::vector<fs::path> entries = is_folder(folder) ? list_folder(folder) : std::vector<fs::path>();
      return std::any_of(entries.begin(), entries.end(), is_folder);
    };
    const bool split = has_folders(path / "train");  // Otherwise that may be a class of vehicle.
    raw.parts[0] = list_classes(split ? path / "train" : path);
    for (const std::string name : {"validation", "valid", "val", "test"}) {
      if (split && has_folders(path / name)) raw.parts[name == "test" ? 2 : 1] = list_classes(path / name);
    }
    std::unique_copy(raw.parts[0].labels.begin(), raw.parts[0].labels.end(), std::back_inserter(raw.classes));
  }
  const Shape shape = options.shape.empty() ? choose_shape(raw.parts[0].names) : options.shape;
  check(shape.size() == 3 && (shape[0] == 1 || shape[0] == 3) && shape.numel() > 0, path.string(),
        ": images need a shape (1 or 3, H, W), got ", shape);
  for (RawPart& part : raw.parts) {
    if (!part.names.empty()) part.inputs = std::make_shared<ImageFiles>(part.names, shape);
  }
  return raw;
}

}  // namespace tarn::data
