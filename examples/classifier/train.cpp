#include <tarn/core/file.hpp>

#include <fstream>
#include <iostream>

#include "default_model.hpp"
#include "progress.hpp"
#include "record.hpp"
#include "report.hpp"
#include "run_folder.hpp"
#include "stopping.hpp"
#include "survey.hpp"

namespace classifier {
namespace {

class Run {
 public:
  explicit Run(const TrainOptions& options) : folder_(options) { options.resume ? resume(options) : begin(options); }

  // Returns false if it was asked to stop.
  bool fit() {
    const Recipe& r = record_.recipe;
    data::Loader loader = make_loader();
    optim::OneCycleLR schedule(*optimizer_, r.lr, r.epochs * loader.size(),
                               {.pct_start = 0.2, .cycle_momentum = r.optimizer != "rmsprop"});
    schedule.seek(std::max<Index>(step_ - 1, 0));  // The rate goes into the metrics of an epoch that has no step left.
    Progress progress(r.epochs, loader.size(), step_);
    for (Index epoch = std::ssize(record_.history); epoch < r.epochs; ++epoch) {
      loader.set_epoch(epoch);
      model_->train();
      for (; step_ < (epoch + 1) * loader.size(); ++step_) {
        if (stop_signal() != 0) {
          save_last();
          if (step_ > 0) folder_.commit();
          return false;
        }
        schedule.seek(step_);
        const data::Example batch = loader.batch(step_ % loader.size());
        progress.advance(batch.target.numel(), learn(batch));
      }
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
              << printable(r.optimizer) << " at a peak rate of " << r.lr << " for " << r.epochs << " epochs, "
              << tarn::simd_level() << " kernels, " << tarn::num_threads() << " threads" << std::endl;
  }

  // The test data is scored here and nowhere else.
  void conclude() const {
    const fs::path file = folder_.file("best.safetensors");
    const auto best = build_classifier(nn::Checkpoint::load(file), file);
    const bool validated = source_.validation.examples != nullptr;
    const double sample = std::min(10'000 / static_cast<double>(source_.train.examples->size()), 1.0);
    const data::Part part = validated ? source_.validation : split(source_.train, sample, 0).second;
    const Scores scores = score(*best, part);
    tarn::core::write_file(folder_.file("report.html"), report_html(record_.history, checkpoint_.classes, scores, part,
                                                                    validated ? "validation" : "training"));
    std::cout << "saved best.safetensors, last.safetensors, metrics.jsonl and report.html in "
              << printable(folder_.path().string()) << '\n'
              << (validated ? "validation" : "training") << " accuracy " << percent(scores.accuracy()) << '\n';
    if (source_.test.examples) std::cout << "test accuracy " << percent(score(*best, source_.test).accuracy()) << '\n';
  }

  const RunFolder& folder() const { return folder_; }

 private:
  using Clock = std::chrono::steady_clock;

  data::Loader make_loader() const {
    const Recipe& r = record_.recipe;
    // Batch norm cannot train on a batch of one.
    const bool lone_last =
        r.batch_size > 1 && source_.train.examples->size() > 1 && source_.train.examples->size() % r.batch_size == 1;
    return data::Loader(source_.train.examples,
                        {r.batch_size, true, lone_last, r.seed, checkpoint_.normalization, r.crop, r.flip});
  }

  Scores score(nn::Layer& model, const data::Part& part) const {
    return Predictor{model, checkpoint_, record_.recipe.data + ": "}.score(part);
  }

  void begin(const TrainOptions& options) {
    Recipe& r = record_.recipe = options.recipe;
    source_ = open_data(r, DataFlags{r.label, r.channels}.options(options.shape));
    const Survey survey(source_, r.data);
    survey.check_labels(source_, r.data);
    record_.fingerprint = survey.fingerprint;
    record_.examples = source_.train.examples->size();
    make_paths_absolute(r);
    fill_in_defaults(r, record_.examples);
    const Shape& shape = survey.shape;
    checkpoint_ = {options.model.empty() ? default_model(shape, std::ssize(source_.classes))
                                         : tarn::core::read_file(options.model),
                   {},
                   source_.classes,
                   shape,
                   data::Normalization::of(*source_.train.examples, source_.format == "images" ? 1000 : 10'000),
                   source_.columns,
                   {},
                   r.batch_size};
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
    folder_.create();
    save_last();
  }

  void start_from(const std::string& path) {
    tarn::TensorMap weights = tarn::load_safetensors(path);
    std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with('.'); });  // An optimiser's state.
    const nn::LoadReport report = model_->load_state_dict(weights, {.strict = false});
    check(report.unexpected.size() + report.misshapen.size() < weights.size(), path,
          ": none of the weights fit the model; ", report);
    std::cout << printable(text("starting from ", path, ": ", report)) << '\n';
  }

  void resume(const TrainOptions& options) {
    const fs::path path = folder_.file("last.safetensors");
    checkpoint_ = nn::Checkpoint::load(path);
    check(checkpoint_.training.has_value(), path.string(), ": the checkpoint has no training state");
    check(options.model.empty() || tarn::core::read_file(options.model) == checkpoint_.model, options.model,
          ": this is not the model of the run in ", folder_.path().string());
    model_ = build_classifier(checkpoint_, path);
    record_ = Record::from_notes(checkpoint_.training->notes, path);
    Recipe& r = record_.recipe = resumed_recipe(record_.recipe, options);
    reopen_data();
    make_paths_absolute(r);
    checkpoint_.batch_size = r.batch_size;
    table_ = nn::summary(*model_, checkpoint_.input_shape.with(0, r.batch_size));
    try {
      restore(*checkpoint_.training);
    } catch (const tarn::Error& error) {
      tarn::fail(path.string(), ": ", error.what());
    }
    std::string lines;
    for (const json& epoch : record_.history) lines += epoch.dump() + '\n';
    tarn::core::write_file(folder_.file("metrics.jsonl"), lines);
    std::cout << "resuming " << printable(folder_.path().string()) << " at step " << step_ << '\n';
  }

  void reopen_data() {
    const Recipe& r = record_.recipe;
    data::OpenOptions reading = DataFlags{r.label, r.channels}.options(checkpoint_.input_shape);
    reading.classes = checkpoint_.classes;
    source_ = open_data(r, reading);
    const char* advice = "; put it back, or start a new run from this one's weights with --weights";
    check(source_.train.examples->size() == record_.examples, r.data, ": the data has changed: there are ",
          source_.train.examples->size(), " training examples now, but the run had ", record_.examples, advice);
    const std::uint64_t fingerprint = Survey(source_, r.data).fingerprint;
    check(record_.fingerprint.value_or(fingerprint) == fingerprint, r.data,
          ": the data has changed since the run began, in its values, labels or order", advice);
    record_.fingerprint = fingerprint;
  }

  void restore(const nn::TrainingState& state) {
    optimizer_ = make_optimizer(record_.recipe, model_->parameters());
    optimizer_->load_state_dict(state.optimizer);
    step_ = state.step;
    tarn::set_random_state(state.random);
    // An epoch whose steps are all done may still await its validation.
    const Index per_epoch = make_loader().size();
    const Index into_epoch = step_ - std::ssize(record_.history) * per_epoch;
    check(step_ >= 0 && into_epoch >= 0 && into_epoch <= per_epoch && (into_epoch > 0) == (record_.seen > 0) &&
              step_ <= record_.recipe.epochs * per_epoch,
          "the checkpoint's history has ", record_.history.size(), " epochs of ", per_epoch,
          " steps, but it is at step ", step_);
    for (const json& epoch : record_.history)
      best_accuracy_ = std::max(best_accuracy_, epoch.value("validation_accuracy", 0.0));
  }

  void check_finite(const Tensor& values) const {
    if (std::isfinite(values.to(tarn::float64).sum().item<double>())) return;
    tarn::fail("the loss or the weights became NaN or infinite at step ", step_ + 1,
               "; start again with an --lr lower than ", record_.recipe.lr, ", or add batch norm to the model. ",
               folder_.is_replacing() ? "The old run is still in " + folder_.path().string()
                                      : "The last good checkpoint is " + folder_.file("last.safetensors").string());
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
    // last.safetensors holds the whole history, so to save it after each of very many short epochs would take quadratic
    // time.
    const Index epoch = std::ssize(record_.history) + 1;
    const bool saves = epoch % (epoch / 100 + 1) == 0 || epoch == record_.recipe.epochs ||
                       Clock::now() - last_saved_ > std::chrono::seconds(1);
    std::optional<Scores> scores;
    if (source_.validation.examples) {
      if (saves) save_last();  // Whatever becomes of the validation, the steps are not lost.
      scores = score(*model_, source_.validation);
    }
    const auto seen = static_cast<double>(std::exchange(record_.seen, 0));
    json metrics{{"epoch", epoch},
                 {"step", step_},
                 {"lr", optimizer_->lr()},
                 {"train_loss", std::exchange(record_.loss_sum, 0) / seen},
                 {"train_accuracy", static_cast<double>(std::exchange(record_.right, 0)) / seen}};
    if (scores) metrics.update({{"validation_loss", scores->loss}, {"validation_accuracy", scores->accuracy()}});
    record_.history.push_back(metrics);

    // The best goes first: after a crash between the two, resuming repeats the epoch and writes it again.
    if (!scores || scores->accuracy() >= best_accuracy_) snapshot().save(folder_.file("best.safetensors"));
    if (scores) best_accuracy_ = std::max(best_accuracy_, scores->accuracy());
    if (saves) save_last();
    std::ofstream lines(folder_.file("metrics.jsonl"), std::ios::app);
    check(static_cast<bool>(lines << metrics.dump() << std::endl), folder_.file("metrics.jsonl").string(),
          ": cannot write");
    folder_.commit();
    std::cout << "epoch " << epoch << " done: loss " << fixed(metrics["train_loss"], 4)
              << (scores ? ", validation accuracy " + percent(scores->accuracy()) : "") << std::endl;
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
    now.training = {optimizer_->state_dict(), step_, tarn::random_state(), record_.notes()};
    now.save(folder_.file("last.safetensors"));
    last_saved_ = Clock::now();
  }

  RunFolder folder_;
  Record record_;
  data::Source source_;
  nn::Checkpoint checkpoint_;  // All but the weights and the training state are current.
  std::unique_ptr<nn::Layer> model_;
  std::string table_;  // Of the model's layers.
  std::unique_ptr<optim::Optimizer> optimizer_;
  Index step_ = 0;
  double best_accuracy_ = 0;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace

int train(const TrainOptions& options) {
  survive_lost_output();
  Run run(options);
  catch_interrupts(true);
  run.describe();
  std::optional<tarn::Profile> profile;
  if (options.profile) profile.emplace();
  if (!run.fit()) {
    const std::string folder = printable(text(run.folder().path()));
    (std::cout.flush() ? std::cout : std::cerr)
        << (run.folder().is_replacing() ? "stopped before the first step; the old run is still in "
                                        : "stopped and saved; go on with: tarn train --resume --out ")
        << folder << std::endl;
    return 128 + stop_signal();
  }
  if (profile) std::cout << *profile;
  catch_interrupts(false);
  run.conclude();
  return 0;
}

}  // namespace classifier
