// The loop of steps and epochs, and what is saved between them.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/simd.hpp>

#include <fstream>
#include <iostream>

#include "measures.hpp"
#include "progress.hpp"
#include "report.hpp"
#include "run_folder.hpp"
#include "stopping.hpp"

namespace tarn::training {
namespace {

// Each module's mode for training, which is eval for one that the user has frozen.
class TrainingModes {
 public:
  explicit TrainingModes(nn::Layer& model) {
    bool any_frozen = false;
    for (const auto& [key, module] : model.named_modules()) {
      const bool trains = module->is_training() || !model.is_training();
      any_frozen = any_frozen || !trains;
      if (modes_.empty() || any_frozen) modes_.emplace_back(module, trains);
    }
  }

  void apply() const {
    for (const auto& [module, trains] : modes_) module->train(trains);
  }

 private:
  std::vector<std::pair<nn::Module*, bool>> modes_;
};

std::optional<nn::Checkpoint> saved_state(const RunFolder* folder, bool resume) {
  if (!resume || folder->path().empty() || !fs::exists(folder->file("last.safetensors"))) return std::nullopt;
  return nn::Checkpoint::load(folder->file("last.safetensors"));
}

class Run {
 public:
  Run(nn::Layer& model, const TrainingModes& modes, const data::Source& source, const nn::FitOptions& options)
      : model_(model),
        modes_(modes),
        folder_(options.out.empty() ? nullptr : std::make_unique<RunFolder>(options)),
        saved_(saved_state(folder_.get(), options.resume)),
        setup_(model, source, options, saved_, saved_ ? folder_->file("last.safetensors") : fs::path()),
        optimizer_(options.optimizer != nullptr ? borrowed(options.optimizer)
                                                : make_optimizer(options_, learner_.parameters())),
        loader_(setup_.make_loader()),
        stream_({RandomState{*options_.seed}.next()}),
        schedule_(make_schedule()),
        predictor_(learner_, setup_.trained.about) {
    use_predictor_for(learner_, setup_.trained.about);
    if (folder_) stop_requests_.emplace();
    if (saved_) {
      resume();
    } else if (folder_) {
      folder_->create();
      save();
    }
  }

  nn::FitResult complete() {
    if (!options_.quiet) describe();
    std::optional<Profile> profile;
    if (options_.profile) profile.emplace();
    train();
    if (profile) std::cout << *profile;
    profile.reset();
    stop_requests_.reset();
    return conclude();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void use_predictor_for(nn::Layer& layer, const nn::Checkpoint& about) {
    predictor_ = nn::Predictor(layer, about);
    predictor_.loss = options_.loss;
    predictor_.metric = options_.metric;
    // A callback may change what a trace cannot see, and to trace anew takes as long as some dozens of steps save.
    const bool compiling_pays = !options_.on_step && (!options_.on_epoch || loader_.size() >= 50);
    if (options_.compile.value_or(compiling_pays)) predictor_.compiled.emplace(layer, nn::CompileOptions{.checks = 2});
  }

  std::optional<optim::Schedule> make_schedule() const {
    const Index steps = *options_.epochs * loader_.size();
    if (options_.schedule) {
      optimizer_->forget_schedules();
      return options_.schedule(*optimizer_, steps);
    }
    if (options_.optimizer != nullptr) return std::nullopt;
    return optim::OneCycleLR(*optimizer_, *options_.lr, steps,
                             {.pct_start = 0.2, .cycle_momentum = options_.method != "rmsprop"});
  }

  void describe() const {
    std::cout << printable(setup_.layers, "\n") << '\n';
    for (const auto& [subject, sentence] : setup_.describe())
      std::cout << text(std::left, std::setw(14), subject, printable(sentence), '\n');
    std::cout << text(std::left, std::setw(14), "machine", simd_level(), " kernels, ", num_threads(), " threads")
              << std::endl;
  }

  void resume() {
    try {
      model_.load_state_dict(saved_->weights);
      optimizer_->load_state_dict(saved_->training->optimizer);
      step_ = saved_->training->step;
      // An epoch whose steps are all done may still await its validation.
      const Index into_epoch = step_ - std::ssize(record_.history) * loader_.size();
      check(step_ >= 0 && into_epoch >= 0 && into_epoch <= loader_.size() && (into_epoch > 0) == (record_.seen > 0) &&
                step_ <= *options_.epochs * loader_.size(),
            "the checkpoint's history has ", record_.history.size(), " epochs of ", loader_.size(),
            " steps, but it is at step ", step_);
    } catch (const Error& error) {
      fail(folder_->file("last.safetensors").string(), ": ", error.what());
    }
    set_random_state(saved_->training->random);
    if (schedule_ && step_ > 0) schedule_->seek(step_ - 1);
    std::string lines;
    for (const json& epoch : record_.history) {
      lines += epoch.dump() + '\n';
      best_merit_ = std::max(best_merit_, merit_of(epoch));
    }
    core::write_file(folder_->file("metrics.jsonl"), lines);
    const fs::path best = folder_->file("best.safetensors");
    if (!record_.history.empty()) best_ = fs::exists(best) ? nn::Checkpoint::load(best).weights : saved_->weights;
    best_is_saved_ = record_.history.empty() || fs::exists(best);
    saved_.reset();
    if (!options_.quiet)
      std::cout << "resuming " << printable(folder_->path().string()) << " at step " << step_ << '\n';
  }

  void train() {
    std::optional<Progress> progress;
    if (!options_.quiet)
      progress.emplace(*options_.epochs, loader_.size(), step_,
                       setup_.about.input_shape.size() == 3 ? "images" : "examples");
    for (Index epoch = std::ssize(record_.history); epoch < *options_.epochs && !record_.ended_early; ++epoch) {
      loader_.set_epoch(epoch);
      while (step_ < (epoch + 1) * loader_.size()) {
        stop_if_asked();
        const data::Example batch = loader_.batch(step_ % loader_.size());
        const double loss = learn(batch);
        if (progress) progress->advance(batch.input.size(0), loss);
      }
      const std::string results = finish_epoch();
      if (progress) progress->finish_epoch(epoch + 1, results);
    }
    stop_if_asked();
  }

  void stop_if_asked() {
    if (!stop_requests_ || StopRequests::signal() == 0) return;
    save();
    if (step_ > 0) folder_->commit();
    throw nn::Stopped(StopRequests::signal(), folder_->path(), !folder_->is_replacing());
  }

  Tensor loss_of(const Tensor& output, const Tensor& target) const {
    if (options_.loss) return measured("loss", options_.loss, output, target);
    if (!setup_.classifies) return regression_loss(output, target);
    const Tensor truth = is_floating(target.dtype()) ? target : target.to(int64);
    const double smoothing = *options_.label_smoothing;
    if (options_.balance != nn::Balance::weights) return cross_entropy(output, truth, {.label_smoothing = smoothing});
    // cross_entropy's own weights would multiply the smoothed shares too, until the rarest class is always the answer.
    const Tensor& by_class = setup_.class_weights;
    const Tensor weights = is_floating(truth.dtype()) ? (truth * by_class).sum(1) : index_select(by_class, 0, truth);
    return (weights * cross_entropy(output, truth, {.reduction = Reduction::none, .label_smoothing = smoothing}))
        .mean();
  }

  double learn(const data::Example& batch) {
    if (!learner_.is_training()) modes_.apply();  // Predicting, also in a callback, leaves it in eval mode.
    if (schedule_) schedule_->seek(step_);
    optimizer_->zero_grad();
    const nn::Layer& network = predictor_.compiled ? *predictor_.compiled : std::as_const(learner_);
    const Tensor output = network(as_input_for(learner_, batch.input));
    const Tensor loss = loss_of(output, batch.target);
    check_finite(loss);
    loss.backward();
    const auto value = loss.item<double>();
    if (options_.on_step) options_.on_step(step_ + 1, value);
    optimizer_->step();

    const auto count = static_cast<double>(batch.input.size(0));
    record_.curve.add(++step_, value, optimizer_->lr());
    record_.loss_sum += value * count;
    record_.seen += batch.input.size(0);
    if (!setup_.metric_name().empty()) {
      const NoGrad no_grad;
      const bool is_mixed = setup_.classifies && batch.target.shape() == output.shape();
      const nn::Measure measure = options_.metric.measure ? options_.metric.measure : accuracy;
      record_.metric_sum +=
          count *
          measured("metric", measure, output.detach(), is_mixed ? batch.target.argmax(1) : batch.target).item<double>();
    }
    return value;
  }

  void check_finite(const Tensor& values) const {
    if (isfinite(values.detach()).all().item<bool>()) return;
    fail("the loss or the weights became NaN or infinite at step ", step_ + 1, "; start again with a lower `lr`",
         options_.optimizer != nullptr ? "" : text(" than ", *options_.lr), ", or add batch norm to the model",
         !folder_                  ? ""
         : folder_->is_replacing() ? ". The old run is still in " + folder_->path().string()
                                   : ". The last good checkpoint is " + folder_->file("last.safetensors").string());
  }

  bool chooses_epoch() const { return setup_.source.validation.examples && *options_.keep_best; }

  // The greater, the better. Of epochs that are equal the later wins, and so the last does if nothing is chosen.
  double merit_of(const json& epoch) const {
    if (!chooses_epoch()) return 0;
    const std::string name = epoch.contains("validation_mean_recall") ? "mean_recall" : setup_.metric_name();
    const json value = epoch.value("validation_" + (name.empty() ? "loss" : name), json());
    if (!value.is_number() || std::isnan(value.get<double>())) return -HUGE_VAL;
    return !name.empty() && options_.metric.higher_is_better ? value.get<double>() : -value.get<double>();
  }

  std::string finish_epoch() {
    // last.safetensors holds the whole history, so to save it after each of very many short epochs would take quadratic
    // time. A frozen model takes longer to save than its head to train.
    const Index epoch = std::ssize(record_.history) + 1;
    const bool is_due = options_.freeze ? epoch == 1 : epoch % (epoch / 100 + 1) == 0;
    const bool saves = is_due || Clock::now() - last_saved_ > std::chrono::seconds(1);
    // Whatever becomes of the validation or the callback, the steps are not lost.
    if (saves && (setup_.source.validation.examples || options_.on_epoch)) save();
    std::optional<nn::Scores> scores;
    if (setup_.source.validation.examples) scores = predictor_.score(setup_.trained.validation);
    const std::string name = setup_.metric_name();
    const auto seen = static_cast<double>(std::exchange(record_.seen, 0));
    const double loss = std::exchange(record_.loss_sum, 0) / seen;
    json metrics{{"epoch", epoch}, {"step", step_}, {"lr", optimizer_->lr()}, {"train_loss", loss}};
    if (!name.empty()) metrics["train_" + name] = std::exchange(record_.metric_sum, 0) / seen;
    if (scores) metrics["validation_loss"] = scores->loss;
    if (scores && scores->metric) metrics["validation_" + name] = *scores->metric;
    // Plain accuracy would favour the epochs that neglect the rare classes.
    if (scores && setup_.classifies && options_.balance != nn::Balance::none && !options_.metric.measure)
      metrics["validation_mean_recall"] = scores->mean_recall();
    record_.history.push_back(metrics);
    if (chooses_epoch() && merit_of(metrics) >= best_merit_) keep_as_best(merit_of(metrics));
    if (options_.on_epoch) call_back(epoch, metrics_of(metrics));
    if (!chooses_epoch()) keep_as_best(0);

    if (saves || record_.ended_early || epoch == *options_.epochs) save();
    if (folder_) {
      std::ofstream lines(folder_->file("metrics.jsonl"), std::ios::app | std::ios::binary);
      check(static_cast<bool>(lines << metrics.dump() << std::endl), folder_->file("metrics.jsonl").string(),
            ": cannot write");
      lines.close();  // Windows renames no open file.
      folder_->commit();
    }
    return "loss " + fixed(loss, 4) + (scores ? ", validation " + headline(*scores) : "");
  }

  void call_back(Index epoch, const nn::Metrics& metrics) {
    const double lr = optimizer_->lr();
    nn::Epoch event{epoch, metrics, *optimizer_, epoch == *options_.epochs};
    options_.on_epoch(event);
    if (predictor_.compiled) predictor_.compiled->reset();
    check(!schedule_ || optimizer_->lr() == lr, "fit: `on_epoch` changed the rate from ", lr, " to ", optimizer_->lr(),
          ", but a schedule sets it at each step; give an `optimizer` of your own and no `schedule`");
    record_.ended_early = event.is_last && epoch < *options_.epochs;
  }

  std::string headline(const nn::Scores& scores) const {
    return scores.metric ? named_value(setup_.metric_name(), *scores.metric) : named_value("loss", scores.loss);
  }

  TensorMap checked_weights() const {
    for (const Tensor& parameter : model_.parameters()) check_finite(parameter);
    // A buffer may well hold infinities, as a mask does.
    for (const auto& [key, buffer] : model_.named_buffers()) check_finite(where(isnan(buffer), buffer, 0));
    return model_.state_dict();
  }

  void keep_as_best(double merit) {
    best_ = checked_weights();
    for (auto& entry : best_) entry.second = entry.second.clone();
    best_merit_ = merit;
    best_is_saved_ = false;
  }

  // The best goes first: after a crash between the two, resuming repeats the epochs and writes it again.
  void save() {
    if (!folder_) return;
    nn::Checkpoint now = setup_.about;
    now.weights = best_;
    if (!std::exchange(best_is_saved_, true)) now.save(folder_->file("best.safetensors"));
    now.weights = checked_weights();
    now.training = {optimizer_->state_dict(), step_, random_state(), record_.to_text()};
    now.save(folder_->file("last.safetensors"));
    last_saved_ = Clock::now();
  }

  // The test data is scored here and nowhere else.
  nn::FitResult conclude() {
    model_.load_state_dict(best_);
    model_.eval();
    if (options_.freeze) use_predictor_for(model_, setup_.about);
    const data::Source& source = setup_.source;
    nn::FitResult result{{}, {}, {}, predictor_, folder_ ? folder_->path() : fs::path()};
    result.predictor.compiled = std::nullopt;  // The user may yet change the model in any way.
    for (const json& epoch : record_.history) result.history.push_back(metrics_of(epoch));
    std::vector<Verdict> verdicts;
    if (source.validation.examples)
      verdicts.push_back({"validation", source.validation, *(result.validation = predictor_.score(source.validation))});
    if (source.test.examples) verdicts.push_back({"test", source.test, *(result.test = predictor_.score(source.test))});
    if (verdicts.empty() && (folder_ || !options_.quiet)) {
      const double share = std::min(10'000 / static_cast<double>(record_.examples), 1.0);
      const data::Part sample = named(data::random_split(source.train.examples, share, 0).second, source.train);
      verdicts.push_back({"training", sample, predictor_.score(sample)});
    }
    if (folder_) core::write_file(folder_->file("report.html"), report_html(setup_, predictor_, verdicts));
    if (options_.quiet) return result;
    if (folder_)
      std::cout << "saved best.safetensors, last.safetensors, metrics.jsonl and report.html in "
                << printable(folder_->path().string()) << '\n';
    for (const Verdict& verdict : verdicts) std::cout << verdict.kind << ' ' << headline(verdict.scores) << std::endl;
    return result;
  }

  nn::Layer& model_;
  const TrainingModes& modes_;
  std::unique_ptr<RunFolder> folder_;
  std::optional<nn::Checkpoint> saved_;  // Until the run has been resumed from it.
  Setup setup_;
  const nn::FitOptions& options_ = setup_.options;
  Record& record_ = setup_.record;
  nn::Layer& learner_ = *setup_.trained.layer;
  std::shared_ptr<optim::Optimizer> optimizer_;
  data::Loader loader_;
  RandomScope stream_;  // For dropout and the like.
  std::optional<optim::Schedule> schedule_;
  nn::Predictor predictor_;
  std::optional<StopRequests> stop_requests_;

  Index step_ = 0;
  TensorMap best_;
  double best_merit_ = -HUGE_VAL;
  bool best_is_saved_ = true;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace
}  // namespace tarn::training

namespace tarn::nn {

Stopped::Stopped(int by_signal, const std::filesystem::path& in_folder, bool was_saved)
    : Error(text(was_saved ? "stopped and saved in " : "stopped before the first step; the old run is still in ",
                 in_folder.string())),
      signal(by_signal),
      folder(in_folder),
      saved(was_saved) {}

FitResult fit(Layer& model, const data::Source& source, const FitOptions& options) {
  training::validate(options);
  check(grad_enabled(), "fit: cannot train while a NoGrad exists");
  const std::vector<Tensor> parameters = model.parameters();
  check(options.optimizer == nullptr || std::any_of(parameters.begin(), parameters.end(),
                                                    [&](const Tensor& p) { return options.optimizer->updates(p); }),
        "fit: the `optimizer` has none of the model's ", parameters.size(), " parameters; was it made for a copy?");
  const training::TrainingModes modes(model);
  try {
    return training::Run(model, modes, source, options).complete();
  } catch (...) {
    modes.apply();  // So that another try finds the same layers frozen.
    throw;
  }
}

FitResult fit(Layer& model, const data::Dataset& examples, const FitOptions& options) {
  return fit(model, data::Source{"", {training::borrowed(&examples), {}}, {}, {}, {}, {}}, options);
}

}  // namespace tarn::nn
