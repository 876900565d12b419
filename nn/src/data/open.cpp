#include <tarn/autograd/create.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/image.hpp>

#include <set>

#include "readers.hpp"

namespace tarn::data {
namespace {

class Labelled : public Dataset {
 public:
  Labelled(std::shared_ptr<const Dataset> inputs, std::vector<Index> targets)
      : inputs_(std::move(inputs)), targets_(std::move(targets)) {}
  Index size() const override { return inputs_->size(); }
  Example get(Index i) const override { return {inputs_->get(i).input, tensor(targets_.data()[i])}; }

 private:
  std::shared_ptr<const Dataset> inputs_;
  std::vector<Index> targets_;
};

RawSource read_folder(const fs::path& folder, const OpenOptions& options) {
  if (auto source = read_idx_folder(folder, options)) return *source;
  if (auto source = read_cifar_folder(folder, options)) return *source;
  if (auto source = read_npy_folder(folder, options)) return *source;
  return read_images(folder, options);
}

RawSource read_any(const fs::path& path, const OpenOptions& options) {
  if (is_folder(path)) return read_folder(path, options);
  const std::string head = core::read_file(path, 64);
  if (head.starts_with("\x93NUMPY")) return read_npy(path, options);
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return read_npz(path, options);
  if (core::looks_like_image(head)) return read_images(path, options);
  check(!head.starts_with("\xFF\xFE") && !head.starts_with("\xFE\xFF"), path.string(),
        ": the text is UTF-16; save it as UTF-8");
  check(head.find('\0') == std::string::npos && !head.starts_with("\x1F\x8B") && !head.starts_with('\x80'),
        path.string(),
        ": not a CSV, NPY, NPZ or image file; for IDX or CIFAR files give their folder, and unpack an archive first");
  return read_csv(path, options);
}

// Small whole numbers keep their places, counted from 0 or 1, even if one has no example. Other labels are sorted.
Strings classes_of(const RawSource& raw) {
  std::set<std::string> distinct;
  for (const RawPart& part : raw.parts) distinct.insert(part.labels.begin(), part.labels.end());
  Strings classes(distinct.begin(), distinct.end());
  const auto is_whole = [](const std::string& label) {
    return label.size() < 16 && label.find_first_not_of("-0123456789") == std::string::npos && parse_number(label);
  };
  if (classes.empty() || !std::all_of(classes.begin(), classes.end(), is_whole)) return classes;
  std::sort(classes.begin(), classes.end(),
            [](const auto& a, const auto& b) { return parse_number(a) < parse_number(b); });
  const auto least = static_cast<Index>(*parse_number(classes.front()));
  const auto most = static_cast<Index>(*parse_number(classes.back()));
  if (least < 0 || most >= 2 * std::ssize(classes) + 8) return classes;
  classes.clear();
  for (Index label = least == 1 ? 1 : 0; label <= most; ++label) classes.push_back(std::to_string(label));
  return classes;
}

}  // namespace

void Part::name_examples(const std::string& prefix) {
  for (Index i = std::ssize(names); examples && i < examples->size(); ++i)
    names.push_back(prefix + std::to_string(i + 1));
}

Source open(const fs::path& path, const OpenOptions& options) {
  RawSource raw = read_any(path, options);
  Source source{raw.format,
                {},
                {},
                {},
                !options.classes.empty() ? options.classes
                : !raw.classes.empty()   ? raw.classes
                                         : classes_of(raw),
                raw.columns};
  std::map<std::string, Index> numbers;
  check(options.labels.size() <= source.classes.size(), path.string(), ": there are ", options.labels.size(),
        " labels for ", source.classes.size(), " classes");
  for (const std::string& name : options.labels) numbers.emplace(name, &name - options.labels.data());
  for (const std::string& name : source.classes) numbers.emplace(name, &name - source.classes.data());
  RawPart* next = raw.parts.data();
  for (Part* part : {&source.train, &source.validation, &source.test}) {
    RawPart& given = *next++;
    if (given.inputs == nullptr) continue;
    check(given.inputs->size() > 0, path.string(), ": there are no examples");
    *part = {given.inputs, std::move(given.names)};
    if (!options.labelled) continue;
    check(!given.labels.empty(), path.string(), ": there are no labels");
    std::vector<Index> targets;
    for (const std::string& label : given.labels) {
      if (!numbers.contains(label))
        fail(path.string(), ": the label '", label, "' is none of the classes ", first_few(source.classes));
      targets.push_back(numbers[label]);
    }
    part->examples = std::make_shared<Labelled>(given.inputs, std::move(targets));
  }
  return source;
}

}  // namespace tarn::data
