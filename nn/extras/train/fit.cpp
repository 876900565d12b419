// The loop of steps and epochs. run.cpp saves what it does.
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/simd.hpp>

#include <iostream>

#include "fingerprint.hpp"
#include "measures.hpp"
#include "modes.hpp"
#include "progress.hpp"
#include "results.hpp"
#include "run.hpp"

namespace tarn::training {
namespace {

class Trainer {
 public:
  explicit Trainer(Run& run) : run_(run) {}

  nn::FitResult fit() {
    if (!options_.quiet) describe();
    std::optional<Profile> profile;
    if (options_.profile) profile.emplace();
    predictor_.scores_in_depth = false;
    train();
    run_.stop_clock();
    if (profile) std::cout << *profile;
    profile.reset();
    run_.stop_requests.reset();
    return conclude();
  }

 private:
  nn::Predictor make_predictor(const nn::AnyModel& model, const nn::Checkpoint& about) const {
    nn::Predictor predictor(model, about);
    predictor.loss = options_.loss;
    predictor.metric = options_.metric;
    if (options_.compile) predictor.compiled.emplace(model);
    return predictor;
  }

  void describe() const {
    std::cout << printable(setup_.layers, "\n") << '\n';
    auto rows = setup_.describe();
    rows.emplace_back("machine", text(simd_level(), " kernels, ", num_threads(), " threads"));
    for (const auto& [subject, sentence] : rows)
      std::cout << text(std::left, std::setw(14), subject, printable(sentence)) << std::endl;
  }

  void train() {
    data::Loader& loader = run_.loader;
    std::optional<Progress> progress;
    if (!options_.quiet)
      progress.emplace(setup_.workload(), run_.step,
                       setup_.about.conventions.tiled         ? "tiles"
                       : setup_.about.input_shape.size() == 3 ? "images"
                                                              : "examples",
                       !options_.freeze);
    for (Index epoch = std::ssize(record_.history); epoch < *options_.epochs && !record_.ended_early; ++epoch) {
      loader.set_epoch(epoch);
      while (run_.step < (epoch + 1) * loader.size()) {
        run_.stop_if_asked();
        const data::Example batch = next_batch();
        const double loss = train_step(batch);
        if (progress) progress->advance(batch.input.size(0), loss);
      }
      const std::string results = finish_epoch(epoch + 1);
      if (progress) progress->finish_epoch(epoch + 1, results);
    }
    run_.stop_if_asked();
  }

  data::Example next_batch() const {
    data::Example batch = run_.loader.batch(run_.step % run_.loader.size());
    if (!options_.progressive.value_or(false)) return batch;
    const double done = static_cast<double>(run_.step) / static_cast<double>(*options_.epochs * run_.loader.size());
    const auto is_under_way = [&](const Stage& stage) { return done < stage.until; };
    batch.input =
        shrunk(batch.input, std::find_if(progressive_stages.begin(), progressive_stages.end(), is_under_way)->scale);
    return batch;
  }

  double train_step(const data::Example& batch) {
    if (!model_.module().is_training()) modes_.restore();  // A callback may have left it in eval mode.
    if (run_.schedule) run_.schedule->seek(run_.step);
    optimizer_.zero_grad();
    const nn::AnyModel& network = predictor_.compiled ? *predictor_.compiled : model_;
    const TensorList outputs = setup_.outputs_of(network, batch);
    const Tensor loss = setup_.loss(outputs, batch.targets());
    run_.check_finite(loss);
    loss.backward();
    const auto value = loss.item<double>();
    if (options_.on_step) options_.on_step(run_.step + 1, value);
    optimizer_.step();

    if (setup_.can_doubt_labels())
      run_.margins.add(run_.loader.positions(run_.step % run_.loader.size()), setup_.task->logits(outputs[0].detach()),
                       batch.target);
    record_.curve.add(++run_.step, value, optimizer_.lr());
    record_.loss_sum += value * static_cast<double>(batch.input.size(0));
    record_.seen += batch.input.size(0);
    has_auxiliary_outputs_ = outputs.size() > setup_.eval_outputs;
    if (!setup_.metric_name().empty()) add_to_metric(outputs, batch.targets());
    return value;
  }

  // The metric sees what it would in validation: no auxiliary outputs, and class numbers where mixup has blended them.
  void add_to_metric(TensorList outputs, TensorList targets) {
    if (has_auxiliary_outputs_) outputs.resize(setup_.eval_outputs);
    if (setup_.task->has_classes() && targets[0].shape() == setup_.task->logits(outputs[0].detach()).shape())
      targets = targets[0].argmax(1);
    run_.metric.add(*setup_.task, outputs, targets);
  }

  std::string finish_epoch(Index epoch) {
    const bool saves = run_.is_save_due();
    // Whatever becomes of the validation or the callback, the steps are not lost.
    if (saves && (setup_.source.validation.examples || options_.on_epoch)) run_.save();
    json metrics = take_training_metrics(epoch);
    std::optional<nn::Scores> scores = validate_into(metrics);
    if (options_.on_epoch) {
      WeightWatch watch(model_.module());
      call_back(epoch, metrics_of(metrics));
      if (watch.has_changed(model_.module())) scores = validate_into(metrics);
    }
    run_.add_epoch(metrics, saves || record_.ended_early || epoch == *options_.epochs);
    return "loss " + fixed(metrics["train_loss"], 4) + (scores ? ", validation " + setup_.headline(*scores) : "");
  }

  // The sums then start again, for the next epoch.
  json take_training_metrics(Index epoch) {
    const Index seen = std::exchange(record_.seen, 0);
    const double loss = std::exchange(record_.loss_sum, 0) / static_cast<double>(seen);
    json metrics{{"epoch", epoch}, {"step", run_.step}, {"lr", optimizer_.lr()}, {"train_loss", loss}};
    if (const std::string name = setup_.metric_name(); !name.empty()) {
      const double value = std::exchange(run_.metric, MetricAccumulator(options_.metric, setup_.trained.train.size()))
                               .value(*setup_.task);
      warn_if_nan(value, text("in epoch ", epoch, ", the training metric '", name, "'"), seen);
      metrics["train_" + name] = value;
    }
    return metrics;
  }

  nn::Scores score(const data::Part& part) const try {
    return score_with_tally(predictor_, part, options_.quiet ? nullptr : &std::cout);
  } catch (const Error& error) {
    if (!has_auxiliary_outputs_) throw;
    fail("in eval mode, where the model gives the loss no auxiliary outputs: ", error.what());
  }

  std::optional<nn::Scores> validate_into(json& metrics) const {
    if (!setup_.source.validation.examples) return std::nullopt;
    nn::Scores scores = score(setup_.trained.validation);
    run_.setup.choose_thresholds(scores);
    metrics["validation_loss"] = scores.loss;
    if (scores.metric) metrics["validation_" + setup_.metric_name()] = *scores.metric;
    // Plain accuracy would favour the epochs that neglect the rare classes.
    if (setup_.task->has_classes() && options_.balance != nn::Balance::none && !options_.metric.measure)
      metrics["validation_mean_recall"] = scores.mean_recall();
    return scores;
  }

  std::vector<double> rates() const {
    std::vector<double> all;
    for (std::size_t group = 0; group < optimizer_.group_count(); ++group) all.push_back(optimizer_.lr(group));
    return all;
  }

  void call_back(Index epoch, const nn::Metrics& metrics) {
    const std::vector<double> before = rates();
    nn::Epoch event{epoch, metrics, optimizer_, epoch == *options_.epochs};
    options_.on_epoch(event);
    const std::vector<double> after = rates();  // It may have added groups.
    check(!run_.schedule || std::equal(before.begin(), before.end(), after.begin()),
          "fit: `on_epoch` changed the rate from ", joined(before), " to ", joined(after),
          ", but a schedule sets it at each step; give an `optimizer` of your own and no `schedule`");
    for (const auto& [key, parameter] : model_.module().named_parameters()) {
      check(options_.optimizer != nullptr || !parameter.requires_grad() || optimizer_.updates(parameter),
            "fit: a callback gave the model the new parameter '", key,
            "', which would not be trained; give an `optimizer` of your own, and call its add_group");
    }
    record_.ended_early = event.is_last && epoch < *options_.epochs;
  }

  // The run's last state is saved with its own weights, and not with the best ones.
  void reach_goal() {
    nn::Module& model = setup_.model.module();
    TensorMap last = model.state_dict();
    for (auto& entry : last) entry.second = entry.second.clone();
    model.load_state_dict(run_.best_weights);
    const nn::Scores validation = score(setup_.trained.validation);
    model.load_state_dict(last);
    run_.reach_goal(validation);
  }

  // The test data is scored here and nowhere else.
  nn::FitResult conclude() {
    if (options_.threshold) reach_goal();
    setup_.model.module().load_state_dict(run_.best_weights);
    setup_.model.module().eval();
    run_.setup.about.thresholds = run_.best_thresholds;
    predictor_ = make_predictor(setup_.model, setup_.about);
    const data::Source& source = setup_.source;
    nn::FitResult result{{}, {}, {}, predictor_, run_.folder ? run_.folder->path() : fs::path()};
    result.metric = setup_.metric_name();
    for (const json& epoch : record_.history) result.history.push_back(metrics_of(epoch));
    std::vector<Evaluation> evaluations;
    const auto evaluate = [&](const char* kind, const data::Part& part) {
      evaluations.push_back({kind, part, score(part)});
      return evaluations.back().scores;
    };
    if (source.validation.examples) result.validation = evaluate("validation", source.validation);
    check(!run_.chooses_epoch() || !std::isnan(result.validation->metric.value_or(result.validation->loss)),
          "fit: validation gave NaN after each epoch, so none can be kept as the best; mend the `metric` or the "
          "`loss`, or set `keep_best` to false");
    if (source.test.examples) result.test = evaluate("test", source.test);
    if (evaluations.empty() && (run_.folder || !options_.quiet)) {
      const double share = std::min(10'000 / static_cast<double>(record_.examples), 1.0);
      evaluate("training", named(data::random_split(source.train.examples, share, 0).second, source.train));
    }
    const std::vector<Index> doubtful = run_.margins.doubtful(24);
    for (const Index position : doubtful) result.doubtful.push_back(source.train.name_of(position));
    if (run_.folder) {
      core::write_file(run_.folder->file("held-out.csv"), predictions_csv(*setup_.task, evaluations));
      core::write_file(run_.folder->file("report.html"), report_html(setup_, predictor_, evaluations, doubtful));
      run_.save_results(results_of(setup_, evaluations));
    }
    result.predictor.pin_weights();
    if (!options_.quiet) print(evaluations);
    return result;
  }

  void print(const std::vector<Evaluation>& evaluations) const {
    if (run_.folder)
      std::cout << "saved the checkpoints, the scores, held-out.csv and report.html in "
                << printable(run_.folder->path().string()) << '\n';
    const Figures figures = setup_.task->figures(evaluations[0].scores);
    if (options_.threshold && !figures.note.empty()) std::cout << "threshold     " << printable(figures.note) << '\n';
    for (const auto& [kind, part, scores] : evaluations) {
      if (scores.interval)
        std::cout << "95% interval  " << interval_in_words(setup_.metric_name(), *scores.interval) << " on "
                  << scores.examples << ' ' << kind << " examples\n";
    }
    for (const Evaluation& each : evaluations)
      std::cout << each.kind << ' ' << setup_.headline(each.scores) << std::endl;
  }

  Run& run_;
  const Modes modes_{run_.setup.model.module()};
  const Setup& setup_ = run_.setup;
  const nn::FitOptions& options_ = setup_.options;
  const nn::AnyModel& model_ = setup_.trained.model;
  Record& record_ = run_.setup.record;
  optim::Optimizer& optimizer_ = *run_.optimizer;
  nn::Predictor predictor_ = make_predictor(model_, setup_.trained.about);
  bool has_auxiliary_outputs_ = false;
};

}  // namespace
}  // namespace tarn::training

namespace tarn::nn {

FitResult fit(const AnyModel& model, const data::Source& source, const FitOptions& options) {
  training::validate(options);
  check(grad_enabled(), "fit: cannot train while a NoGrad exists");
  Module& root = model.module();
  const std::vector<Tensor> parameters = root.parameters();
  check(options.optimizer == nullptr || std::any_of(parameters.begin(), parameters.end(),
                                                    [&](const Tensor& p) { return options.optimizer->updates(p); }),
        "fit: the `optimizer` has none of the model's ", parameters.size(), " parameters; was it made for a copy?");
  if (!root.is_training()) root.train();
  for (const auto& [key, module] : root.named_modules()) {
    if (module->is_eval_until_fit()) module->train();
  }
  const training::Modes modes(root);
  try {
    training::Run run(model, source, options);
    return training::Trainer(run).fit();
  } catch (...) {
    modes.restore();  // So that another try finds the same layers frozen.
    throw;
  }
}

FitResult fit(const AnyModel& model, const data::Dataset& examples, const FitOptions& options) {
  return fit(model, data::Source{"", {training::borrowed(&examples), {}}, {}, {}, {}, {}}, options);
}

}  // namespace tarn::nn
