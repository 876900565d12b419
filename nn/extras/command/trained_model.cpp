#include "trained_model.hpp"

#include <iostream>

#include "../train/run_folder.hpp"
#include "../train/wording.hpp"

namespace tarn::command {

TrainedModel::TrainedModel(const UseFlags& flags) : flags_(flags) {
  if (is_onnx(flags.checkpoint)) {
    nn::OnnxPredictorOptions options{.classes = flags.classes};
    if (!flags.outputs.empty()) options.gives_probabilities = flags.outputs == "probabilities";
    scores_.emplace(imported_.emplace(flags.checkpoint, flags.shape), options);
    check(flags.passes == 1 || !scores_->has_probabilities, "--passes is for a model that gives logits");
    predictor_.emplace(*scores_, imported_->about).compiled.emplace(*scores_);
  } else {
    check(flags.shape.empty() && !flags.normalization.is_given() && flags.outputs.empty() && flags.classes.empty(),
          "--shape, --normalize, --mean, --std, --outputs and --classes are for an .onnx file; a checkpoint has its "
          "own");
    predictor_ = open_model(flags.checkpoint);
  }
}

data::Source open_for(const nn::Checkpoint& about, const UseFlags& flags, const std::string& path, bool labelled) {
  const data::OpenOptions stored = about.open_options();
  data::OpenOptions options = flags.reading.applied_to(stored);
  check(options.task == stored.task, flags.checkpoint, ": the model's task is ", data::name_of(stored.task));
  options.labelled = labelled;
  if (labelled && options.group.empty()) options.group = group_of_run(flags.checkpoint, path);
  options.skip_damaged = options.skip_damaged || !labelled;
  data::Source source = data::open(path, options);
  for (const std::string& note : source.left_out) std::cerr << "tarn: left out " << printable(note) << '\n';
  for (const std::string& warning : source.warnings) training::warn(warning);
  for (data::Part* part : {&source.train, &source.validation, &source.test}) {
    if (!part->namer) part->namer = [path](Index i) { return text(path, ':', i + 1); };
  }
  return source;
}

nn::Predictor TrainedModel::for_data(const data::Source& source, const data::Part& part) {
  nn::Predictor predictor = *predictor_;
  if (imported_) {
    nn::Checkpoint about = imported_->about;
    const bool for_pixels = has_pixels(source, part);
    const std::optional<data::Normalization> given = given_normalization(flags_.normalization, for_pixels);
    if (given || for_pixels) about.normalization = given ? *given : pixel_normalization(*imported_);
    if (!std::exchange(has_said_, true)) print_normalization(std::cerr, about.normalization);
    predictor = nn::Predictor(*scores_, about);
    predictor.compiled = predictor_->compiled;
  }
  predictor.passes = flags_.passes;
  predictor.batch_size = flags_.batch_size;
  return predictor;
}

nn::Predictor open_model(const std::filesystem::path& run) {
  check(!exists(run / training::trials_file), run.string(),
        ": there are several runs here; name one of the folders inside");
  nn::Predictor model(run);
  check(!model.about().classes.empty(), run.string(), ": the checkpoint names no classes");
  return model;
}

void list_skipped(const std::vector<std::string>& damaged) {
  for (const std::string& cause : damaged) std::cerr << "tarn: left out the damaged " << printable(cause) << '\n';
}

}  // namespace tarn::command
