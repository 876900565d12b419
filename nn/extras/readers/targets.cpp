// From the parts as they were read to those of a Source: what has a fault is listed, and the rest gets its targets.
#include "labelled.hpp"
#include "labels.hpp"

namespace tarn::data {
namespace {

// A competition's test part has no labels, or one stand-in for them, such as `unknown` or -1.
void leave_out_unlabelled(const std::string& source, Reading& reading) {
  std::set<std::string> known = reading.known_classes;
  for (const auto& entry : reading.parts[0].labels.distinct) known.insert(folded(entry.label));
  for (const std::string& name : reading.classes) known.insert(folded(name));
  check(std::ranges::any_of(reading.parts, &RawPart::has_targets), source, ": there are no labels");
  for (RawPart& part : reading.parts) {
    const auto& distinct = part.labels.distinct;
    const bool is_held_out = &part != reading.parts.data() && reading.parts[0].inputs != nullptr;
    const bool is_unknown = reading.options.task == Task::classify
                                ? distinct.size() == 1 && !known.contains(folded(distinct[0].label))
                                : distinct.size() == 1 && distinct[0].label.empty();
    const bool has_stand_in = is_held_out && is_unknown;
    if (part.origin.empty() || (part.has_targets() && !has_stand_in)) continue;
    reading.left_out.push_back(text("the ", part_names.at(static_cast<std::size_t>(&part - reading.parts.data())),
                                    " part, ", part.origin, ", which has no labels",
                                    has_stand_in ? " but '" + distinct[0].label + "'" : ""));
    part = {};
  }
}

// Returns the positions that the others had.
std::vector<Index> drop_faulty(RawPart& part) {
  const Labels& labels = part.labels;
  RawPart usable{part.origin};
  usable.labels.names = labels.names;
  std::vector<Index> kept;
  for (Index i = 0; i < part.inputs->size(); ++i) {
    if (labels.faults.contains(i)) continue;
    kept.push_back(i);
    if (!part.files.empty()) usable.files.push_back(part.files.data()[i]);
    if (!part.groups.empty()) usable.groups.push_back(part.groups.at(static_cast<std::size_t>(i)));
    if (!labels.examples.empty()) {
      const Labels::Distinct& label = labels.distinct[labels.examples.data()[i]];
      usable.labels.add(label.label, label.first_line);
    }
    const float* row = labels.values.data() + i * std::ssize(labels.names);
    usable.labels.values.insert(usable.labels.values.end(), row, row + labels.names.size());
  }
  usable.inputs = std::make_shared<Subset>(part.inputs, kept);
  if (part.masks) usable.masks = std::make_shared<Subset>(part.masks, kept);
  part = std::move(usable);
  return kept;
}

// Folders may be named by the number that their pictures show.
void read_names_as_numbers(RawPart& part) {
  Labels numbers;
  numbers.names = {"value"};
  for (const std::uint32_t place : part.labels.examples) {
    const std::string& label = part.labels.distinct[place].label;
    const std::optional<double> value = parse_number(label);
    if (!value) fail(part.origin, ": regression needs numbers as its targets, but got '", label, "'");
    numbers.values.push_back(static_cast<float>(*value));
  }
  part.labels = std::move(numbers);
}

Strings names_of_outputs(Reading& reading) {
  for (const RawPart& part : reading.parts) {
    if (!part.labels.names.empty()) return part.labels.names;
  }
  if (reading.options.task == Task::multilabel) return tags_of(reading);
  return reading.classes.empty() ? classes_of(reading) : reading.classes;
}

Tensor targets_of(const RawPart& part, const Reading& reading, const Strings& outputs) {
  const Labels& labels = part.labels;
  if (part.masks) return {};
  if (labels.names.empty())
    return reading.options.task == Task::multilabel ? tag_matrix(part, reading, outputs)
                                                    : class_numbers(part, reading, outputs);
  check(labels.names.size() == outputs.size(), part.origin, ": an example has ", labels.names.size(),
        " targets, but there must be ", outputs.size(), ": ", first_few(outputs));
  const Tensor rows = from_vector(labels.values, {part.inputs->size(), std::ssize(outputs)});
  // Columns that have the outputs' names may come in any order.
  const Strings& known = reading.options.labels.empty() ? outputs : reading.options.labels;
  std::vector<Index> order;
  for (const std::string& name : known) order.push_back(std::ranges::find(labels.names, name) - labels.names.begin());
  const bool has_the_names =
      std::ranges::is_permutation(labels.names, known) && std::set(order.begin(), order.end()).size() == order.size();
  return has_the_names ? index_select(rows, 1, from_vector(order, {std::ssize(order)})) : rows;
}

std::string listed(const Strings& causes) {
  std::string message = counted(causes.size(), "example") +
                        " cannot be used; mend or remove such ones, or pass over them with `skip_damaged`";
  for (const std::string& cause : causes) message += '\n' + cause;
  return message;
}

}  // namespace

DamagedFiles::DamagedFiles(const Strings& each_cause) : Error(listed(each_cause)), causes(each_cause) {}

void make_parts(const std::string& source, Reading& reading, Source& into) {
  const OpenOptions& options = reading.options;
  if (options.labelled) leave_out_unlabelled(source, reading);
  const std::array parts{&into.train, &into.validation, &into.test};
  bool has_lost_a_part = false;
  for (std::size_t p = 0; p < 3; ++p) {
    RawPart& raw = reading.parts.at(p);
    for (const auto& [position, cause] : raw.labels.faults) reading.damaged.push_back(cause);
    if (!raw.labels.faults.empty()) {
      parts.at(p)->namer = [kept = drop_faulty(raw)](Index i) { return text("example ", kept.data()[i] + 1); };
      has_lost_a_part = has_lost_a_part || raw.inputs->size() == 0;
    }
    if (options.task == Task::regress && !raw.labels.examples.empty()) read_names_as_numbers(raw);
  }
  if (!reading.damaged.empty() && (!options.skip_damaged || has_lost_a_part)) throw DamagedFiles(reading.damaged);

  into.classes = options.classes.empty() && options.labelled ? names_of_outputs(reading) : options.classes;
  for (std::size_t p = 0; p < 3; ++p) {
    RawPart& raw = reading.parts.at(p);
    if (raw.inputs == nullptr) continue;
    Part& part = *parts.at(p);
    part.examples = options.labelled
                        ? std::make_shared<Labelled>(raw.inputs, targets_of(raw, reading, into.classes), raw.masks)
                        : raw.inputs;
    part.names = std::move(raw.files);
    part.origin = raw.origin;
    if (!part.names.empty())
      part.read_file = [files = reading.files](const std::string& name) { return files->read(name); };
  }
}

}  // namespace tarn::data
