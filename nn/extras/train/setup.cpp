#include "setup.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/containers.hpp>

#include <chrono>
#include <iostream>
#include <set>

#include "../readers/text.hpp"
#include "measures.hpp"
#include "upgrade.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

void check_has_two_classes(const Tensor& labels, const std::vector<std::string>& classes, const std::string& source) {
  const auto least = labels.min().item<Index>();
  const bool has_name = least >= 0 && least < std::ssize(classes);
  check(least < labels.max().item<Index>(), source, ": training needs at least two classes, but every label is ",
        has_name ? "'" + classes.data()[least] + "'" : text(least));
}

data::Source with_new_names(data::Source source, const std::vector<std::string>& names) {
  for (std::size_t c = 0; names.size() == source.classes.size() && c < names.size(); ++c) {
    if (names[c] != source.classes[c]) source.classes[c] += ", called " + names[c];
  }
  return source;
}

}  // namespace

Tensor shrunk(const Tensor& pictures, double scale) {
  const auto side = [&](int axis) {
    return static_cast<Index>(std::ceil(scale * static_cast<double>(pictures.size(axis))));
  };
  return scale == 1 ? pictures : interpolate(pictures, {.size = {side(2), side(3)}, .mode = Interpolation::linear});
}

Setup::Setup(const nn::AnyModel& whole, data::Source given, nn::FitOptions wanted, const std::filesystem::path& resumed)
    : model(whole),
      source(std::move(given)),
      options(std::move(wanted)),
      name_(options.notes.contains("data") ? options.notes["data"] : "fit") {
  const auto start = std::chrono::steady_clock::now();
  const nn::FitOptions asked = options;
  if (!resumed.empty()) take_stored_recipe(resumed);
  check(saved || !options.minutes || !(options.epochs || options.thorough || options.freeze),
        "fit: `minutes` chooses how long to train, so it cannot go with `epochs`, `thorough` or `freeze`");
  gather_parts();
  settle_task();
  data::check_images(source, options.quiet ? nullptr : &std::cout);
  if (!source.train.origin.empty()) {
    if (!options.quiet) std::cout << data::describe(with_new_names(source, options.classes)) << std::endl;
    for (const std::string& doubt : saved ? std::vector<std::string>() : data::doubts_about(source)) warn(doubt);
  }
  const bool is_tiled = source.conventions.tiled;
  const Survey survey(source, name_, options.quiet);
  about.conventions = source.conventions;
  const data::Example first =
      is_tiled ? repeatable_example(as_trained(named(data::Subset(source.train.examples, {0}), source.train)), 0)
               : survey.first;
  check(options.loss || first.target.defined(), name_, ": ", source.train.name_of(0), " needs an input and a target");
  if (!data::has_rows(about.task)) labels = survey.labels;
  if (!saved && labels.defined()) check_has_two_classes(labels, source.classes, name_);
  if (options.fold) split_off_fold();
  about.model = options.model_json;
  about.onnx = options.model_onnx;
  about.input_shape = source.conventions.resizing.keep_aspect ? source.shape : first.input.shape();
  for (const Tensor& input : first.more_inputs) about.more_input_shapes.push_back(input.shape());
  about.normalization = options.normalization;
  about.columns = source.columns;
  try_model(first, survey);
  const DataOutline outline = outline_of(survey);
  check(!(options.progressive.value_or(false) || options.mirror.value_or(false)) ||
            (outline.has_one_label && outline.input.size() == 3),
        "fit: `progressive` and `mirror` need one picture and one class for each example");
  if (!saved) choose_missing_settings(asked, outline);
  about.target_normalization = saved ? saved->target_normalization : task->target_normalization(*source.train.examples);
  split_off_validation();
  check_threshold();
  if (saved) {
    check_unchanged(survey);
    about.normalization = saved->normalization;
    about.thresholds = saved->thresholds;
    if (options.classes.empty() && saved->classes.size() == about.classes.size())
      std::tie(about.classes, about.labels) = std::tie(saved->classes, saved->labels);
  } else if (options.normalize) {
    measure_normalization();
  }
  record.examples = source.train.size();
  record.fingerprint = survey.fingerprint;
  record.notes = options.notes;
  about.batch_size = *options.batch_size;

  if (options.balance != nn::Balance::none) {
    check(labels.defined(), "fit: `balance` needs one class number for each example");
    class_weights = data::class_weights(labels, std::max<Index>(std::ssize(about.classes), survey.largest_label + 1));
  }
  try_augmentation(first);
  const bool takes_floats = first.input.dtype() != int64 || !about.normalization.std.empty();
  layers = model.layer() != nullptr && first.more_inputs.empty() && takes_floats
               ? nn::summary(*model.layer(), about.input_shape.with(0, std::min(about.batch_size, record.examples)))
               : text(model.module(), '\n');
  if (survey.shapes_differ && !is_tiled) sort_into_buckets(survey);
  trained = {model, as_trained(source.train), source.validation, about};
  if (options.frozen_layers > 0) hold_layers(*options.frozen_layers);
  if (!saved && options.minutes) {
    nn::FitOptions planned = asked;
    planned.epochs = epochs_in_time(60 * *options.minutes -
                                    std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    choose_missing_settings(planned, outline);
    try_augmentation(first);
  }
  trained.about.mirror = about.mirror = options.mirror.value_or(false) && options.augmentation->flip;
  if (options.progressive.value_or(false)) {
    try_small_pictures(first.input);
    for (const auto& [name, example] : survey.other_sizes) try_small_pictures(example.input);
  }
  if (options.freeze) freeze();
}

// Data that classifies may still go to a model and a loss of the user's own, with one logit for instance.
void Setup::settle_task() {
  const data::Task shown = source.task == data::Task::classify ? data::Task::automatic : source.task;
  about.task = options.task != data::Task::automatic      ? options.task
               : shown != data::Task::automatic || !saved ? shown
                                                          : saved->task;
  check(source.task == data::Task::automatic || about.task == data::Task::automatic || about.task == source.task, name_,
        ": the `task` is ", data::name_of(about.task), ", but the data was opened to ", data::name_of(source.task));
  check(!saved || saved->task == about.task || saved->open_options().task == about.task,
        "the run has another `task`, which cannot change on resuming");
}

DataOutline Setup::outline_of(const Survey& survey) {
  const bool has_indices = survey.first.input.dtype() == int64;
  // It looks at the examples before any are split off, whenever it is asked.
  const auto may_mirror = [this, has_indices, pictures = source.train.examples, all_labels = labels] {
    if (has_indices || !all_labels.defined()) return false;
    if (!mirroring_)
      mirroring_ = try_mirroring(*pictures, all_labels, about.classes, options.quiet ? nullptr : &std::cout);
    return mirroring_->keeps_classes;
  };
  return {.input = about.more_input_shapes.empty() ? about.input_shape : Shape(),
          .training = source.train.size(),
          .validation = source.validation.size(),
          .test = source.test.size(),
          .has_one_label = task->has_classes() && labels.defined(),
          .task = task.get(),
          .tiles = as_trained(source.train).size(),
          .is_sound = about.conventions.sample_rate > 0,
          .has_tags = about.task == data::Task::multilabel,
          .has_indices = has_indices,
          .may_mirror = may_mirror};
}

Index Setup::epochs_in_time(double seconds_left) const {
  const data::Loader loader = make_loader();
  const double trial = std::clamp(seconds_left / 50, 0.05, 3.0);
  const double step = seconds_per_step(model, options, trial, [&](const nn::AnyModel& network, Index number) {
    const data::Example batch = loader.batch(number % loader.size());
    return loss(outputs_of(network, batch), batch.targets());
  });
  Workload work = workload();
  const auto seconds = [&] {
    return trial + step * work.total() + (options.out.empty() ? 0 : seconds_of_saving(model.module(), work.epochs));
  };
  work.epochs *= 10;  // Past that, little is left to learn.
  while (work.epochs > 1 && seconds() > 0.95 * seconds_left) work.epochs -= work.epochs / 100 + 1;
  check(seconds() <= seconds_left, "one epoch takes about ", duration_in_words(seconds()), ", and ",
        duration_in_words(std::max(seconds_left, 0.0)),
        " are left after reading the data; give more `minutes`, or a smaller model or shape");
  return work.epochs;
}

Workload Setup::workload() const {
  return {options, make_loader().size(), source.validation.size(), options.freeze ? 0 : source.test.size()};
}

// If the model takes only one size, no run is begun.
void Setup::try_small_pictures(const Tensor& picture) const try {
  nn::Predictor predictor(model, about);
  predictor.any_size = true;
  predictor.run(shrunk(twice(picture.to(float32))[0], progressive_stages[0].scale));
} catch (const Error& error) {
  fail("fit: `progressive` needs a model that takes smaller pictures too, as one with global pooling does; ",
       error.what());
}

bool Setup::can_doubt_labels() const {
  return task->has_classes() && labels.defined() && options.augmentation->mixup == 0 && !options.transform;
}

void Setup::choose_missing_settings(const nn::FitOptions& asked, const DataOutline& outline) {
  options = asked;
  choose_recipe(options, outline,
                options.pretrained ? PretrainedOutline::of(model.module(), outline.input) : PretrainedOutline());
  record.recipe = recipe_of(options);
  const json given = recipe_of(asked);
  record.chosen.clear();
  for (const char* name : {"epochs", "batch_size", "lr", "validation"}) {
    if (!given.contains(name) && (options.optimizer == nullptr || name != std::string("lr")))
      record.chosen.emplace_back(name);
  }
  if (!given.contains("shift")) record.chosen.emplace_back("augmentation");
}

void Setup::check_unchanged(const Survey& survey) const {
  const char* advice = "; put it back, or start a new run from this one's weights";
  check(source.train.size() == record.examples, name_, ": the data has changed: there are ", source.train.size(),
        " training examples now, but the run had ", record.examples, advice);
  check(!record.fingerprint || record.fingerprint == survey.fingerprint, name_,
        ": the data has changed since the run began, in its values, labels or order", advice);
  check(options.normalization.empty() || options.normalization == saved->normalization,
        "the run has another `normalization`, which cannot change on resuming");
}

void Setup::take_stored_recipe(const std::filesystem::path& file) {
  saved = nn::Checkpoint::load(file);
  record = Record::of(*saved, file);
  const json asked = recipe_of(options);
  for (const char* name : {"threshold", "positive"}) {  // They bear only on the run's end.
    if (asked.contains(name)) record.recipe[name] = asked[name];
  }
  for (const auto& [name, value] : asked.items()) {
    const json stored = record.recipe.value(name, json(false));
    check(stored == value, "the run has ", name, " ", stored, ", which cannot change to ", value,
          " on resuming; start a new run from its weights");
  }
  check((options.model_json.empty() || options.model_json == saved->model) &&
            (options.model_onnx.empty() || options.model_onnx == saved->onnx),
        file.string(), ": the run has another model");
  read_recipe(record.recipe, options);
  options.model_json = saved->model;
  options.model_onnx = saved->onnx;
}

void Setup::try_model(const data::Example& first, const Survey& survey) {
  nn::Checkpoint trial = about;
  if (options.normalize) trial.normalization.std = {1};
  const TensorList outputs = nn::Predictor(model, trial).run(twice(first.inputs()));
  const TensorList targets = twice(first.targets());
  eval_outputs = outputs.size();
  // With a loss of the user's own, a lone output might be a probability or a count, so the task must say it.
  const bool has_lone_logit = outputs.size() == 1 && is_lone_logit(outputs[0]) && labels.defined() &&
                              survey.largest_label == 1 && !options.loss;
  task = Task::of(about, about.task == data::Task::classify || has_lone_logit || is_classification(outputs, targets));
  const bool is_known = !task->metric_name().empty();
  if (is_known || !options.loss) {
    check_default_loss_suits(outputs, targets);
    task->check_suits(outputs[0], targets[0]);
  }
  if (is_known) return name_classes(task->logits(outputs[0]).size(1), survey);
  check(options.classes.empty(),
        "fit: `classes` needs a `task`, or targets that are class numbers and a logit for each");
}

// If it does not suit the data, no run is begun.
void Setup::try_augmentation(const data::Example& first) {
  data::Augmentation& augmentation = *options.augmentation;
  if (augmentation == data::Augmentation()) return;
  augmentation.classes = std::ssize(about.classes);
  // Measurements and tags are of a whole example.
  if (data::has_rows(about.task)) augmentation.move_targets = false;
  const data::Example batch = data::Example::of(twice(first.inputs()), twice(first.targets()));
  const RandomScope own({});
  if (saved) upgrade_augmentation(augmentation, batch);
  augmentation(batch);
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
  const bool has_labels = task->has_classes() && survey.labels.defined();
  const Index needed = std::max<Index>(std::ssize(about.classes), has_labels ? survey.largest_label + 1 : 0);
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

TensorList Setup::outputs_of(const nn::AnyModel& network, const data::Example& batch) const {
  TensorList outputs = network(batch.inputs());
  outputs[0] = about.in_target_units(outputs[0]);
  return outputs;
}

Tensor Setup::loss(const TensorList& outputs, const TensorList& targets) const {
  if (options.loss) return measured("loss", options.loss, outputs, targets);
  check_default_loss_suits(outputs, targets);
  return task->training_loss(outputs[0], targets[0], *options.label_smoothing,
                             options.balance == nn::Balance::weights ? class_weights : Tensor());
}

void Setup::choose_thresholds(nn::Scores& validation) {
  about.thresholds = task->thresholds_for(validation, {});
  if (about.thresholds.empty() || options.metric.measure) return;
  const Shape rows{validation.examples, std::ssize(about.thresholds)};
  validation.metric =
      task->metric(total_of(task->sums(from_vector(validation.outputs, rows), from_vector(validation.targets, rows))));
}

}  // namespace tarn::training
