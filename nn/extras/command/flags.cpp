// The tarn command: its flags, and how it reports errors.
#include <tarn/command.hpp>
#include <tarn/core/arguments.hpp>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "commands.hpp"

namespace tarn::command {
namespace {

constexpr const char* usage = R"(Examples:
  tarn inspect photos --sheet examples.png
  tarn train --data photos --out run          photos has a folder of images for each class
  tarn train --data table.csv --label species
  tarn train --data houses.csv --task regress --label price
  tarn train --data scans --task segment      scans has the folders images and masks
  tarn train --data photos --minutes 5
  tarn train --data photos --model resnet18   a folder with config.json and model.safetensors
  tarn train --resume --out run
  tarn train --data photos --folds 5 --out folds
  tarn eval run --data more-photos
  tarn compare run other-run
  tarn explore run cat.jpg
  tarn predict run cat.jpg new-photos --top 2 --json
  tarn export run model.onnx
  tarn summary model.json --shape 1,28,28)";

const CLI::Range positive(1, 1'000'000'000);

// `is_new` says that no trained model has settled the shape.
void add_data_flags(CLI::App& command, DataFlags& flags, bool is_new) {
  const auto add = [&](const std::string& name, const char* help) {
    std::string key = name;
    std::ranges::replace(key, '-', '_');
    const auto keep = [&flags, key](const std::string& value) { flags.given[key] = value; };
    return command.add_option_function<std::string>("--" + name, keep, help)->group("Reading data");
  };
  add("task", "What to learn (default: what the data shows)")
      ->check(CLI::IsMember({"classify", "regress", "multilabel", "segment"}));
  add("label",
      "A table: the labels' column by name or number, or first, last or none; or several, as a,b or 'tag*'. NPY: their "
      "file");
  add("group",
      "Examples that no split may part: a column or an array, folder, or a pattern for file names, as '_([a-z]+)_'");
  if (is_new) {
    command
        .add_flag_callback(
            "--keep-aspect", [&flags] { flags.given["keep_aspect"] = "true"; },
            "Resize pictures to the shape's area, in their own proportions")
        ->group("Reading data");
    add("tile", "The side of the pieces in which a model takes pictures with masks, or sounds, in pixels or samples")
        ->check(positive);
    add("sample-rate", "To which sounds are brought (default: their own)")->check(CLI::Range(1, 1'000'000));
  }
  add("channels", "Where an array's channel axis is")->check(CLI::IsMember({"auto", "first", "last", "none"}));
  add("encoding", "Of tables that are not in UTF-8, such as windows-1252 or utf-16");
  add("decimal", "The mark before the decimals, for a table that does not show what 1,234 is")
      ->check(CLI::IsMember({"point", "comma"}));
  add("ignore", "Columns, files, folders, arrays or file endings to leave out, with commas between")->join(',');
  add("spelling", "Whether labels such as cat and Cat are two classes or one")
      ->check(CLI::IsMember({"exact", "loose"}));
  add("memory", "Megabytes in which to keep decoded files (default: 2000, or a quarter of the machine's)")
      ->check(CLI::Range(0, 1'000'000'000));
  command
      .add_flag_callback(
          "--skip-damaged", [&flags] { flags.given["skip_damaged"] = "true"; },
          "Leave out examples that cannot be read or lack their target")
      ->group("Reading data");
}

// Makes an option take values with commas between.
CLI::Option* as_list(CLI::Option* option) {
  return option->delimiter(',')->default_str("")->take_all()->allow_extra_args(false);
}

void add_shape(CLI::App& command, std::vector<Index>& shape) {
  as_list(command.add_option("--shape", shape, "One example's shape, such as 3,64,64"))->check(positive);
}

void add_normalization(CLI::App& command, NormalizationFlags& normalization, bool can_measure) {
  const auto add = [&](const char* flag, std::vector<double>& values, const char* help) {
    return as_list(command.add_option(flag, values, help))->group("Reading data");
  };
  CLI::Option* mean =
      add("--mean", normalization.values.mean, "Of each channel; for pixels, from 0 to 1 or from 0 to 255");
  CLI::Option* deviation =
      add("--std", normalization.values.std, "Each channel's standard deviation, in the same units");
  mean->needs(deviation);
  deviation->needs(mean);
  std::vector<std::string> ways{"imagenet", "0..1", "-1..1", "none"};
  if (can_measure) ways.emplace_back("measure");
  command
      .add_option("--normalize", normalization.name,
                  "How a pretrained model wants its inputs, in place of --mean and --std")
      ->check(CLI::IsMember(ways))
      ->excludes(mean, deviation)
      ->group("Reading data");
}

// Adds flags that set members of nn::FitOptions, whose ranges `fit` checks.
struct Settings {
  template <class T>
  CLI::Option* add(const char* flag, const char* help, std::function<void(nn::FitOptions&, const T&)> set) const {
    const auto keep = [set, list = &settings](const T& value) {
      list->push_back([=](nn::FitOptions& o) { set(o, value); });
    };
    if constexpr (std::is_same_v<T, bool>) {
      return command
          .add_flag_function(
              flag, [keep](std::int64_t count) { keep(count > 0); }, help)
          ->group(group);
    } else {
      return command.add_option_function<T>(flag, keep, help)->group(group);
    }
  }
  template <class T>
  CLI::Option* add(const char* flag, std::optional<T> nn::FitOptions::*member, const char* help) const {
    return add<T>(flag, help, [=](nn::FitOptions& o, const T& value) { o.*member = value; });
  }
  template <class T>
  CLI::Option* add(const char* flag, T nn::FitOptions::*member, const char* help) const {
    return add<T>(flag, help, [=](nn::FitOptions& o, const T& value) { o.*member = value; });
  }
  template <class T>
  CLI::Option* add(const char* flag, T data::Augmentation::*member, const char* help) const {
    return add<T>(flag, help, [=](nn::FitOptions& o, const T& value) {
      o.augmentation = o.augmentation.value_or(data::Augmentation());
      *o.augmentation.*member = value;
    });
  }

  CLI::App& command;
  std::vector<std::function<void(nn::FitOptions&)>>& settings;
  const char* group;
};

void add_recipe(const Settings& recipe) {
  using O = nn::FitOptions;
  recipe.add("--thorough", &O::thorough, "Train several times as long, and with photos or much data a larger model");
  recipe.add("--minutes", &O::minutes, "Choose the model and the epochs that make the best of this time");
  recipe.add("--epochs", &O::epochs, "Passes over the data");
  recipe.add("--batch-size", &O::batch_size, "Examples in a step");
  recipe.add("--optimizer", &O::method, "The default is muon for photos, and else adamw")
      ->check(CLI::IsMember({"adamw", "muon", "adam", "sgd", "rmsprop", "adadelta"}));
  recipe.add("--lr", &O::lr, "Peak learning rate");
  recipe.add("--weight-decay", &O::weight_decay, "Weight decay");
  recipe.add("--label-smoothing", &O::label_smoothing, "Share of each label that is spread over all classes");
  recipe
      .add<std::string>("--balance", "Weight rare classes up in the loss, or draw them more often",
                        [](O& o, const std::string& way) {
                          o.balance = way == "weights"    ? nn::Balance::weights
                                      : way == "sampling" ? nn::Balance::sampling
                                                          : nn::Balance::none;
                        })
      ->check(CLI::IsMember({"none", "weights", "sampling"}));
  recipe.add("--validation", &O::validation, "Share to hold out, if the data has no validation part");
  recipe.add("--progressive,!--no-progressive", &O::progressive,
             "Train on smaller pictures at first, as the default model for photos does");
  recipe.add("--mirror,!--no-mirror", &O::mirror,
             "If training flips, predict from a picture and its mirror image, as that model does");
  recipe.add("--threshold", &O::threshold,
             "Choose one on validation data: f1, recall=0.95 or precision=0.9. --resume may change it");
  recipe.add("--positive", &O::positive, "The class that gets the threshold (default: the second of two)");
  recipe.add("--seed", &O::seed, "Seed of the weights, the split and the shuffling; the default is 0");
}

void add_augmentation(const Settings& changes) {
  using A = data::Augmentation;
  changes.add("--shift,--crop", &A::shift, "Move examples by up to so many pixels; 0 turns off the default");
  changes.add("--flip", &A::flip, "Mirror half of the examples");
  changes.add("--rotate", &A::rotate, "Turn images by up to so many degrees");
  changes.add("--scale", &A::scale, "Zoom in or out by up to this share");
  changes.add("--crop-area", &A::crop_area, "Stretch a random part with at least this share of the area");
  changes.add("--brightness", &A::brightness, "Change the brightness by up to this share");
  changes.add("--contrast", &A::contrast, "Change the contrast by up to this share");
  changes.add("--erase", &A::erase, "Blank a random box with this probability");
  changes.add("--mixup", &A::mixup, "Blend pairs of examples; 0.2 is usual");
}

CLI::App* add_train(CLI::App& app, TrainFlags& o) {
  CLI::App* command = app.add_subcommand("train", "Train a model");
  const Settings general{*command, o.settings, "Options"};
  command->add_option("--data", o.data,
                      "A folder of images, sounds, tables or IDX, CIFAR or NumPy files; or a CSV, NPZ or NPY file");
  add_data_flags(*command, o.reading, true);
  add_shape(*command, o.shape);
  add_normalization(*command, o.normalization, true);
  as_list(
      general.add("--classes", &nn::FitOptions::classes, "Names for the classes, in their order, with commas between"));
  command->add_option("--model", o.model,
                      "A JSON model, or a hub's folder or .onnx file to fine-tune (default: one that suits the data)");
  command->add_option("--width", o.width, "Multiply the channels of the default model");
  command->add_option("--features", o.features, "The node or tensor of an .onnx model on which the new head goes");
  general.add("--freeze", &nn::FitOptions::freeze, "Train only the last layer, on features that are computed once");
  general.add("--frozen-layers", &nn::FitOptions::frozen_layers, "Keep so many first layers as they are; 0 trains all");
  command->add_option("--weights", o.weights, "Start from those weights of a safetensors file that fit");
  command->add_option("--out", o.out, "The run's folder (default: a new runs/run-N)");
  CLI::Option* overwrite = general.add("--overwrite", &nn::FitOptions::overwrite, "Replace a run that is in --out");
  command->add_flag("--resume", o.resume, "Go on with the run in --out, or the latest in runs/; begin if there is none")
      ->excludes(overwrite);
  command
      ->add_option("--folds", o.trials.folds,
                   "Cross-validate: test on each of so many parts of the training data in turn")
      ->default_str("");
  command->add_option("--seeds", o.trials.seeds, "Train from so many seeds, and give the mean and the spread");
  general.add("--profile", &nn::FitOptions::profile, "Print the time that each op took");
  add_recipe({*command, o.settings, "Recipe (what is not given is chosen from the data's shape and size)"});
  add_augmentation({*command, o.settings, "Augmentation (any of these takes the place of the default)"});
  return command;
}

void add_uses(CLI::App& app, UseFlags& o) {
  const auto add = [&](const char* name, void (*run)(const UseFlags&), const char* help) {
    return app.add_subcommand(name, help)->callback([&o, run] { run(o); });
  };
  CLI::App* evaluating = add("eval", eval, "Score a model on labelled data");
  CLI::App* predicting =
      add("predict", predict, "Run a model on images, sounds, folders of them, CSV rows or NumPy arrays");
  for (CLI::App* command : {evaluating, predicting}) {
    command->add_option("checkpoint", o.checkpoint, "A checkpoint, a run's or a hub's folder, or an .onnx file")
        ->required();
    add_data_flags(*command, o.reading, false);
    add_shape(*command, o.shape);
    add_normalization(*command, o.normalization, false);
    command->add_option("--outputs", o.outputs, "What an .onnx model gives, if its graph leaves that open")
        ->check(CLI::IsMember({"logits", "probabilities"}));
    as_list(command->add_option("--classes", o.classes,
                                "Names for an .onnx model's classes, in their order, with commas between"));
    command->add_option("--passes", o.passes, "Average so many passes, for fractional pooling")->check(positive);
    command->add_option("--batch-size", o.batch_size, "Examples at a time")
        ->check(positive)
        ->default_str("as in training, up to 64");
  }
  evaluating->add_option("data,--data", o.inputs, "Labelled data; its test part is used, if it has one")
      ->required()
      ->expected(1)
      ->default_str("");
  evaluating->add_flag("--json{json}", o.format, "Print all scores and curves as JSON");
  predicting->add_option("inputs,--data", o.inputs, "Files or folders")->required()->take_all()->default_str("");
  predicting->add_option("--top", o.top, "How many classes to show")->check(positive);
  predicting->add_option("--out", o.out,
                         "The folder for masks (default: predicted), or for the spectrograms of sounds");
  predicting->add_flag("--overwrite", o.overwrite, "Replace the files that are there");
  predicting->add_flag("--json{json},--csv{csv}", o.format, "Print JSON or CSV, not a table");

  CLI::App* inspecting = add("inspect", inspect, "Say what is understood of a data set, without training");
  inspecting->add_option("data,--data", o.inputs, "A file or a folder")->required()->expected(1)->default_str("");
  inspecting->add_option("--sheet", o.sheet, "Save a PNG of examples as the model will see them");
  add_data_flags(*inspecting, o.reading, true);
  add_shape(*inspecting, o.shape);

  CLI::App* comparing = add("compare", compare, "Put runs side by side, and say which differences are within chance");
  comparing->add_option("runs", o.inputs, "Folders of runs, or of --folds or --seeds")
      ->required()
      ->take_all()
      ->default_str("");
  comparing->add_option("--out", o.out, "The page with their curves (default: compare.html)");

  CLI::App* exploring =
      add("explore", explore, "Write a page that shows each layer at work on a picture, and a pooling playground");
  exploring->add_option("checkpoint", o.checkpoint,
                        "A checkpoint, or a run's or a hub's folder; without one, only the playground");
  exploring->add_option("picture", o.inputs, "A picture, or data of which the first example is taken")
      ->expected(1)
      ->default_str("");
  exploring->add_option("--out", o.out, "The page (default: explore.html)");

  CLI::App* summing = add("summary", summary, "Show a model's layers, shapes, parameters, flash and RAM");
  summing->add_option("model", o.checkpoint, "A JSON model, a checkpoint, a run's folder, or an .onnx file")
      ->required();
  add_shape(*summing, o.shape);

  CLI::App* exporting = add("export", export_run, "Write a trained model as ONNX, or as C for firmware and the web");
  exporting->add_option("checkpoint", o.checkpoint, "A checkpoint, or a run's folder")->required();
  exporting->add_option("file", o.inputs, "The .onnx or .c file to write")->required()->expected(1)->default_str("");
  add_shape(*exporting, o.shape);
  exporting->add_flag("--any-size", o.any_size, "Leave the height and the width free, if the model allows");
  CLI::Option* samples =
      exporting->add_option("--data", o.data, "For --int8: labelled data, to calibrate on and to score");
  samples->needs(exporting->add_flag("--int8")
                     ->description("Compute in 8-bit integers, for a quarter of the size")
                     ->needs(samples));
  samples->check([](const std::string& path) { return std::string(path.empty() ? "it is empty" : ""); });
  add_data_flags(*exporting, o.reading, false);
}

// The library writes an option as in `batch_size`, which here is --batch-size.
std::string with_flags(std::string message, const CLI::App& app) {
  if (const std::string option = "set `gives_probabilities`"; message.ends_with(option))
    message.replace(message.size() - option.size(), option.size(), "add --outputs logits or --outputs probabilities");
  for (const CLI::Option* option : app.get_subcommand("train")->get_options()) {
    for (const std::string& flag : option->get_lnames()) {
      std::string name = '`' + flag + '`';
      std::replace(name.begin(), name.end(), '-', '_');
      for (std::size_t at = 0; (at = message.find(name, at)) != std::string::npos;)
        message.replace(at, name.size(), "--" + flag);
    }
  }
  return message;
}

int report_stop(const nn::Stopped& stop) {
#ifdef SIGPIPE  // A closed pipe may be why it stopped.
  std::signal(SIGPIPE, SIG_IGN);
#endif
  const std::string line =
      stop.saved ? text("stopped and saved; go on with: tarn train --resume --out ", stop.folder) : stop.what();
  (std::cout.flush() ? std::cout : std::cerr) << printable(line) << std::endl;
  return 128 + stop.signal;
}

}  // namespace

TrainFlags parse_train_flags(const std::vector<std::string>& arguments) {
  CLI::App app;
  app.allow_windows_style_options(false);
  app.option_defaults()->take_last();
  TrainFlags flags;
  flags.arguments = arguments;
  add_train(app, flags)->add_option("--threads");
  app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  return flags;
}

}  // namespace tarn::command

int tarn::run_command(int argc, const char* const* argv) {
#ifdef SIGXFSZ  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  CLI::App app("Trains small CNNs on the CPU, and predicts with them.", "tarn");
  app.allow_windows_style_options(false);  // A word that starts with a slash is a path.
  app.set_version_flag("--version", "tarn " TARN_VERSION);
  app.footer(command::usage);
  app.option_defaults()->always_capture_default()->take_last();
  command::TrainFlags train_flags;
  command::UseFlags use_flags;
  command::add_train(app, train_flags)->callback([&] { command::train(train_flags); });
  command::add_uses(app, use_flags);
  for (CLI::App* each : app.get_subcommands({}))
    each->add_option_function<int>("--threads", set_num_threads, "Threads to use (default: all cores)");
  app.require_subcommand(0, 1);
  try {
    const std::vector<std::string> arguments = utf8_arguments(argc, argv);
    if (!arguments.empty()) train_flags.arguments.assign(arguments.begin() + 1, arguments.end());
    std::vector<const char*> words;
    words.reserve(arguments.size());
    for (const std::string& argument : arguments) words.push_back(argument.c_str());
    app.parse(static_cast<int>(words.size()), words.data());
    check(!app.get_subcommands().empty(),
          "needs a command: train, eval, predict, compare, inspect, explore, summary or export; see tarn --help");
    check(static_cast<bool>(std::cout.flush()), "cannot write the output");
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const nn::Stopped& stop) {
    return command::report_stop(stop);
  } catch (const data::DamagedFiles& damaged) {
    for (const std::string& cause : damaged.causes) std::cerr << "tarn: " << printable(cause) << '\n';
    const std::string message = damaged.what();
    std::cerr << "tarn: " << command::with_flags(message.substr(0, message.find('\n')), app) << '\n';
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "tarn: " << printable(command::with_flags(error.what(), app)) << '\n';
    return 1;
  }
}
