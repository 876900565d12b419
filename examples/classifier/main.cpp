// The tarn command: its flags, and how it reports errors.
#include <tarn/core/parallel.hpp>

#include <CLI/CLI.hpp>
#include <iostream>

#include "train.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Trains small CNNs on the CPU.", "tarn");
  app.set_version_flag("--version", "tarn " TARN_VERSION);
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default()->take_last();

  classifier::TrainOptions options;
  CLI::App* train = app.add_subcommand("train", "Train a classifier");
  train->add_option("--data", options.data, "Folder of MNIST-style IDX files")->required();
  train->add_option("--model", options.model, "JSON model")->required();
  train->add_option("--out", options.out, "Folder for the weights");
  train->add_option("--epochs", options.epochs, "Passes over the data")->check(CLI::Range(1, 1'000'000));
  train->add_option("--batch-size", options.batch_size, "Examples in a step")->check(CLI::Range(1, 1'000'000));
  train->add_option("--lr", options.lr, "Peak learning rate");
  train->add_option("--weight-decay", options.weight_decay, "Weight decay");
  train->add_option("--label-smoothing", options.label_smoothing,
                    "Share of each label that is spread over all classes");
  train->add_option("--seed", options.seed, "Seed of the weights and the shuffling");
  train->add_option_function<int>("--threads", tarn::set_num_threads, "Threads to use (default: all cores)");
  train->add_flag("--profile", options.profile, "Print the time that each op took");
  train->callback([&] { classifier::train(options); });
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "tarn: " << error.what() << '\n';
  return 1;
}
