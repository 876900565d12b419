// What was understood of a data set, in words.
#include <tarn/autograd/math.hpp>
#include <tarn/nn/predictor.hpp>

#include <iomanip>
#include <numeric>

#include "../tasks/classification.hpp"
#include "../train/wording.hpp"
#include "readers.hpp"

namespace tarn::data {
namespace {

constexpr std::size_t most_classes_shown = 100;

std::string line(const std::string& subject, const std::string& sentence) {
  return text(std::left, std::setw(14), subject, printable(sentence), '\n');
}

std::string shape_in_words(const Tensor& input) {
  const std::array kinds{"one value", "plain features", "channels and length", "channels, height and width",
                         "channels, depth, height and width"};
  return text(input.shape(), ' ', input.dtype(), input.dim() < 5 ? text(": ", kinds.data()[input.dim()]) : "");
}

// What a model gets of examples that keep their own sizes.
std::string tile_in_words(const Source& source) {
  const Index rate = source.conventions.sample_rate;
  if (rate == 0) return text(source.shape, " for each tile; the examples keep their own sizes");
  return text(source.shape, " for each tile, which is ",
              training::fixed(static_cast<double>(source.shape[1]) / static_cast<double>(rate), 2), " s at ", rate,
              " Hz; the sounds keep their own lengths");
}

std::string column_in_words(const std::string& name, const ColumnCoding& coding) {
  if (!coding.words.empty())
    return text(name, " has ", counted(coding.words.size(), "word"), ", each a feature: ", first_few(coding.words));
  return text(name, " has empty cells, which get its mean of ", coding.fill, " and a feature that marks them");
}

std::string class_table(const Source& source) {
  const nn::Checkpoint about = training::about_model_for(source);
  const std::array subjects{"classes", "classes", "targets", "tags", "classes"};
  std::string heading = text(std::left, std::setw(14), subjects.at(static_cast<std::size_t>(source.task)));
  Strings rows(std::min(source.classes.size(), most_classes_shown));
  const auto* name = part_names.begin();
  for (const Part* part : {&source.train, &source.validation, &source.test}) {
    if (part->examples) {
      const Strings cells = training::Task::of(about)->summary(*part->examples);
      const auto width = std::setw(
          static_cast<int>(std::max<std::size_t>(std::ranges::max(cells, {}, &std::string::size).size(), 10)));
      heading += text(width, *name, "  ");
      for (std::size_t c = 0; c < rows.size(); ++c) rows[c] += text(width, cells.at(c), "  ");
    }
    ++name;
  }
  std::string table = heading + "name\n";
  for (std::size_t c = 0; c < rows.size(); ++c) table += line("", rows[c] + source.classes[c]);
  if (source.classes.size() > most_classes_shown)
    table += line("", text("and ", source.classes.size() - most_classes_shown, " more"));
  return table;
}

bool inputs_are_alike(const Dataset& examples) {
  const RandomScope own({});
  const Tensor first = examples.get(0).input;
  for (Index i = examples.size() - 1; i > 0; --i) {
    const Tensor other = examples.get(i).input;
    if (other.shape() != first.shape() || (other != first).any().item<bool>()) return false;
  }
  return examples.size() > 1;
}

Strings doubts_about_labels(const Source& source) {
  std::vector<Index> counts = training::class_counts(*source.train.examples, source.classes.size());
  if (source.validation.examples)
    std::ranges::transform(counts, training::class_counts(*source.validation.examples, counts.size()), counts.begin(),
                           std::plus());
  const auto having = [&](Index count) { return std::count(counts.begin(), counts.end(), count); };
  const auto first_having = [&](Index count) {
    return source.classes.data()[std::find(counts.begin(), counts.end(), count) - counts.begin()];
  };
  const std::string& name = source.train.origin;

  // Class numbers run without gaps from 0 or 1, and each has many examples.
  const Index used = std::ssize(counts) - having(0);
  const Index examples = std::accumulate(counts.begin(), counts.end(), Index{0});
  const bool numbered = std::all_of(source.classes.begin(), source.classes.end(), is_whole_number);
  const bool in_a_row =
      having(0) == 0 && (source.classes.back() == text(used) || source.classes.back() == text(used - 1));
  if (numbered && used > 20 && (used > 100 || !in_a_row || examples < 10 * used)) {
    return {text(name, ": the labels are ", used, " different numbers from ", source.classes.front(), " to ",
                 source.classes.back(),
                 ", and each becomes a class; if they are measurements, set the task to regress")};
  }
  const auto is_list = [](const std::string& label) { return label.find_first_of(";|,") != std::string::npos; };
  if (3 * std::ranges::count_if(source.classes, is_list) > std::ssize(source.classes)) {
    return {text(name, ": each label such as '", *std::ranges::find_if(source.classes, is_list),
                 "' becomes one class; if they are lists of tags, set the task to multilabel")};
  }
  Strings doubts;
  if (having(0) > 0 && used > 1) {
    doubts.push_back(text(name, ": the class '", first_having(0),
                          "' has no examples to train on (classes like that: ", having(0), ")"));
  }
  // Typed labels have slips, and each slip would become a class.
  if (having(1) > 0 && source.format == "CSV") {
    doubts.push_back(
        text(name, ": the label '", first_having(1),
             "' is in only one row; if it is misspelt, mend it and start again (labels like that: ", having(1), ")"));
  }
  return doubts;
}

}  // namespace

std::string describe(const Source& source) {
  std::string lines = line("format", source.format);
  if (source.task != Task::automatic) lines += line("task", name_of(source.task));
  const Part* first = nullptr;
  const auto* name = part_names.begin();
  for (const Part* part : {&source.train, &source.validation, &source.test}) {
    const Index count = part->size();
    if (count > 0) lines += line(*name, counted(static_cast<std::size_t>(count), "example") + " from " + part->origin);
    if (count > 0 && first == nullptr) first = part;
    ++name;
  }
  if (first == nullptr) return lines;
  const RandomScope own({});
  const Example example = first->examples->get(0);
  lines += line("shape", source.conventions.tiled ? tile_in_words(source) : shape_in_words(example.input));
  if (source.conventions.resizing.keep_aspect)
    lines += line("", text("each picture keeps its proportions, at the area of ", source.shape.without(0)));
  if (!source.columns.empty()) lines += line("inputs", first_few(source.columns));
  Strings coded;
  for (std::size_t i = 0; i < source.conventions.codings.size(); ++i) {
    const ColumnCoding& coding = source.conventions.codings[i];
    if (!coding.words.empty() || coding.marks_gaps)
      coded.push_back(
          column_in_words(i < source.columns.size() ? "'" + source.columns[i] + "'" : text("input ", i + 1), coding));
  }
  for (std::size_t i = 0; i < std::min<std::size_t>(coded.size(), 20); ++i) lines += line("", coded[i]);
  if (coded.size() > 20) lines += line("", text("and ", coded.size() - 20, " more columns have words or empty cells"));
  const std::size_t place = source.conventions.roles.find('y');
  if (!source.conventions.label.empty()) {
    lines += line("labels", "column '" + source.conventions.label + "'");
  } else if (std::ranges::count(source.conventions.roles, 'y') == 1) {
    lines += line("labels", text("column ", place + 1, " of ", source.conventions.roles.size()));
  }
  if (const std::set groups(first->groups.begin(), first->groups.end()); !groups.empty())
    lines += line("groups", text(groups.size(), ", of which each stays on one side of any split that tarn makes"));
  if (example.target.defined() && !source.classes.empty()) lines += class_table(source);
  for (const std::string& note : source.left_out) lines += line("left out", note);
  for (const std::string& cause : source.damaged) lines += line("left out", "the damaged " + cause);
  return lines;
}

Strings doubts_about(const Source& source) {
  Strings doubts = source.warnings;
  if (source.train.size() == 0) return doubts;
  if (inputs_are_alike(*source.train.examples)) {
    doubts.push_back(text(source.train.origin, ": the inputs are all alike, so there is nothing to learn"));
  }
  if ((source.format == "CSV" || source.format == "NumPy") && source.task == Task::classify &&
      !source.classes.empty()) {
    for (std::string& doubt : doubts_about_labels(source)) doubts.push_back(std::move(doubt));
  }
  return doubts;
}

}  // namespace tarn::data
