// The tarn command: its flags, and how it reports errors.
#include <CLI/CLI.hpp>
#include <iostream>

#include "evaluate.hpp"
#include "train.hpp"

namespace classifier {
namespace {

constexpr const char* usage = R"(Examples:
  tarn train --data photos --out run          photos has a folder of images for each class
  tarn train --data table.csv --label species
  tarn train --resume --out run
  tarn eval run --data more-photos
  tarn predict run cat.jpg new-photos --top 2 --json
  tarn summary model.json --shape 1,28,28)";

const CLI::Range positive(1, 1'000'000'000);

void add_data_flags(CLI::App& command, std::string& label, std::string& channels) {
  command.add_option("--label", label, "CSV: the labels' column, by name or as first, last or none. NPY: their file");
  command.add_option("--channels", channels, "Where an array's channel axis is")
      ->check(CLI::IsMember({"auto", "first", "last", "none"}));
}

void add_shape(CLI::App& command, std::vector<Index>& shape) {
  command.add_option("--shape", shape, "One example's shape, such as 3,64,64")
      ->delimiter(',')
      ->check(positive)
      ->default_str("")
      ->take_all()
      ->allow_extra_args(false);
}

void add_recipe(CLI::App& train, Recipe& r) {
  train.add_option("--data", r.data, "An image folder, a folder of IDX, CIFAR or NPY files, or a CSV, NPZ or NPY file");
  add_data_flags(train, r.label, r.channels);
  train.add_option("--epochs", r.epochs, "Passes over the data")->check(positive)->default_str("3 to 30");
  train.add_option("--batch-size", r.batch_size, "Examples in a step")->check(positive);
  train.add_option("--optimizer", r.optimizer, "Each runs under a one-cycle schedule")
      ->check(CLI::IsMember({"adamw", "adam", "sgd", "rmsprop", "adadelta"}));
  train.add_option("--lr", r.lr, "Peak learning rate")->check(CLI::PositiveNumber)->default_str("0.01 for adamw");
  train.add_option("--weight-decay", r.weight_decay, "Weight decay")
      ->check(CLI::NonNegativeNumber)
      ->default_str("0.05 for adamw");
  train.add_option("--label-smoothing", r.label_smoothing, "Share of each label that is spread over all classes")
      ->check(CLI::Range(0.0, 1.0));
  train.add_option("--validation", r.validation, "Share to hold out, if the data has no validation part")
      ->check(CLI::Range(0.0, 1.0));
  train.add_option("--crop", r.crop, "Augment by shifting examples at random, by up to so many pixels")
      ->check(CLI::Range(0, 100'000));
  train.add_flag("--flip", r.flip, "Augment by mirroring half of the examples");
  train.add_option("--seed", r.seed, "Seed of the weights, the split and the shuffling");
}

void add_train(CLI::App& app, TrainOptions& o, int& status) {
  CLI::App* command = app.add_subcommand("train", "Train a classifier");
  add_recipe(*command, o.recipe);
  const std::vector<CLI::Option*> recipe = command->get_options();
  add_shape(*command, o.shape);
  command->add_option("--model", o.model, "A JSON model (default: one that suits the data)");
  CLI::Option* weights =
      command->add_option("--weights", o.weights, "Start from those weights of a safetensors file that fit");
  command->add_option("--out", o.out, "The run's folder (default: a new runs/run-N)");
  CLI::Option* overwrite = command->add_flag("--overwrite", o.overwrite, "Replace a run that is in --out");
  command->add_flag("--resume", o.resume, "Go on with the run in --out, or the latest in runs/")
      ->excludes(overwrite, weights);
  command->add_flag("--profile", o.profile, "Print the time that each op took");
  command->callback([&o, &status, recipe] {
    check(o.resume || !o.recipe.data.empty(), "train needs --data, or --resume");
    for (const CLI::Option* option : recipe) {
      std::string name = option->get_single_name();
      std::replace(name.begin(), name.end(), '-', '_');
      if (option->count() > 0) o.given.push_back(name);
    }
    status = train(o);
  });
}

void add_uses(CLI::App& app, UseOptions& o) {
  CLI::App* evaluating = app.add_subcommand("eval", "Measure a model's accuracy")->callback([&o] { eval(o); });
  CLI::App* predicting =
      app.add_subcommand("predict", "Classify images, folders of them, CSV rows or NumPy arrays")->callback([&o] {
        predict(o);
      });
  for (CLI::App* command : {evaluating, predicting}) {
    command->add_option("checkpoint", o.checkpoint, "A checkpoint, or a run's folder")->required();
    add_data_flags(*command, o.data.label, o.data.channels);
    command->add_option("--passes", o.passes, "Average so many passes, for fractional pooling")->check(positive);
    command->add_option("--batch-size", o.batch_size, "Examples at a time")
        ->check(positive)
        ->default_str("as in training, up to 64");
  }
  evaluating->add_option("data,--data", o.inputs, "Labelled data; its test part is used, if it has one")
      ->required()
      ->expected(1)
      ->default_str("");
  predicting->add_option("inputs,--data", o.inputs, "Files or folders")->required()->take_all()->default_str("");
  predicting->add_option("--top", o.top, "How many classes to show")->check(positive);
  predicting->add_flag("--json{json},--csv{csv}", o.format, "Print JSON or CSV, not a table");

  CLI::App* summing =
      app.add_subcommand("summary", "Show a model's layers, shapes and parameter counts")->callback([&o] {
        summary(o);
      });
  summing->add_option("model", o.checkpoint, "A JSON model, a checkpoint, or a run's folder")->required();
  add_shape(*summing, o.shape);
}

}  // namespace
}  // namespace classifier

int main(int argc, char** argv) try {
  CLI::App app("Trains small CNNs on the CPU, and predicts with them.", "tarn");
  app.set_version_flag("--version", "tarn " TARN_VERSION);
  app.footer(classifier::usage);
  app.option_defaults()->always_capture_default()->take_last();
  int status = 0;
  classifier::TrainOptions train_options;
  classifier::UseOptions use_options;
  classifier::add_train(app, train_options, status);
  classifier::add_uses(app, use_options);
  for (CLI::App* command : app.get_subcommands({}))
    command->add_option_function<int>("--threads", tarn::set_num_threads, "Threads to use (default: all cores)");
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  tarn::check(!app.get_subcommands().empty(), "needs a command: train, eval, predict or summary; see tarn --help");
  tarn::check(status != 0 || std::cout.flush(), "cannot write the output");
  return status;
} catch (const std::exception& error) {
  std::cerr << "tarn: " << classifier::printable(error.what()) << '\n';
  return 1;
}
