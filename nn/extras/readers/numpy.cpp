// Which of NumPy's arrays are the inputs and the labels of which part.

#include "readers.hpp"

namespace tarn::data {

std::vector<NamedArray> arrays_in_npz(const std::string& file, const core::SharedBytes& bytes) {
  const auto archive = std::make_shared<formats::Npz>(file, bytes);
  Strings names = archive->names();
  std::sort(names.begin(), names.end());
  std::vector<NamedArray> arrays;
  for (const std::string& name : names) arrays.push_back({name, file, [=] { return archive->open(name); }});
  return arrays;
}

void read_arrays(const std::string& source, std::vector<NamedArray> arrays, Reading& reading) {
  std::erase_if(arrays, [&](const NamedArray& array) { return reading.ignores(array.name); });
  // As `speaker`, or as `speaker_train` and `speaker_test`.
  std::erase_if(arrays, [&](const NamedArray& array) {
    const Name name(array.name);
    if (name.other_words.empty() || name.other_words != Name(reading.options.group).other_words) return false;
    const formats::StoredArray stored = array.open();
    const Labels values = labels_in(stored, stored.shape.empty() ? 1 : stored.shape[0]);
    check(values.faults.empty(), stored.source, ": a `group` is NaN");
    for (const std::uint32_t place : values.examples)
      reading.parts.at(name.part.value_or(0)).groups.push_back(values.distinct[place].label);
    reading.used_files.insert(array.file);
    return true;
  });
  Strings names;
  for (const NamedArray& array : arrays) names.push_back(array.name);
  const bool labelled = reading.options.labelled;
  // The array that `label` names takes the place of any other labels of its part.
  Strings meanings = names;
  const auto wanted = std::find(names.begin(), names.end(), reading.options.label);
  if (wanted != names.end()) meanings.data()[wanted - names.begin()] += " labels";
  const auto is_labels = [](const std::string& name) { return Name(name).role == Name::labels; };
  // Beside other labels, an array of masks is not what is to be learnt unless the task says so.
  const bool takes_masks = reading.options.task == Task::segment || std::ranges::none_of(meanings, is_labels);
  for (std::string& meaning : meanings) {
    if (takes_masks && lower_case(meaning).find("mask") != std::string::npos) meaning += " labels";
  }
  check(labelled ? std::any_of(meanings.begin(), meanings.end(), is_labels) : !names.empty(), source,
        ": there are no labels; it needs arrays named like x_train and y_train, train_images and train_labels, or x "
        "and y; got ",
        names.empty() ? "none" : first_few(names));

  auto pairs = pair_up(source, meanings);
  if (wanted != names.end()) pairs.at(Name(*wanted).part.value_or(0)).labels = wanted - names.begin();

  reading.format = "NumPy";
  std::vector<bool> used(arrays.size());
  const auto open = [&](std::size_t i) {
    used[i] = true;
    return arrays[i].open();
  };
  RawPart* next = reading.parts.data();
  for (const auto& [inputs, labels] : pairs) {
    RawPart& part = *next++;
    if (!inputs) continue;
    const bool is_first = &part == reading.parts.data();
    check(labels || !labelled || !is_first, source, ": there are no labels for '", names[*inputs], "' among ",
          first_few(names));
    part.origin = text(names[*inputs], labels && labelled ? " and " + names[*labels] : "", " in ", source);
    used[*inputs] = true;
    if (labelled && !labels) continue;
    formats::StoredArray examples = open(*inputs);
    if (labelled) {
      read_array_pair(std::move(examples), open(*labels), reading, part);
    } else {
      part.inputs = examples_in(std::move(examples), reading.options);
    }
  }
  check(std::count(used.begin(), used.end(), true) > 0, source, ": there are no inputs among ", first_few(names));

  Strings unused;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!used[i] && (labelled || !is_labels(meanings[i]))) unused.push_back(names[i]);
    reading.used_files.insert(arrays[i].file);
  }
  if (!unused.empty()) reading.left_out.push_back(counted(unused.size(), "other array") + ": " + first_few(unused));
}

}  // namespace tarn::data
