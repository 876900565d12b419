#include "duration.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/nn/json.hpp>

#include <chrono>
#include <cmath>

#include "../tasks/task.hpp"

namespace tarn::training {
namespace {

// To score an example takes about this share of the time that it takes to train on it.
constexpr double scoring_cost = 0.25;

// The work of a step does not all shrink with its pictures.
double step_cost(double scale) { return 0.2 + 0.8 * scale * scale; }

}  // namespace

Workload::Workload(const nn::FitOptions& o, Index steps, Index validation, Index test)
    : epochs(*o.epochs), steps_per_epoch(steps), is_progressive_(o.progressive.value_or(false)) {
  const double passes = o.mirror.value_or(false) && o.augmentation->flip ? 2 : 1;
  const double each = scoring_cost * passes / static_cast<double>(*o.batch_size);
  validation_ = each * static_cast<double>(validation);
  test_ = each * static_cast<double>(test);
}

double Workload::until(Index steps) const {
  const Index epochs_done = std::max<Index>(steps - 1, 0) / steps_per_epoch;
  double work = static_cast<double>(epochs_done) * (validation_ + 1);  // To check and copy the weights is like a step.
  if (!is_progressive_) return work + static_cast<double>(steps);
  const auto all = static_cast<double>(epochs * steps_per_epoch);
  double start = 0;
  for (const auto& [end, scale] : progressive_stages) {
    work += step_cost(scale) * std::clamp(static_cast<double>(steps) - start * all, 0.0, (end - start) * all);
    start = end;
  }
  return work;
}

double seconds_per_step(const nn::AnyModel& model, const nn::FitOptions& options, double seconds,
                        const std::function<Tensor(const nn::AnyModel&, Index)>& loss) {
  nn::Module& module = model.module();
  TensorMap weights = module.state_dict();
  for (auto& entry : weights) entry.second = entry.second.clone();
  const RandomScope own({});
  const nn::AnyModel network = options.compile ? nn::AnyModel(nn::CompiledModel(model)) : model;
  const std::unique_ptr<optim::Optimizer> optimizer = make_optimizer(options, module.parameters());
  for (std::size_t group = 0; group < optimizer->group_count(); ++group) optimizer->lr(group) = 0;

  using Clock = std::chrono::steady_clock;
  const auto step = [&](Index number) {
    loss(network, number).backward();
    optimizer->step();
    optimizer->zero_grad();
  };
  step(0);  // It compiles the model, and touches new memory.
  const Clock::time_point start = Clock::now();
  Index steps = 0;
  double elapsed = 0;
  while (elapsed < seconds) {
    step(++steps);
    elapsed = std::chrono::duration<double>(Clock::now() - start).count();
  }
  module.load_state_dict(weights);
  return elapsed / static_cast<double>(steps);
}

// Past 100 epochs, ever fewer are saved. A save is up to three files, which hold the weights about seven times over.
double seconds_of_saving(const nn::Module& model, Index epochs) {
  constexpr double seconds_a_save = 0.02, bytes_a_second = 5e8;
  double bytes = 0;
  for (const Tensor& weight : model.parameters())
    bytes += static_cast<double>(weight.numel() * size_of(weight.dtype()));
  const auto count = static_cast<double>(epochs);
  const double saves = count <= 100 ? count : 100 * (1 + std::log(count / 100));
  return saves * (seconds_a_save + 7 * bytes / bytes_a_second);
}

double width_for(const nn::FitOptions& options, const data::Source& source) {
  const Shape& input = source.shape;
  const nn::Checkpoint about = about_model_for(source);
  const std::unique_ptr<Task> task = Task::of(about);
  nn::FitOptions usual = options;
  choose_recipe(usual, {input, source.train.size(), source.validation.size(), source.test.size(),
                        source.task == data::Task::classify, task.get(), source.train.size()});
  const Index batch_size = std::min(*usual.batch_size, std::max<Index>(source.train.size(), 2));
  Workload workload(usual, core::ceil_div(source.train.size(), batch_size), source.validation.size(),
                    source.test.size());

  const RandomScope own({});
  const Tensor batch = randn(input.with(0, batch_size));
  const auto has_time_for = [&](double width) {
    const auto model = nn::from_json(nn::default_model(source, false, width));
    const double step = seconds_per_step(*model, usual, std::min(0.3, *options.minutes),
                                         [&](const nn::AnyModel& network, Index) { return network(batch)[0].mean(); });
    // A narrow model is so little quicker that it pays only in a very short run.
    workload.epochs = std::max<Index>(std::lround(static_cast<double>(*usual.epochs) * (width > 1 ? width : 0.25)), 1);
    return step * workload.total() <= 60 * *options.minutes;
  };
  double best = 0.5;
  for (const double width : {1.0, 1.5, 2.0, 3.0, 4.0}) {
    if (!has_time_for(width)) break;
    best = width;
  }
  return best;
}

std::string duration_in_words(double seconds) {
  const auto whole = std::max<Index>(std::llround(seconds), 1);
  if (whole < 100) return text(whole, " s");
  if (const Index tens = (whole + 5) / 10; tens < 60) return text(tens / 6, " min ", tens % 6 * 10, " s");
  const Index minutes = (whole + 30) / 60;
  return minutes < 100 ? text(minutes, " min") : text(minutes / 60, " h ", minutes % 60, " min");
}

}  // namespace tarn::training
