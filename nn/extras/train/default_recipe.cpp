// docs/training.md gives these rules in words, and docs/performance.md what they reach.
#include <cmath>

#include "recipe.hpp"

namespace tarn::training {
namespace {

template <class T, class Value>
void unless_set(std::optional<T>& setting, const Value& value) {
  if (!setting) setting = value;
}

// Fewer validation examples than these would choose an epoch by luck: of a part that tarn holds out, and of the user's.
constexpr Index enough_to_choose = 200, too_few_to_choose = 20;

// In fewer epochs a model cannot learn the data by heart, so what guards against that only slows it.
constexpr Index long_run = 10;

// All layers of a trained network learn on. Few and small steps keep what they know.
bool is_fine_tuning(const nn::FitOptions& o) { return !o.model_onnx.empty() && !o.freeze; }

void choose_validation(nn::FitOptions& o, const DataOutline& data) {
  const bool is_users = data.validation > 0 || o.validation.has_value();
  // Small data is better spent on training. It gives a tenth only so that there is something to measure on.
  const Index least = data.test > 0 ? 10 * enough_to_choose : 100;
  const auto count = static_cast<double>(data.training);
  unless_set(o.validation, data.validation > 0 || data.training < least ? 0 : std::min(0.1, 10'000 / count));
  const Index held = data.validation > 0 ? data.validation : std::lround(*o.validation * count);
  unless_set(o.keep_best, held >= (is_users ? too_few_to_choose : enough_to_choose));
}

void choose_steps(nn::FitOptions& o, Index examples) {
  // Small data gets small batches, all of nearly one size.
  const Index wanted = examples < 500 ? 16 : examples < 2000 || is_fine_tuning(o) ? 32 : 64;
  unless_set(o.batch_size, examples < 500 ? core::ceil_div(examples, core::ceil_div(examples, wanted)) : wanted);
  const Index steps = core::ceil_div(examples, *o.batch_size);
  const Index epochs = is_fine_tuning(o) ? std::clamp<Index>(150 / steps, 2, 20)
                                         : std::clamp<Index>(2000 / steps, 3, o.freeze ? 50 : 500);
  unless_set(o.epochs, o.thorough ? 5 * epochs : epochs);
}

data::Augmentation augmentation_for(const nn::FitOptions& o, const DataOutline& data) {
  // Only a class is sure to stay what it is when an image moves.
  const bool is_image = data.input.size() == 3 && std::min(data.input[1], data.input[2]) >= 16;
  if (o.freeze || !data.has_one_label || !is_image || *o.epochs < long_run) return {};
  const Index side = std::min(data.input[1], data.input[2]);
  return {.shift = std::max<Index>(side / (*o.epochs < 30 ? 24 : 12), 1), .padding_mode = PadMode::replicate};
}

}  // namespace

void choose_recipe(nn::FitOptions& o, const DataOutline& data) {
  choose_validation(o, data);
  const double kept = data.validation > 0 ? 1 : 1 - *o.validation;
  choose_steps(o, std::max<Index>(static_cast<Index>(kept * static_cast<double>(data.training)), 1));
  unless_set(o.method, "adamw");
  const double from_scratch = o.method == "sgd"        ? 0.1
                              : o.method == "adadelta" ? 1
                              : o.method == "rmsprop"  ? 0.002
                                                       : 0.01;
  unless_set(o.lr, is_fine_tuning(o) ? from_scratch / 50 : from_scratch);
  const double decoupled_decay = *o.epochs < long_run ? 0.01 : 0.05;
  unless_set(o.weight_decay, o.method == "adamw" ? decoupled_decay : o.method == "sgd" ? 5e-4 : 0);
  unless_set(o.label_smoothing, data.has_classes && !o.loss ? 0.1 : 0);
  unless_set(o.augmentation, augmentation_for(o, data));
  unless_set(o.balance, nn::Balance::none);
  unless_set(o.seed, random_state().seed);
}

}  // namespace tarn::training
