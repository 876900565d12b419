// The loop of steps and epochs, and what is saved between them.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/simd.hpp>

#include <fstream>
#include <iostream>

#include "fingerprint.hpp"
#include "measures.hpp"
#include "metric_tally.hpp"
#include "modes.hpp"
#include "progress.hpp"
#include "report.hpp"
#include "run_folder.hpp"
#include "stopping.hpp"

namespace tarn::training {
namespace {

std::optional<nn::Checkpoint> saved_state(const RunFolder* folder, bool resume) {
  if (!resume || folder->path().empty() || !fs::exists(folder->file("last.safetensors"))) return std::nullopt;
  return nn::Checkpoint::load(folder->file("last.safetensors"));
}

class Run {
 public:
  Run(nn::Layer& model, const Modes& modes, const data::Source& source, const nn::FitOptions& options)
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
    if (options_.compile) predictor_.compiled.emplace(layer);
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
      tally_.take_from(saved_->training->optimizer);
      tally_.by_batch = {record_.metric_sum, record_.metric_weight};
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
    if (!learner_.is_training()) modes_.restore();  // A callback may have left it in eval mode.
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

    record_.curve.add(++step_, value, optimizer_->lr());
    record_.loss_sum += value * static_cast<double>(batch.input.size(0));
    record_.seen += batch.input.size(0);
    const bool is_mixed = setup_.classifies && batch.target.shape() == output.shape();
    if (!setup_.metric_name().empty()) tally_.add(output, is_mixed ? batch.target.argmax(1) : batch.target);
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
    json metrics = take_training_metrics(epoch);
    std::optional<nn::Scores> scores = validate_into(metrics);
    if (options_.on_epoch) {
      WeightWatch watch(learner_);
      call_back(epoch, metrics_of(metrics));
      if (watch.has_changed(learner_)) scores = validate_into(metrics);
    }
    record_.history.push_back(metrics);
    if (merit_of(metrics) >= best_merit_) keep_as_best(merit_of(metrics));

    if (saves || record_.ended_early || epoch == *options_.epochs) save();
    if (folder_) {
      std::ofstream lines(folder_->file("metrics.jsonl"), std::ios::app | std::ios::binary);
      check(static_cast<bool>(lines << metrics.dump() << std::endl), folder_->file("metrics.jsonl").string(),
            ": cannot write");
      lines.close();  // Windows renames no open file.
      folder_->commit();
    }
    return "loss " + fixed(metrics["train_loss"], 4) + (scores ? ", validation " + headline(*scores) : "");
  }

  // The sums then start again, for the next epoch.
  json take_training_metrics(Index epoch) {
    const Index seen = std::exchange(record_.seen, 0);
    const double loss = std::exchange(record_.loss_sum, 0) / static_cast<double>(seen);
    json metrics{{"epoch", epoch}, {"step", step_}, {"lr", optimizer_->lr()}, {"train_loss", loss}};
    if (const std::string name = setup_.metric_name(); !name.empty()) {
      const double value = std::exchange(tally_, new_tally()).value();
      warn_if_nan(value, text("in epoch ", epoch, ", the training metric '", name, "'"), seen);
      metrics["train_" + name] = value;
    }
    return metrics;
  }

  MetricTally new_tally() const { return {options_.metric, record_.examples}; }

  std::optional<nn::Scores> validate_into(json& metrics) const {
    if (!setup_.source.validation.examples) return std::nullopt;
    const nn::Scores scores = predictor_.score(setup_.trained.validation);
    metrics["validation_loss"] = scores.loss;
    if (scores.metric) metrics["validation_" + setup_.metric_name()] = *scores.metric;
    // Plain accuracy would favour the epochs that neglect the rare classes.
    if (setup_.classifies && options_.balance != nn::Balance::none && !options_.metric.measure)
      metrics["validation_mean_recall"] = scores.mean_recall();
    return scores;
  }

  std::vector<double> rates() const {
    std::vector<double> all;
    for (std::size_t group = 0; group < optimizer_->group_count(); ++group) all.push_back(optimizer_->lr(group));
    return all;
  }

  void call_back(Index epoch, const nn::Metrics& metrics) {
    const std::vector<double> before = rates();
    nn::Epoch event{epoch, metrics, *optimizer_, epoch == *options_.epochs};
    options_.on_epoch(event);
    const std::vector<double> after = rates();  // It may have added groups.
    check(!schedule_ || std::equal(before.begin(), before.end(), after.begin()),
          "fit: `on_epoch` changed the rate from ", joined(before), " to ", joined(after),
          ", but a schedule sets it at each step; give an `optimizer` of your own and no `schedule`");
    for (const auto& [key, parameter] : learner_.named_parameters()) {
      check(options_.optimizer != nullptr || !parameter.requires_grad() || optimizer_->updates(parameter),
            "fit: a callback gave the model the new parameter '", key,
            "', which would not be trained; give an `optimizer` of your own, and call its add_group");
    }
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
    record_.metric_sum = tally_.by_batch.sum;
    record_.metric_weight = tally_.by_batch.weight;
    now.training = {optimizer_->state_dict(), step_, random_state(), record_.to_text()};
    tally_.store_in(now.training->optimizer);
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
    for (const json& epoch : record_.history) result.history.push_back(metrics_of(epoch));
    std::vector<Verdict> verdicts;
    if (source.validation.examples)
      verdicts.push_back({"validation", source.validation, *(result.validation = predictor_.score(source.validation))});
    check(!chooses_epoch() || !std::isnan(result.validation->metric.value_or(result.validation->loss)),
          "fit: validation gave NaN after each epoch, so none can be kept as the best; mend the `metric` or the "
          "`loss`, or set `keep_best` to false");
    if (source.test.examples) verdicts.push_back({"test", source.test, *(result.test = predictor_.score(source.test))});
    if (verdicts.empty() && (folder_ || !options_.quiet)) {
      const double share = std::min(10'000 / static_cast<double>(record_.examples), 1.0);
      const data::Part sample = named(data::random_split(source.train.examples, share, 0).second, source.train);
      verdicts.push_back({"training", sample, predictor_.score(sample)});
    }
    if (folder_) core::write_file(folder_->file("report.html"), report_html(setup_, predictor_, verdicts));
    result.predictor.pin_weights();
    if (options_.quiet) return result;
    if (folder_)
      std::cout << "saved best.safetensors, last.safetensors, metrics.jsonl and report.html in "
                << printable(folder_->path().string()) << '\n';
    for (const Verdict& verdict : verdicts) std::cout << verdict.kind << ' ' << headline(verdict.scores) << std::endl;
    return result;
  }

  nn::Layer& model_;
  const Modes& modes_;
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
  MetricTally tally_ = new_tally();  // Of the epoch under way.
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
  if (!model.is_training()) model.train();
  for (const auto& [key, module] : model.named_modules()) {
    if (module->is_eval_until_fit()) module->train();
  }
  const training::Modes modes(model);
  try {
    return training::Run(model, modes, source, options).complete();
  } catch (...) {
    modes.restore();  // So that another try finds the same layers frozen.
    throw;
  }
}

FitResult fit(Layer& model, const data::Dataset& examples, const FitOptions& options) {
  return fit(model, data::Source{"", {training::borrowed(&examples), {}}, {}, {}, {}, {}}, options);
}

}  // namespace tarn::nn
