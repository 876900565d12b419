// The part of the setup that brings the data into shape: its parts, their splits, and the batches.
#include <tarn/autograd/indexing.hpp>

#include "measures.hpp"
#include "setup.hpp"
#include "tiles.hpp"

namespace tarn::training {

void Setup::gather_parts() {
  if (saved && source.validation.examples && *options.validation > 0 && source.train.size() != record.examples) {
    source.validation = {};
    source.left_out.emplace_back("the validation part, as the run has held out one of its own");
  }
  for (const auto& [part, other] :
       {std::pair(&source.validation, options.validation_data), std::pair(&source.test, options.test_data)}) {
    if (other != nullptr) *part = {borrowed(other), {}};
    check(part->examples == nullptr || part->examples->size() > 0, name_,
          ": the validation or test data has no examples");
  }
  check(source.train.size() > 0, name_, ": there are no examples for training");
  if (!options.groups.empty()) source.train.groups = options.groups;
  for (const data::Part* part : {&source.train, &source.validation, &source.test}) {
    check(part->groups.empty() || std::ssize(part->groups) == part->size(), name_, ": there are ", part->groups.size(),
          " `groups` for ", part->size(), " examples");
  }
  const auto name = [](data::Part& part, const char* prefix) {
    if (!part.namer) part.namer = [prefix](Index i) { return prefix + std::to_string(i + 1); };
  };
  name(source.train, source.format == "CSV" ? "row " : "example ");
  name(source.validation, "validation example ");
  name(source.test, "test example ");
}

data::Part Setup::as_trained(data::Part part) const {
  if (!about.conventions.tiled) return part;
  return {std::make_shared<RandomTiles>(part.examples, source.shape, about.task == data::Task::segment,
                                        about.conventions.sample_rate > 0),
          {}};
}

void Setup::measure_normalization() {
  const RandomScope own({});
  data::Normalization& measured = about.normalization;
  const bool are_large = source.format == "images" || about.conventions.tiled;
  measured = data::Normalization::of(*source.train.examples, are_large ? 1000 : 10'000);
  if (about.conventions.sample_rate > 0) measured.mean.clear();  // Silence stays 0.
  // By its own deviation, a rare word would become a very large input.
  auto deviation = measured.std.begin();
  for (const data::ColumnCoding& coding : about.conventions.codings) {
    const Index flags = std::ssize(coding.words) + (coding.marks_gaps ? 1 : 0), numbers = coding.words.empty() ? 1 : 0;
    if (measured.std.end() - deviation >= numbers + flags) deviation = std::fill_n(deviation + numbers, flags, 0.5);
  }
}

void Setup::split_off_fold() {
  const auto [rest, held, of_rest] = fold_split(source.train, *options.fold, labels);
  std::tie(source.train, source.test, labels) = std::tie(rest, held, of_rest);
}

void Setup::split_off_validation() {
  const double share = *options.validation;
  if (source.validation.examples || share == 0) return;
  const auto [rest, held, of_rest] = validation_split(source.train, record, std::ssize(about.classes), labels);
  check(share < 1 && rest.size() > 0 && held.size() > 0, name_, ": `validation` ", share,
        " leaves one part with no examples");
  std::tie(source.train, source.validation, labels) = std::tie(rest, held, of_rest);
}

void Setup::check_threshold() const {
  task->check_threshold(options);
  if (!options.threshold) return;
  check(source.validation.examples != nullptr,
        "fit: a `threshold` is chosen on validation data, but this run holds out none");
  if (!labels.defined()) return;
  const Tensor held = data::labels_of(*source.validation.examples);
  check(
      held.min().item<Index>() < held.max().item<Index>(),
      "fit: a `threshold` is chosen on validation data, but that has only one class; hold out more with `validation`");
}

// If the model does not take each size, no run is begun.
void Setup::sort_into_buckets(const Survey& survey) {
  check(options.balance != nn::Balance::sampling || options.collate || options.batch_size == 1,
        "fit: examples of several sizes cannot have the `balance` sampling; use weights");
  about.batch_size = 1;  // Prediction keeps the examples' order.
  if (!about.conventions.resizing.keep_aspect) {
    about.input_shape = {};
    about.more_input_shapes.clear();
  }
  for (const auto& [name, example] : survey.other_sizes) {
    try {
      nn::Predictor(model, about).run(twice(example.inputs()));
    } catch (const Error& error) {
      fail(name_, ": ", name, " has shape ", example.input.shape(), ", but the first has ", survey.first.input.shape(),
           ", and the model does not take both: ", error.what());
    }
  }
  if (!options.collate && !options.freeze && options.batch_size != 1)
    buckets_ = data::buckets_by_size(*source.train.examples);
}

data::Loader Setup::make_loader() const {
  const auto transform = [augment = *options.augmentation, own = options.transform](const data::Example& batch) {
    data::Example changed = augment == data::Augmentation() ? batch : augment(batch);
    if (own) changed = own(changed);
    check(changed.inputs().size() >= batch.inputs().size() && changed.targets().size() >= batch.targets().size(),
          "fit: the `transform` left out an input or a target; give them all with Example::of");
    return changed;
  };
  // Batch norm cannot train on one example.
  const bool leaves_one =
      !buckets_.defined() && trained.train.size() > 1 && trained.train.size() % *options.batch_size == 1;
  return data::Loader(
      trained.train.examples,
      {.batch_size = *options.batch_size,
       .shuffle = true,
       .drop_last = leaves_one,
       .seed = *options.seed,
       .normalization = trained.about.normalization,
       .transform = transform,
       .weights = options.balance == nn::Balance::sampling ? index_select(class_weights, 0, labels) : Tensor(),
       .buckets = buckets_,
       .collate = options.collate});
}

}  // namespace tarn::training
