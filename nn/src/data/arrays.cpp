// Data in NumPy's files, and what all arrays of examples go through.
#include <tarn/autograd/files.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/formats.hpp>

#include <cmath>

#include "readers.hpp"

namespace tarn::data {
namespace {

Tensor with_channels_first(const std::string& source, const Tensor& x, const OpenOptions& options) {
  const Shape sample = x.shape().without(0);
  const Shape& wanted = options.shape;
  if (sample.size() == 1 && !wanted.empty()) {
    check(sample[0] == wanted.numel(), source, ": an example has ", sample[0], " values, but shape ", wanted, " needs ",
          wanted.numel());
    return x.reshape(wanted.with(0, x.size(0)));
  }
  if (sample.size() == 1) return x;
  const Shape moved = sample.without(sample.size() - 1).with(0, sample[-1]);
  Channels channels = options.channels;
  if (channels == Channels::automatic && !wanted.empty()) {
    if (sample == wanted) channels = Channels::first;
    if (moved == wanted && sample != wanted) channels = Channels::last;
    if (sample.with(0, 1) == wanted) channels = Channels::none;
  }
  if (channels == Channels::automatic) {
    const bool first = sample[0] <= 4;
    const bool last = sample[-1] <= 4;
    check(first != last || (!first && sample.size() == 2), source, ": examples of shape ", sample,
          " could have their channels first, last or nowhere; say which, with --channels first, last or none");
    channels = first ? Channels::first : last ? Channels::last : Channels::none;
  }
  if (channels != Channels::last) return channels == Channels::first ? x : x.unsqueeze(1);
  Shape axes{0, -1};
  for (int axis = 1; axis < sample.size(); ++axis) axes.push_back(axis);
  return x.permute(axes);
}

Strings label_texts(const std::string& source, Tensor labels, Index count) {
  check(labels.dim() > 0 && labels.dim() < 3 && labels.size(0) == count && labels.numel() > 0, source,
        ": needs one label for each of the ", count, " examples, got shape ", labels.shape());
  if (labels.numel() > count) {
    const bool one_hot =
        ((labels == 1).sum(1) == 1).sum().item<Index>() == count && (labels != 0).sum().item<Index>() == count;
    check(one_hot, source, ": labels of shape ", labels.shape(),
          " are not one-hot, and an example can have only one class");
    labels = labels.argmax(1);
  }
  Strings texts;
  for (const double label : labels.to_vector<double>()) {
    check(label == std::trunc(label) && std::abs(label) < 1e15, source, ": the label of example ", texts.size(), " is ",
          label, ", which is no class number");
    texts.push_back(std::to_string(static_cast<Index>(label)));
  }
  return texts;
}

// Arrays by name, as Keras, MedMNIST and np.savez have them.
RawSource read_named(const std::string& source, const Strings& names,
                     const std::function<Tensor(const std::string&)>& load, const OpenOptions& options) {
  const auto find = [&](const Strings& roles, const Strings& splits) -> std::string {
    for (const std::string& name : names) {
      for (const std::string& role : roles) {
        const auto names_split = [&, key = lower_case(name)](const std::string& s) {
          return s.empty() ? key == role : key == text(role, '_', s) || key == text(s, '_', role);
        };
        if (std::any_of(splits.begin(), splits.end(), names_split)) return name;
      }
    }
    return "";
  };
  RawSource raw{"NumPy"};
  const std::array<Strings, 3> splits{{{"train", ""}, {"val", "valid", "validation"}, {"test"}}};
  for (std::size_t s = 0; s < 3; ++s) {
    const std::string inputs = names.size() == 1 && s == 0
                                   ? names[0]
                                   : find({"x", "images", "data", "inputs", "features", "arr_0"}, splits[s]);
    const std::string labels = find({"y", "labels", "targets", "target", "arr_1"}, splits[s]);
    if (inputs.empty()) continue;
    check(!labels.empty() || !options.labelled, source, ": there are no labels for '", inputs, "' among ",
          first_few(names));
    raw.parts[s] = part_of_arrays(text(source, ": '", inputs, "'"), load(inputs),
                                  options.labelled ? load(labels) : Tensor(), options);
  }
  check(raw.parts[0].inputs || raw.parts[1].inputs || raw.parts[2].inputs, source,
        ": needs arrays named like x_train and y_train, train_images and train_labels, or x and y; got ",
        names.empty() ? "none" : first_few(names));
  return raw;
}

}  // namespace

RawPart part_of_arrays(const std::string& source, const Tensor& inputs, const Tensor& labels,
                       const OpenOptions& options) {
  // For prediction, an array may be one example.
  const bool alone = !labels.defined() && !options.shape.empty() && inputs.numel() == options.shape.numel() &&
                     inputs.dim() > 0 && inputs.size(0) != 1;
  const Tensor rows = alone || inputs.shape() == options.shape ? inputs.unsqueeze(0) : inputs;
  check(rows.dim() >= 2 && rows.dim() <= 5 && rows.numel() > 0, source,
        ": needs an array of examples with 2 to 5 axes, got shape ", inputs.shape());
  Tensor x = with_channels_first(source, rows, options);
  const Shape sample = x.shape().without(0);
  check(options.shape.empty() || sample == options.shape, source, ": examples have shape ", sample, ", but must have ",
        options.shape);
  if (x.dtype() != uint8) {
    x = x.to(float32);
    const Tensor bad = (abs(x) < INFINITY) == false;
    if (bad.max().item<bool>())
      fail(source, ": example ", bad.argmax().item<Index>() / sample.numel(),
           " holds NaN, or a value too large for float32");
  }
  return {std::make_shared<TensorDataset>(x), labels.defined() ? label_texts(source, labels, x.size(0)) : Strings()};
}

RawSource read_npz(const fs::path& path, const OpenOptions& options) {
  const core::Npz archive(path.string(), core::read_file(path));
  return read_named(
      path.string(), archive.names(), [&](const std::string& name) { return Tensor(archive.read(name)); }, options);
}

RawSource read_npy(const fs::path& path, const OpenOptions& options) {
  check(!options.labelled || !options.label.empty(), path.string(),
        ": an NPY file has no labels; name theirs with --label FILE.npy, or give a folder with x.npy and y.npy");
  return {
      "NumPy",
      {part_of_arrays(path.string(), load_npy(path), options.labelled ? load_npy(options.label) : Tensor(), options)}};
}

std::optional<RawSource> read_npy_folder(const fs::path& folder, const OpenOptions& options) {
  Strings names;
  for (const fs::path& entry : list_folder(folder)) {
    if (is_folder(entry)) return std::nullopt;
    if (entry.extension() == ".npy") names.push_back(entry.stem().string());
  }
  if (names.empty()) return std::nullopt;
  return read_named(
      folder.string(), names, [&](const std::string& name) { return load_npy(folder / (name + ".npy")); }, options);
}

}  // namespace tarn::data
