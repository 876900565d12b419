#include <chrono>
#include <iostream>

#include "../train/duration.hpp"
#include "../train/json_layers.hpp"
#include "../train/run_folder.hpp"
#include "commands.hpp"

namespace tarn::command {
namespace {

namespace fs = std::filesystem;

// `load_pretrained` says what any other folder lacks.
bool is_hub(const std::string& model) { return fs::is_directory(model); }

// For an NPY file, --label is the path of another; for a table, it is a column.
bool label_is_a_path(const std::string& data) {
  return fs::is_regular_file(data) && core::read_file(data, 6) == "\x93NUMPY";
}

// So that the run can be resumed from any folder.
Metadata notes_on(const std::string& data, const DataFlags& reading) {
  Metadata notes = reading.given;
  notes["data"] = fs::absolute(data).string();
  if (!notes["label"].empty() && label_is_a_path(data)) notes["label"] = fs::absolute(notes["label"]).string();
  notes.emplace("channels", "auto");
  return notes;
}

data::Source open_for_training(const std::string& path, data::OpenOptions options) {
  options.progress = &std::cout;
  data::Source source = data::open(path, options);
  data::check_images(source, &std::cout);
  if (source.train.examples == nullptr) std::cout << data::describe(source);
  check(source.train.examples != nullptr, path, ": there is test data, but none for training");
  return source;
}

void start_from(const std::string& path, nn::Layer& model) {
  TensorMap weights = load_safetensors(path);
  std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with('.'); });  // An optimiser's state.
  const nn::LoadReport report = model.load_state_dict(weights, {.strict = false});
  const auto is_loaded = [&](const auto& parameter) {
    return std::ranges::count(report.missing, parameter.first) +
               std::ranges::count(report.misshapen, parameter.first) ==
           0;
  };
  check(std::ranges::any_of(model.named_parameters(), is_loaded), path, ": none of the weights fit the model; ",
        report);
  std::cout << printable(text("starting from ", path, ": ", report)) << '\n';
}

// A pretrained body under a new linear head.
std::unique_ptr<nn::Layer> with_new_head(const onnx::Classifier& pretrained, nn::OnnxModel body, Index classes,
                                         nn::FitOptions& options) {
  check(!body.parameters().empty(), "the model has only one layer, so nothing of it would be left to fine-tune");
  body.train();  // To `fit`, a part in eval mode is one whose batch norm and dropout are to stay so.
  const Index features = body.output_shape(pretrained.about.input_shape.with(0, 1))[1];
  std::cout << "keeping " << body.parameters().size() << " of the model's " << pretrained.model.parameters().size()
            << " weights and biases, which give " << features << " features\n";
  options.model_onnx = body.outline();
  options.model_json = text(R"({"type": "Linear", "in_features": )", features, R"(, "out_features": )", classes, '}');
  return std::make_unique<nn::Sequential>(body, nn::from_json(options.model_json));
}

// Nothing if it is to be measured. What a pretrained model needs is never guessed.
std::optional<data::Normalization> normalization_for(const TrainFlags& flags,
                                                     const std::optional<onnx::Classifier>& pretrained,
                                                     const data::Source& source) {
  const bool for_pixels = has_pixels(source, source.train);
  if (!pretrained || flags.normalization.is_given()) return given_normalization(flags.normalization, for_pixels);
  if (for_pixels) return pixel_normalization(*pretrained);
  std::optional<data::Normalization> known = pretrained->model.normalization_for(nn::OnnxData::other);
  check(known.has_value(), flags.model,
        ": the file does not say in which units the model wants its inputs; add --normalize none to hand them over as "
        "they are, --normalize measure to standardise them, or --mean and --std");
  return known;
}

// The model of a run on examples of this shape, with as many outputs as there are classes now. Else nothing.
std::string model_with_weights(const std::string& file, const data::Source& source) {
  Metadata metadata;
  load_safetensors(file, &metadata);
  if (!metadata.contains("tarn.format_version")) return "";
  const nn::Checkpoint run = nn::Checkpoint::load(file);
  if (run.model.empty() || !run.onnx.empty() || run.input_shape != source.shape ||
      run.conventions.sample_rate != source.conventions.sample_rate)
    return "";
  nlohmann::json layers = core::parse_json(file, run.model);
  const char* outputs = source.task == data::Task::segment ? "out_channels" : "out_features";
  if (!layers.is_array() || layers.empty() || !layers.back().contains(outputs)) return "";
  layers.back()[outputs] = source.classes.size();
  return training::model_text(layers);
}

// The notes keep the width, so that a run with --minutes can be repeated.
std::unique_ptr<nn::Layer> default_model(const TrainFlags& flags, const data::Source& source, nn::FitOptions& options) {
  if (!flags.weights.empty() && !flags.width) options.model_json = model_with_weights(flags.weights, source);
  if (!options.model_json.empty()) return nn::from_json(options.model_json, flags.weights);

  if (training::is_photo(source.shape) && source.task == data::Task::classify) {
    // A lone small picture would leave batch norm with one value, and a narrow one the pooling with none.
    const bool may_shrink = options.batch_size != 1 && !source.conventions.resizing.keep_aspect;
    options.progressive = options.progressive.value_or(!options.freeze && may_shrink);
    options.mirror = options.mirror.value_or(true);
  }
  const double width = flags.width ? *flags.width : options.minutes ? training::width_for(options, source) : 1;
  options.notes["width"] = text(width);
  options.model_json = nn::default_model(source, options.thorough, width);
  std::unique_ptr<nn::Layer> model = nn::from_json(options.model_json);
  const bool is_photo = options.model_json.find("Whiten2d") != std::string::npos;
  // Convolutions that begin by passing their inputs on learn sooner. Their further channels stay random.
  for (const Tensor& weight : model->parameters()) {
    if (is_photo && weight.dim() == 4) nn::init::dirac_(weight.detach().slice(0, 0, weight.size(1)));
  }
  return model;
}

nn::Checkpoint pretrained_for(const TrainFlags& flags) {
  nn::Checkpoint pretrained = nn::load_pretrained(flags.model);
  if (!flags.shape.empty()) pretrained.input_shape = flags.shape;
  return pretrained;
}

nn::FitResult begin(const TrainFlags& flags) {
  const auto start = std::chrono::steady_clock::now();
  nn::FitOptions options{
      .seed = 0, .out = flags.out.empty() ? "runs" : flags.out, .resume = flags.resume, .numbered = flags.out.empty()};
  for (const auto& apply : flags.settings) apply(options);
  training::validate(options);
  check(!(options.freeze || options.frozen_layers > 0) || is_onnx(flags.model) || is_hub(flags.model) ||
            !flags.weights.empty(),
        options.freeze ? "--freeze" : "--frozen-layers",
        " needs a trained model: a hub's folder or an .onnx file as --model, or --weights");
  std::optional<onnx::Classifier> imported;
  std::optional<nn::OnnxModel> body;
  std::optional<nn::Checkpoint> pretrained;
  data::OpenOptions opening{.shape = flags.shape};
  if (is_onnx(flags.model)) {
    body = imported.emplace(flags.model, flags.shape).model.without_head(flags.features);
    const data::Conventions& known = imported->about.conventions;
    opening = {.shape = imported->about.input_shape,
               .columns = imported->about.columns,
               .conventions = {.resizing = known.resizing, .codings = known.codings, .sample_rate = known.sample_rate}};
  } else if (is_hub(flags.model)) {
    pretrained = pretrained_for(flags);
    opening = {.shape = pretrained->input_shape, .conventions = pretrained->conventions};
  } else if (!flags.model.empty()) {
    options.model_json = read_json_file(flags.model);
  }
  const data::Source source = open_for_training(flags.data, flags.reading.applied_to(opening));
  options.notes = notes_on(flags.data, flags.reading);

  const bool takes_its_own = pretrained && !flags.normalization.is_given();
  check(!takes_its_own || has_pixels(source, source.train), flags.model,
        " wants pixels from 0 to 255; for other values, add --normalize measure, or --mean and --std");
  const auto normalization =
      takes_its_own ? std::optional(pretrained->normalization) : normalization_for(flags, imported, source);
  options.normalize = !normalization;
  options.normalization = normalization.value_or(data::Normalization());
  print_normalization(std::cout, options.normalization);

  manual_seed(*options.seed);
  std::unique_ptr<nn::Layer> model;
  if (imported && body) {
    model = with_new_head(*imported, *body, std::ssize(source.classes), options);
  } else if (pretrained) {
    pretrained = nn::with_new_head(*pretrained, source.classes);
    options.pretrained = true;
    options.mirror = options.mirror.value_or(source.task == data::Task::classify);
    options.model_json = pretrained->model;
    model = std::exchange(pretrained, std::nullopt)->build();
  } else {
    model =
        flags.model.empty() ? default_model(flags, source, options) : nn::from_json(options.model_json, flags.model);
  }
  if (!flags.weights.empty()) start_from(flags.weights, *model);
  if (options.minutes) {
    const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    check(spent + 0.1 < 60 * *options.minutes, "getting ready took ", training::duration_in_words(spent),
          "; give more --minutes");
    *options.minutes -= spent / 60;
  }
  return nn::fit(*model, source, options);
}

bool has_saved_run(const std::string& out) {
  return out.empty() ? !training::latest_run("runs").empty() : fs::exists(fs::path(out) / "last.safetensors");
}

// The data may have moved. Any other flag must agree with the run.
nn::FitResult resume(const TrainFlags& flags) {
  auto [checkpoint, options] = nn::SavedRun::load(flags.out.empty() ? "runs" : flags.out, flags.out.empty());
  const fs::path file = options.out / "last.safetensors";
  check(options.notes.contains("channels"), file.string(),
        ": a program of your own made this run, so resume it with that");
  const nn::Predictor stored_model = open_model(file);
  check(flags.shape.empty() || Shape(flags.shape) == checkpoint.input_shape, "the run has shape ",
        checkpoint.input_shape, ", which cannot change on resuming");
  if (is_onnx(flags.model))
    options.model_onnx =
        onnx::Classifier(flags.model, checkpoint.input_shape).model.without_head(flags.features).outline();
  else if (is_hub(flags.model))
    options.model_json = nn::with_new_head(pretrained_for(flags), checkpoint.classes).model;
  else if (!flags.model.empty())
    options.model_json = read_json_file(flags.model);
  check(!flags.width || text(*flags.width) == options.notes["width"],
        "the run has another --width, which cannot change on resuming");
  for (const auto& apply : flags.settings) apply(options);

  const std::string data = flags.data.empty() ? options.notes["data"] : flags.data;
  DataFlags reading{options.notes};
  for (const auto& [name, value] : flags.reading.given) {
    const std::string stored = std::exchange(reading.given[name], value);
    const bool is_shown = name == "task" && value == data::name_of(checkpoint.open_options().task);
    const bool may_change =
        is_shown || name == "encoding" || name == "memory" || (name == "label" && label_is_a_path(data));
    check(may_change || value == stored, "the run has ", name, " '", stored, "', which cannot change on resuming");
  }
  data::OpenOptions opening = reading.applied_to(checkpoint.open_options());
  if (!opening.labels.empty()) opening.classes = std::exchange(opening.labels, {});
  options.notes = notes_on(data, reading);
  const data::Source source = open_for_training(data, opening);
  const data::Normalization& stored = checkpoint.normalization;
  const data::Normalization asked =
      given_normalization(flags.normalization, has_pixels(source, source.train)).value_or(stored);
  check(asked == stored, "the run has mean ", joined(stored.mean), " and std ", joined(stored.std),
        ", which cannot change on resuming");
  return nn::fit(stored_model.model(), source, options);
}

}  // namespace

nn::FitResult train_once(const TrainFlags& flags) {
  check(flags.resume || !flags.data.empty(), "train needs --data, or --resume");
  check(flags.features.empty() || is_onnx(flags.model), "--features needs an .onnx file as --model");
  check(!flags.width || flags.model.empty(), "--width is for the default model, so it cannot go with --model");
  const fs::path file = fs::path(flags.model).filename();
  check(file.extension() != ".safetensors" &&
            (file != "config.json" || !exists(fs::path(flags.model).replace_filename("model.safetensors"))),
        flags.model,
        ": give --model the folder that holds config.json and model.safetensors; other weights go to --weights");
  const bool goes_on = flags.resume && has_saved_run(flags.out);
  check(goes_on || !flags.data.empty(), "there is no run to resume in ", flags.out.empty() ? "runs" : flags.out,
        "; name its folder with --out, or give --data to begin one");
  return goes_on ? resume(flags) : begin(flags);
}

}  // namespace tarn::command
