#include "run.hpp"

#include <tarn/autograd/math.hpp>
#include <tarn/core/file.hpp>

#include <fstream>
#include <iostream>

#include "measures.hpp"

namespace tarn::training {
namespace {

// Empty if there is none.
fs::path checkpoint_to_resume(const RunFolder* folder, bool resume) {
  if (!resume || folder->path().empty() || !fs::exists(folder->file("last.safetensors"))) return {};
  return folder->file("last.safetensors");
}

}  // namespace

Run::Run(const nn::AnyModel& model, const data::Source& source, const nn::FitOptions& wanted)
    : folder(wanted.out.empty() ? nullptr : std::make_unique<RunFolder>(wanted)),
      setup(model, source, wanted, checkpoint_to_resume(folder.get(), wanted.resume)),
      optimizer(wanted.optimizer != nullptr ? borrowed(wanted.optimizer)
                                            : make_optimizer(setup.options, setup.trained.model.module().parameters())),
      loader(setup.make_loader()),
      stream({RandomState{*setup.options.seed}.next()}),
      schedule(make_schedule()),
      metric(wanted.metric, setup.trained.train.size()),
      margins(setup.can_doubt_labels() ? setup.record.examples : 0) {
  if (!folder) return;
  stop_requests.emplace();
  if (setup.saved) {
    resume(*std::exchange(setup.saved, std::nullopt));
  } else {
    folder->create();
    save();
  }
}

std::optional<optim::Schedule> Run::make_schedule() const {
  const nn::FitOptions& options = setup.options;
  const Index steps = *options.epochs * loader.size();
  if (options.schedule) {
    optimizer->forget_schedules();
    return options.schedule(*optimizer, steps);
  }
  if (options.optimizer != nullptr) return std::nullopt;
  return usual_schedule(options, *optimizer, steps);
}

void Run::resume(nn::Checkpoint saved) {
  const Record& record = setup.record;
  try {
    setup.model.module().load_state_dict(saved.weights);
    metric.take_from(saved.training->optimizer);
    margins.take_from(saved.training->tensors);
    metric.sums = record.metric_sums;
    optimizer->load_state_dict(saved.training->optimizer);
    step = saved.training->step;
    // An epoch whose steps are all done may still await its validation.
    const Index into_epoch = step - std::ssize(record.history) * loader.size();
    check(step >= 0 && into_epoch >= 0 && into_epoch <= loader.size() && (into_epoch > 0) == (record.seen > 0) &&
              step <= *setup.options.epochs * loader.size(),
          "the checkpoint's history has ", record.history.size(), " epochs of ", loader.size(),
          " steps, but it is at step ", step);
  } catch (const Error& error) {
    fail(folder->file("last.safetensors").string(), ": ", error.what());
  }
  step_at_start_ = step;
  // Without it only the time is unknown, so a damaged one is written anew.
  const json results = json::parse(std::ifstream(folder->file("held-out.json")), nullptr, false);
  if (results.is_object() && results.value("timed_steps", json()).is_number() &&
      results.value("seconds", json()).is_number()) {
    timed_steps_ = results["timed_steps"];
    seconds_ = results["seconds"].get<double>() * static_cast<double>(timed_steps_) /
               static_cast<double>(std::max<Index>(step, 1));
  }
  set_random_state(saved.training->random);
  if (schedule && step > 0) schedule->seek(step - 1);
  std::string lines;
  for (const json& epoch : record.history) {
    lines += epoch.dump() + '\n';
    best_score_ = std::max(best_score_, score_of(epoch));
  }
  core::write_file(folder->file("metrics.jsonl"), lines);
  const fs::path best = folder->file("best.safetensors");
  if (!record.history.empty()) {
    const nn::Checkpoint kept = fs::exists(best) ? nn::Checkpoint::load(best) : saved;
    std::tie(best_weights, best_thresholds) = std::tie(kept.weights, kept.thresholds);
  }
  best_is_saved_ = record.history.empty() || fs::exists(best);
  if (!setup.options.quiet)
    std::cout << "resuming " << printable(folder->path().string()) << " at step " << step << '\n';
}

// last.safetensors holds the whole history, so to save it after each of very many short epochs would take quadratic
// time. A frozen model takes longer to save than its head to train.
bool Run::is_save_due() const {
  const Index epoch = std::ssize(setup.record.history) + 1;
  const bool is_its_turn = setup.options.freeze ? epoch == 1 : epoch % (epoch / 100 + 1) == 0;
  return is_its_turn || Clock::now() - last_saved_ > std::chrono::seconds(1);
}

// The best goes first: after a crash between the two, resuming repeats the epochs and writes it again.
void Run::save() {
  if (!folder) return;
  nn::Checkpoint now = setup.about;
  now.weights = best_weights;
  now.thresholds = best_thresholds;
  if (!std::exchange(best_is_saved_, true)) now.save(folder->file("best.safetensors"));
  now.weights = checked_weights();
  now.thresholds = setup.about.thresholds;
  setup.record.metric_sums = metric.sums;
  now.training = {optimizer->state_dict(), step, random_state(), setup.record.to_text()};
  metric.store_in(now.training->optimizer);
  margins.store_in(now.training->tensors);
  now.save(folder->file("last.safetensors"));
  last_saved_ = Clock::now();
}

void Run::add_epoch(const json& metrics, bool saves) {
  setup.record.history.push_back(metrics);
  if (score_of(metrics) >= best_score_) {
    best_weights = checked_weights();
    for (auto& entry : best_weights) entry.second = entry.second.clone();
    best_thresholds = setup.about.thresholds;
    best_score_ = score_of(metrics);
    best_is_saved_ = false;
  }
  if (!folder) return;
  if (saves) save();
  std::ofstream lines(folder->file("metrics.jsonl"), std::ios::app | std::ios::binary);
  check(static_cast<bool>(lines << metrics.dump() << std::endl), folder->file("metrics.jsonl").string(),
        ": cannot write");
  lines.close();  // Windows renames no open file.
  folder->commit();
}

// The greater, the better. Of epochs that are equal the later wins, and so the last does if nothing is chosen.
double Run::score_of(const json& epoch) const {
  if (!chooses_epoch()) return 0;
  const std::string name = epoch.contains("validation_mean_recall") ? "mean_recall" : setup.metric_name();
  const json value = epoch.value("validation_" + (name.empty() ? "loss" : name), json());
  if (!value.is_number() || std::isnan(value.get<double>())) return -HUGE_VAL;
  const nn::Metric& own = setup.options.metric;
  const bool higher_is_better = own.measure ? own.higher_is_better : setup.task->higher_is_better();
  return !name.empty() && higher_is_better ? value.get<double>() : -value.get<double>();
}

void Run::reach_goal(const nn::Scores& validation) {
  try {
    setup.about.thresholds = best_thresholds = setup.task->thresholds_for(validation, setup.options);
  } catch (const Error& error) {
    fail(error.what(), folder ? "; the run is saved, so resume it with another" : "");
  }
  best_is_saved_ = false;
  save();
}

void Run::stop_clock() {
  if (step == step_at_start_) return;
  seconds_ += std::chrono::duration<double>(Clock::now() - start_).count();
  timed_steps_ += step - std::exchange(step_at_start_, step);
}

void Run::save_results(json results) const {
  if (timed_steps_ > 0)
    results.update({{"seconds", seconds_ * static_cast<double>(step) / static_cast<double>(timed_steps_)},
                    {"timed_steps", timed_steps_}});
  core::write_file(folder->file("held-out.json"), results.dump(-1, ' ', false, json::error_handler_t::replace) + '\n');
}

void Run::stop_if_asked() {
  if (!stop_requests || StopRequests::signal() == 0) return;
  save();
  stop_clock();
  if (step > 0) save_results(json::object());
  if (step > 0) folder->commit();
  throw nn::Stopped(StopRequests::signal(), folder->path(), !folder->is_replacing());
}

void Run::check_finite(const Tensor& values) const {
  if (isfinite(values.detach()).all().item<bool>()) return;
  const std::string rate = setup.options.optimizer != nullptr ? "" : text(" than ", *setup.options.lr);
  std::string what_is_left;
  if (folder) {
    what_is_left = folder->is_replacing()
                       ? ". The old run is still in " + folder->path().string()
                       : ". The last good checkpoint is " + folder->file("last.safetensors").string();
  }
  fail("the loss or the weights became NaN or infinite at step ", step + 1, "; start again with a lower `lr`", rate,
       ", or add batch norm to the model", what_is_left);
}

TensorMap Run::checked_weights() const {
  const nn::Module& model = setup.model.module();
  for (const Tensor& parameter : model.parameters()) check_finite(parameter);
  // A buffer may well hold infinities, as a mask does.
  for (const auto& [key, buffer] : model.named_buffers()) check_finite(where(isnan(buffer), buffer, 0));
  return model.state_dict();
}

}  // namespace tarn::training

tarn::nn::Stopped::Stopped(int by_signal, const std::filesystem::path& in_folder, bool was_saved)
    : Error(text(was_saved ? "stopped and saved in " : "stopped before the first step; the old run is still in ",
                 in_folder.string())),
      signal(by_signal),
      folder(in_folder),
      saved(was_saved) {}
