#include <tarn/core/file.hpp>

#include <csignal>
#include <iostream>

#include "default_model.hpp"
#include "progress.hpp"
#include "report.hpp"
#include "run_folder.hpp"

namespace classifier {
namespace {

std::atomic<int> stop_signal = 0;

// The first signal lets the step finish. A second one ends the program at once.
void ask_to_stop(int signal) {
  stop_signal = signal;
  std::signal(signal, SIG_DFL);
}

// Typed labels have slips, and each slip would become a class.
void warn_of_lone_labels(const data::Source& source, const std::string& file) {
  std::vector<Index> counts(source.classes.size());
  for (const auto& examples : {source.train.examples, source.validation.examples}) {
    for (Index i = 0; examples && i < examples->size(); ++i) ++counts.at(examples->get(i).target.item<std::size_t>());
  }
  const auto first = std::find(counts.begin(), counts.end(), 1);
  if (first == counts.end()) return;
  std::cerr << "tarn: warning: " << file << ": the label '" << source.classes.data()[first - counts.begin()]
            << "' is in only one row; if it is misspelt, mend it and start again (labels like that: "
            << std::count(first, counts.end(), 1) << ")\n";
}

class Run {
 public:
  explicit Run(const TrainOptions& options) : folder_(choose_folder(options)) {
    options.resume ? resume(options) : begin(options);
  }

  // Returns false if it was asked to stop.
  bool fit() {
    const Recipe& r = record_.recipe;
    // Batch norm cannot train on a batch of one.
    const bool lone_last =
        r.batch_size > 1 && source_.train.examples->size() > 1 && source_.train.examples->size() % r.batch_size == 1;
    data::Loader loader(source_.train.examples,
                        {r.batch_size, true, lone_last, r.seed, checkpoint_.normalization, r.crop, r.flip});
    optim::OneCycleLR schedule(*optimizer_, r.lr, r.epochs * loader.size(),
                               {.pct_start = 0.2, .cycle_momentum = r.optimizer != "rmsprop"});
    Progress progress(r.epochs, loader.size(), step_);
    while (step_ < r.epochs * loader.size()) {
      loader.set_epoch(step_ / loader.size());
      model_->train();
      do {
        if (stop_signal != 0) {
          save_last();
          return false;
        }
        schedule.seek(step_);
        const data::Example batch = loader.batch(step_ % loader.size());
        progress.advance(batch.target.numel(), learn(batch));
      } while (++step_ % loader.size() != 0);
      progress.clear();
      finish_epoch();
    }
    return true;
  }

  void describe() const {
    const Recipe& r = record_.recipe;
    std::cout << table_ << '\n'
              << source_.format << " data: " << source_.train.examples->size() << " training and "
              << std::ssize(source_.validation.names) << " validation examples in " << checkpoint_.classes.size()
              << " classes\n"
              << r.optimizer << " at a peak rate of " << r.lr << " for " << r.epochs << " epochs, "
              << tarn::simd_level() << " kernels, " << tarn::num_threads() << " threads" << std::endl;
  }

  // The test data is looked at here and nowhere else.
  void conclude() const {
    const auto best = nn::Checkpoint::load(folder_ / "best.safetensors").build();
    const bool validated = source_.validation.examples != nullptr;
    const double sample = std::min(10'000 / static_cast<double>(source_.train.examples->size()), 1.0);
    const data::Part part = validated ? source_.validation : split(source_.train, sample, 0).second;
    const Scores scores = score(*best, part.examples, checkpoint_.normalization);
    tarn::core::write_file(folder_ / "report.html", report_html(record_.history, checkpoint_.classes, scores, part,
                                                                validated ? "validation" : "training"));
    std::cout << "saved best.safetensors, last.safetensors, metrics.jsonl and report.html in " << folder_.string()
              << '\n'
              << (validated ? "validation" : "training") << " accuracy " << percent(scores.accuracy()) << '\n';
    if (source_.test.examples)
      std::cout << "test accuracy "
                << percent(score(*best, source_.test.examples, checkpoint_.normalization).accuracy()) << '\n';
  }

  const fs::path& folder() const { return folder_; }

 private:
  void begin(const TrainOptions& options) {
    Recipe& r = record_.recipe = options.recipe;
    source_ = open_data(r, DataFlags{r.label, r.channels}.options(options.shape));
    if (source_.format == "CSV") warn_of_lone_labels(source_, r.data);
    r.data = fs::absolute(r.data).string();
    fill_in_defaults(r, source_.train.examples->size());
    const Shape shape = source_.train.examples->get(0).input.shape();
    checkpoint_ = {options.model.empty() ? default_model(shape, std::ssize(source_.classes))
                                         : tarn::core::read_file(options.model),
                   {},
                   source_.classes,
                   shape,
                   data::Normalization::of(*source_.train.examples, source_.format == "images" ? 1000 : 10'000),
                   source_.columns};
    tarn::manual_seed(r.seed);
    model_ = nn::from_json(checkpoint_.model, options.model);
    table_ = nn::summary(*model_, shape.with(0, r.batch_size));  // Its error says which layer does not fit.
    const Shape output = model_->output_shape(shape.with(0, 2));
    check(output.size() == 2 && output[1] >= std::ssize(source_.classes), options.model, ": the model gives ",
          output.without(0), " for an example, but there are ", source_.classes.size(), " classes");
    while (std::ssize(checkpoint_.classes) < output[1])
      checkpoint_.classes.push_back(text("unused ", checkpoint_.classes.size()));
    if (!options.weights.empty()) start_from(options.weights);
    optimizer_ = make_optimizer(r, model_->parameters());
    prepare_folder(folder_);
    save_last();
  }

  void start_from(const std::string& path) {
    tarn::TensorMap weights = tarn::load_safetensors(path);
    std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with('.'); });  // An optimiser's state.
    const nn::LoadReport report = model_->load_state_dict(weights, {.strict = false});
    check(report.unexpected.size() + report.misshapen.size() < weights.size(), path,
          ": none of the weights fit the model; ", report);
    std::cout << "starting from " << path << ": " << report << '\n';
  }

  void resume(const TrainOptions& options) {
    const fs::path path = folder_ / "last.safetensors";
    checkpoint_ = nn::Checkpoint::load(path);
    check(checkpoint_.training.has_value(), path.string(), ": the checkpoint has no training state");
    check(options.model.empty() || tarn::core::read_file(options.model) == checkpoint_.model, options.model,
          ": this is not the model of the run in ", folder_.string());
    record_ = Record::from_notes(checkpoint_.training->notes, path);
    const Recipe r = resumed_recipe(record_.recipe, options);
    data::OpenOptions reading = DataFlags{r.label, r.channels}.options(checkpoint_.input_shape);
    reading.classes = checkpoint_.classes;
    source_ = open_data(r, reading);
    check(source_.train.examples->size() == record_.examples, r.data, ": there are ", source_.train.examples->size(),
          " training examples now, but the run had ", record_.examples);
    record_.recipe.data = fs::absolute(r.data).string();
    model_ = checkpoint_.build();
    table_ = nn::summary(*model_, checkpoint_.input_shape.with(0, r.batch_size));
    optimizer_ = make_optimizer(r, model_->parameters());
    optimizer_->load_state_dict(checkpoint_.training->optimizer);
    step_ = checkpoint_.training->step;
    tarn::set_random_state(checkpoint_.training->random);
    save_metrics();
    std::cout << "resuming " << folder_.string() << " at step " << step_ << '\n';
  }

  void check_finite(const Tensor& values) const {
    if (std::isfinite(values.to(tarn::float64).sum().item<double>())) return;
    tarn::fail("the loss or the weights became NaN or infinite at step ", step_ + 1,
               "; start again with an --lr lower than ", record_.recipe.lr,
               ", or add batch norm to the model. The last good checkpoint is ",
               (folder_ / "last.safetensors").string());
  }

  double learn(const data::Example& batch) {
    optimizer_->zero_grad();
    const Tensor logits = model_->forward(batch.input);
    const Tensor loss = tarn::cross_entropy(logits, batch.target, {.label_smoothing = record_.recipe.label_smoothing});
    check_finite(loss.detach());
    loss.backward();
    optimizer_->step();
    record_.loss_sum += loss.item<double>() * static_cast<double>(logits.size(0));
    record_.right += (logits.argmax(1) == batch.target).sum().item<Index>();
    record_.seen += logits.size(0);
    return loss.item<double>();
  }

  void finish_epoch() {
    const auto seen = static_cast<double>(std::exchange(record_.seen, 0));
    json metrics{{"epoch", record_.history.size() + 1},
                 {"step", step_},
                 {"lr", optimizer_->lr()},
                 {"train_loss", std::exchange(record_.loss_sum, 0) / seen},
                 {"train_accuracy", static_cast<double>(std::exchange(record_.right, 0)) / seen}};
    std::string line = text("epoch ", metrics["epoch"], " done: loss ", fixed(metrics["train_loss"], 4));
    bool is_best = true;
    if (source_.validation.examples) {
      const Scores scores = score(*model_, source_.validation.examples, checkpoint_.normalization);
      check_finite(scores.probabilities);
      metrics.update({{"validation_loss", scores.loss()}, {"validation_accuracy", scores.accuracy()}});
      for (const json& earlier : record_.history)
        is_best = is_best && scores.accuracy() >= earlier["validation_accuracy"].get<double>();
      line += ", validation accuracy " + percent(scores.accuracy());
    }
    record_.history.push_back(metrics);
    // The best goes first: after a crash between the two, resuming repeats the epoch and writes it again.
    if (is_best) snapshot().save(folder_ / "best.safetensors");
    save_last();
    save_metrics();
    std::cout << line << std::endl;
  }

  nn::Checkpoint snapshot() const {
    nn::Checkpoint now = checkpoint_;
    now.weights = model_->state_dict();
    now.training.reset();
    for (const auto& entry : now.weights) check_finite(entry.second);
    return now;
  }

  void save_last() {
    nn::Checkpoint now = snapshot();
    record_.examples = source_.train.examples->size();
    now.training = {optimizer_->state_dict(), step_, tarn::random_state(), record_.notes()};
    now.save(folder_ / "last.safetensors");
  }

  void save_metrics() const {
    std::string lines;
    for (const json& epoch : record_.history) lines += epoch.dump() + '\n';
    tarn::core::write_file(folder_ / "metrics.jsonl", lines);
  }

  fs::path folder_;
  Record record_;
  data::Source source_;
  nn::Checkpoint checkpoint_;  // All but the weights and the training state are current.
  std::unique_ptr<nn::Layer> model_;
  std::string table_;  // Of the model's layers.
  std::unique_ptr<optim::Optimizer> optimizer_;
  Index step_ = 0;
};

}  // namespace

int train(const TrainOptions& options) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error like a full disk.
  Run run(options);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, ask_to_stop);
  run.describe();
  std::optional<tarn::Profile> profile;
  if (options.profile) profile.emplace();
  if (!run.fit()) {
    std::cout << "stopped and saved; go on with: tarn train --resume --out " << run.folder() << '\n';
    return 128 + stop_signal;
  }
  if (profile) std::cout << *profile;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  run.conclude();
  return 0;
}

}  // namespace classifier
