#include "setup.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include <iostream>

#include "data/targets.hpp"
#include "../readers/text.hpp"
#include "default_recipe.hpp"
#include "frozen.hpp"
#include "measures.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

Index size_of_part(const data::Part& part) { return part.examples ? part.examples->size() : 0; }

data::Source with_new_names(data::Source source, const std::vector<std::string>& names) {
  for (std::size_t c = 0; names.size() == source.classes.size() && c < names.size(); ++c) {
    if (names[c] != source.classes[c]) source.classes[c] += ", called " + names[c];
  }
  return source;
}

std::string changes_in(const data::Augmentation& augmentation) {
  const json plain = recipe_of({.augmentation = data::Augmentation()});
  const json wanted = recipe_of({.augmentation = augmentation});
  std::vector<std::string> changes;
  for (const auto& [name, value] : wanted.items()) {
    if (value == plain[name]) continue;
    changes.push_back(value == true ? name
                                    : text(name, ' ', value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return changes.empty() ? "none" : joined(changes);
}

}  // namespace

data::Part named(const data::Subset& subset, const data::Part& whole) {
  const auto examples = std::make_shared<const data::Subset>(subset);
  return {examples, {}, whole.origin, [examples, whole](Index i) { return whole.name_of(examples->position(i)); }};
}

Setup::Setup(nn::Layer& model, data::Source given, nn::FitOptions wanted, const std::optional<nn::Checkpoint>& saved,
             const std::filesystem::path& file)
    : source(std::move(given)),
      options(std::move(wanted)),
      name_(options.notes.contains("data") ? options.notes["data"] : "fit") {
  if (saved) take_stored_recipe(*saved, file);
  // Where tarn 0.1 overlooked a validation folder, its runs split off a part of their own.
  if (saved && !record.stratified && size_of_part(source.train) != record.examples) source.validation = {};
  gather_parts();
  data::check_images(source, options.quiet ? nullptr : &std::cout);
  if (!source.train.origin.empty()) {
    if (!options.quiet) std::cout << data::describe(with_new_names(source, options.classes)) << std::endl;
    for (const std::string& doubt : saved ? std::vector<std::string>() : data::doubts_about(source)) warn(doubt);
  }
  const Survey survey(source, name_, options.batch_size != 1, options.quiet);
  if (!saved) survey.check_labels(source, name_);
  labels = survey.labels;
  about.model = options.model_json;
  about.onnx = options.model_onnx;
  about.input_shape = survey.first.input.shape();
  about.normalization = options.normalization;
  about.columns = source.columns;
  about.conventions = source.conventions;
  try_model(model, survey);
  if (saved && options.classes.empty() && saved->classes.size() == about.classes.size())
    std::tie(about.classes, about.labels) = std::tie(saved->classes, saved->labels);

  if (!saved) {
    const json asked = recipe_of(options);
    choose_recipe(options, {about.input_shape, size_of_part(source.train), size_of_part(source.validation),
                            size_of_part(source.test), classifies, classifies && labels.defined()});
    record.recipe = recipe_of(options);
    for (const char* name : {"epochs", "batch_size", "lr", "validation"}) {
      if (!asked.contains(name) && (options.optimizer == nullptr || name != std::string("lr")))
        record.chosen.emplace_back(name);
    }
    if (!asked.contains("shift")) record.chosen.emplace_back("augmentation");
  }
  split_off_validation();
  const Index examples = size_of_part(source.train);
  if (saved) {
    const char* advice = "; put it back, or start a new run from this one's weights";
    check(examples == record.examples, name_, ": the data has changed: there are ", examples,
          " training examples now, but the run had ", record.examples, advice);
    check(!record.fingerprint || record.fingerprint == survey.fingerprint, name_,
          ": the data has changed since the run began, in its values, labels or order", advice);
    const data::Normalization& asked = options.normalization;
    check((asked.mean.empty() && asked.std.empty()) ||
              (asked.mean == saved->normalization.mean && asked.std == saved->normalization.std),
          "the run has another `normalization`, which cannot change on resuming");
    about.normalization = saved->normalization;
  } else if (options.normalize) {
    const RandomScope own({});
    about.normalization = data::Normalization::of(*source.train.examples, source.format == "images" ? 1000 : 10'000);
  }
  record.examples = examples;
  record.fingerprint = survey.fingerprint;
  record.notes = options.notes;
  about.batch_size = *options.batch_size;

  if (options.balance != nn::Balance::none) {
    check(labels.defined(), "fit: `balance` needs one class number for each example");
    class_weights = data::class_weights(labels, std::max<Index>(std::ssize(about.classes), survey.largest_label + 1));
  }
  try_augmentation(survey.first, saved.has_value());
  const bool takes_floats = survey.first.input.dtype() != int64 || !about.normalization.std.empty();
  layers = takes_floats ? nn::summary(model, about.input_shape.with(0, std::min(about.batch_size, examples)))
                        : text(model, '\n');
  if (survey.shapes_differ) about.input_shape = {};
  trained = {&model, source.train, source.validation, about};
  if (options.freeze) freeze(model);
}

void Setup::freeze(nn::Layer& model) {
  nn::Layer& head = head_of(model);
  if (!options.quiet)
    std::cout << "computing the features of " << record.examples + size_of_part(source.validation) << " examples\n"
              << std::endl;
  trained = {&head, features_of(model, about, source.train), features_of(model, about, source.validation), about};
  trained.about.normalization = {};
  trained.about.input_shape = {};
}

void Setup::take_stored_recipe(const nn::Checkpoint& saved, const std::filesystem::path& file) {
  check(saved.training.has_value(), file.string(), ": the checkpoint has no training state");
  record = Record::from_text(saved.training->notes, file);
  const json asked = recipe_of(options);
  for (const auto& [name, value] : asked.items()) {
    const json stored = record.recipe.value(name, json(false));
    check(stored == value, "the run has ", name, " ", stored, ", which cannot change to ", value,
          " on resuming; start a new run from its weights");
  }
  check((options.model_json.empty() || options.model_json == saved.model) &&
            (options.model_onnx.empty() || options.model_onnx == saved.onnx),
        file.string(), ": the run has another model");
  read_recipe(record.recipe, options);
  options.model_json = saved.model;
  options.model_onnx = saved.onnx;
}

void Setup::gather_parts() {
  for (const auto& [part, other] :
       {std::pair(&source.validation, options.validation_data), std::pair(&source.test, options.test_data)}) {
    if (other != nullptr) *part = {borrowed(other), {}};
    check(part->examples == nullptr || part->examples->size() > 0, name_,
          ": the validation or test data has no examples");
  }
  check(size_of_part(source.train) > 0, name_, ": there are no examples for training");
  const auto name = [](data::Part& part, const char* prefix) {
    if (!part.namer) part.namer = [prefix](Index i) { return prefix + std::to_string(i + 1); };
  };
  name(source.train, source.format == "CSV" ? "row " : "example ");
  name(source.validation, "validation example ");
  name(source.test, "test example ");
}

// Two copies of an example show what the model gives; a norm may refuse one alone.
void Setup::try_model(nn::Layer& model, const Survey& survey) {
  const data::Example& first = survey.first;
  nn::Checkpoint trial = about;
  if (options.normalize) trial.normalization.std = {1};
  const Shape output = nn::Predictor(model, trial)(stack({first.input, first.input})).shape();
  const Tensor target = stack({first.target, first.target});
  classifies = is_classification(output, target);
  check(classifies || options.loss || is_floating(target.dtype()), "the model gives ", output.without(0),
        " for an example whose target is ", target.dtype(), " of shape ", first.target.shape(),
        "; class numbers need a logit for each class, and for anything else give floating targets or a `loss`");
  check(options.loss || !is_floating(target.dtype()) || !is_classification(output, target.to(int64)),
        "the model gives ", output.without(0), " for a target of ", target.dtype(), " and shape ", first.target.shape(),
        "; if the targets are class numbers, make them int64");
  check(classifies || options.loss || output.numel() == target.numel(), "the model gives ", output.without(0),
        " for an example whose target has shape ", first.target.shape());
  if (classifies) name_classes(output[1], survey);
  check(classifies || options.classes.empty(),
        "fit: `classes` needs targets that are class numbers, and a logit for each");
}

// If it does not suit the data, no run is begun.
void Setup::try_augmentation(const data::Example& first, bool resumes) {
  data::Augmentation& changes = *options.augmentation;
  if (changes == data::Augmentation()) return;
  const data::Example batch{first.input.unsqueeze(0), first.target.unsqueeze(0)};
  if (resumes && data::moves(changes) && changes.move_targets && data::targets_of(batch) == data::Targets::unknown) {
    warn(
        "this run was begun with targets that stay as they are when the augmentation moves its inputs, and goes on so");
    changes.move_targets = false;
  }
  const RandomScope own({});
  augmentation()(batch);
}

void Setup::name_classes(Index outputs, const Survey& survey) {
  about.classes = options.classes.empty() ? source.classes : options.classes;
  check(source.classes.empty() || about.classes.size() == source.classes.size(), "`classes` has ", about.classes.size(),
        " names, but the data has ", source.classes.size(), " classes");
  const std::set<std::string> distinct(about.classes.begin(), about.classes.end());
  check(distinct.size() == about.classes.size(), "`classes` has a name twice");
  for (std::size_t i = 0; i < source.classes.size(); ++i) {
    const std::string& own = source.classes[i];
    if (about.classes[i] != own && distinct.contains(own) && !data::is_whole_number(own))
      fail("`classes` renames the classes in their order, which is ", joined(source.classes), "; so '", own,
           "' would become '", about.classes[i], "'");
  }
  const Index needed = std::max<Index>(std::ssize(about.classes), survey.largest_label + 1);
  check(outputs >= needed, "the model gives (", outputs, ") for an example, but there are ", needed, " classes",
        needed > std::ssize(about.classes) ? text("; ", survey.largest_at, " has the label ", needed - 1) : "");
  check(options.classes.empty() || std::ssize(options.classes) == needed, "`classes` has ", options.classes.size(),
        " names, but the labels go up to ", needed - 1);
  if (about.classes != source.classes) about.labels = source.classes;
  const char* prefix = about.classes.empty() ? "" : "unused ";
  while (std::ssize(about.classes) < outputs) about.classes.push_back(text(prefix, about.classes.size()));
  if (!about.labels.empty())
    about.labels.insert(about.labels.end(), about.classes.begin() + std::ssize(about.labels), about.classes.end());
}

void Setup::split_off_validation() {
  const double share = *options.validation;
  if (source.validation.examples || share == 0) return;
  // Each class keeps an example, so with about as many classes as examples, a stratified split would hold out none.
  const bool by_class = record.stratified && classifies && labels.defined() &&
                        2 * std::ssize(about.classes) <= size_of_part(source.train);
  const auto [rest, held] = by_class ? data::stratified_split(source.train.examples, share, *options.seed, labels)
                                     : data::random_split(source.train.examples, share, *options.seed);
  check(share < 1 && rest.size() > 0 && held.size() > 0, name_, ": `validation` ", share,
        " leaves one part with no examples");
  if (labels.defined()) {
    std::vector<Index> kept;
    for (Index i = 0; i < rest.size(); ++i) kept.push_back(rest.position(i));
    labels = index_select(labels, 0, from_vector(kept, {rest.size()}));
  }
  source.validation = named(held, source.train);
  source.train = named(rest, source.train);
}

data::Augmentation Setup::augmentation() const {
  data::Augmentation changes = *options.augmentation;
  changes.classes = std::ssize(about.classes);
  return changes;
}

data::Loader Setup::make_loader() const {
  const Index batch_size = *options.batch_size;
  return data::Loader(
      trained.train.examples,
      {.batch_size = batch_size,
       .shuffle = true,
       .drop_last =
           record.examples > 1 && record.examples % batch_size == 1,  // Batch norm cannot train on one example.
       .seed = *options.seed,
       .normalization = trained.about.normalization,
       .transform =
           [augment = augmentation(), augments = *options.augmentation != data::Augmentation(),
            own = options.transform](const data::Example& batch) {
             const data::Example changed = augments ? augment(batch) : batch;
             return own ? own(changed) : changed;
           },
       .weights = options.balance == nn::Balance::sampling ? index_select(class_weights, 0, labels) : Tensor()});
}

std::string Setup::metric_name() const {
  return options.metric.measure ? options.metric.name : classifies ? "accuracy" : "";
}

std::vector<std::pair<std::string, std::string>> Setup::describe() const {
  const nn::FitOptions& o = options;
  const Index held = size_of_part(source.validation);
  const Index tested = size_of_part(source.test);
  const std::string parts = text(record.examples, " training, ", held, " validation and ", tested, " test examples",
                                 classifies ? text(" in ", about.classes.size(), " classes") : "");
  const std::string schedule = o.schedule ? ", under your schedule" : o.optimizer != nullptr ? "" : ", in one cycle";
  const std::string optimiser = o.optimizer != nullptr
                                    ? "yours"
                                    : text(*o.method, " at a rate of ", *o.lr, " with weight decay ", *o.weight_decay);
  const std::string loss = o.loss       ? "yours"
                           : classifies ? text("cross-entropy with label smoothing ", *o.label_smoothing)
                                        : "mean squared error";
  const std::array balance{"", ", with rare classes weighted up", ", with rare classes drawn more often"};
  const std::string kept = held == 0 && tested == 0 ? "the last epoch; nothing is held out to measure it on"
                           : held == 0              ? "the last epoch"
                           : *o.keep_best           ? "the epoch that is best in validation"
                                                    : "the last epoch; a small validation part would choose by luck";
  std::vector<std::pair<std::string, std::string>> rows{
      {"data", source.format.empty() ? parts : source.format + ", " + parts},
      {"steps", text(*o.epochs, " epochs of ", steps_per_epoch(), " batches of ",
                     std::min(*o.batch_size, record.examples), ", seed ", *o.seed)},
      {"optimiser", optimiser + schedule + (o.freeze ? ", for the last layer alone" : "")},
      {"loss", loss + balance[static_cast<std::size_t>(*o.balance)]},
      {"augmentation", changes_in(*o.augmentation) + (o.transform ? ", and your transform" : "")},
      {"keeps", kept}};
  if (!record.chosen.empty()) rows.emplace_back("chosen", joined(record.chosen) + ", from the data's shape and size");
  return rows;
}

}  // namespace tarn::training
