// docs/training.md, photos.md and pretrained.md give these rules in words, and docs/performance.md what they reach.
#include <tarn/autograd/math.hpp>
#include <tarn/nn/containers.hpp>

#include <cmath>

#include "../tasks/task.hpp"

namespace tarn::training {
namespace {

// Fewer validation examples than these would choose an epoch by luck: of a part that tarn holds out, and of the user's.
constexpr Index enough_to_choose = 200, too_few_to_choose = 20;

// In fewer epochs a model cannot learn the data by heart, so what guards against that only slows it.
constexpr Index long_run = 10;

// All layers of a trained network learn on. Few and small steps keep what they know.
bool is_fine_tuning(const nn::FitOptions& o) { return (o.pretrained || !o.model_onnx.empty()) && !o.freeze; }

bool learns_photos(const nn::FitOptions& o, const DataOutline& data) {
  return is_photo(data.input) && !data.has_indices && (data.has_one_label || data.has_tags) && !is_fine_tuning(o) &&
         !o.freeze;
}

void choose_validation(nn::FitOptions& o, const DataOutline& data) {
  // A threshold rests on the few examples near it.
  if (o.threshold && data.validation == 0)
    unless_set(o.validation, std::min(0.2, 10'000 / static_cast<double>(data.training)));
  const bool is_users = data.validation > 0 || o.validation.has_value();
  // Small data is better spent on training. It gives a tenth only so that there is something to measure on.
  const Index least = data.test > 0 ? 10 * enough_to_choose : 100;
  const auto count = static_cast<double>(data.training);
  const double most = learns_photos(o, data) ? 2000 : 10'000;  // Photos gain much from each further example.
  unless_set(o.validation, data.validation > 0 || data.training < least ? 0 : std::min(0.1, most / count));
  const Index held = data.validation > 0 ? data.validation : std::lround(*o.validation * count);
  unless_set(o.keep_best, held >= (is_users ? too_few_to_choose : enough_to_choose));
}

void choose_steps(nn::FitOptions& o, Index examples) {
  // Small data gets small batches, all of nearly one size.
  const Index wanted = examples < 500 ? 16 : examples < 2000 || is_fine_tuning(o) ? 32 : 64;
  unless_set(o.batch_size, examples < 500 ? core::ceil_div(examples, core::ceil_div(examples, wanted)) : wanted);
  const Index steps = core::ceil_div(examples, *o.batch_size);
  const Index epochs = is_fine_tuning(o) ? std::clamp<Index>((o.pretrained ? 250 : 150) / steps, 2, 20)
                                         : std::clamp<Index>(2000 / steps, 3, o.freeze ? 50 : 500);
  unless_set(o.epochs, o.thorough ? 5 * epochs : epochs);
}

// Muon's own work is the same for any batch, so much data gets large ones.
void choose_for_photos(nn::FitOptions& o, Index examples) {
  const Index epochs = std::clamp<Index>(std::lround(480'000 / static_cast<double>(examples)), 4, 80);
  unless_set(o.epochs, o.thorough ? epochs * 5 / 2 : epochs);
  if (examples >= 10'000) unless_set(o.batch_size, o.thorough ? 256 : 128);
  unless_set(o.method, "muon");
}

// A few pictures cannot improve on the early layers, which take much of the time.
void choose_for_pretrained(nn::FitOptions& o, const DataOutline& data, const PretrainedOutline& model) {
  unless_set(o.frozen_layers, data.training < 5000 ? model.early_layers : 0);
  unless_set(o.method, "muon");
  if (o.method == "muon") unless_set(o.lr, 0.015 * model.weight_size);
  if (o.method == "adamw" || o.method == "adam") unless_set(o.lr, 0.008 * model.weight_size);
  if (o.method == "muon") unless_set(o.weight_decay, 0.01);
  if (o.augmentation || !data.has_one_label || !is_photo(data.input)) return;
  o.augmentation = {.shift = std::min(data.input[1], data.input[2]) / 11,
                    .flip = data.may_mirror(),
                    .erase = 0.3,
                    .padding_mode = PadMode::reflect};
}

data::Augmentation augmentation_for_photos(Index epochs, const DataOutline& data) {
  if (epochs < 3) return {};
  const Index side = std::min(data.input[1], data.input[2]);
  return {.shift = side / (epochs < 20 ? 16 : 8),
          .flip = data.may_mirror(),
          .erase = epochs < 20 ? 0 : 0.5,
          .padding_mode = PadMode::reflect};
}

data::Augmentation augmentation_for(const nn::FitOptions& o, const DataOutline& data) {
  if (learns_photos(o, data)) return augmentation_for_photos(*o.epochs, data);
  if (data.is_sound && !o.freeze) return {.shift = data.input[1] / 20};
  // Only a class or a tag is sure to stay what it is when an image moves.
  const bool is_image = data.input.size() == 3 && std::min(data.input[1], data.input[2]) >= 16;
  if (o.freeze || !(data.has_one_label || data.has_tags) || !is_image || *o.epochs < long_run) return {};
  const Index side = std::min(data.input[1], data.input[2]);
  return {.shift = std::max<Index>(side / (*o.epochs < 30 ? 24 : 12), 1),
          .flip = data.may_mirror(),
          .padding_mode = PadMode::replicate};
}

}  // namespace

PretrainedOutline PretrainedOutline::of(nn::Module& model, const Shape& input) {
  PretrainedOutline outline;
  std::vector<double> sizes;
  for (const Tensor& weight : model.parameters()) {
    const double size = weight.dim() >= 2 ? std::sqrt(pow(weight.detach(), 2).mean().item<double>()) : 0;
    if (size > 0) sizes.push_back(size);
  }
  std::sort(sizes.begin(), sizes.end());
  if (!sizes.empty()) outline.weight_size = sizes[sizes.size() / 2];

  if (typeid(model) != typeid(nn::Sequential) || input.size() != 3) return outline;
  Shape shape = input.with(0, 1);
  for (const nn::Layer& layer : static_cast<nn::Sequential&>(model)) {
    shape = layer.output_shape(shape);
    if (shape.size() != 4 || shape[2] < std::max<Index>(input[1] / 8, 2)) break;
    ++outline.early_layers;
  }
  return outline;
}

void choose_recipe(nn::FitOptions& o, const DataOutline& data, const PretrainedOutline& model) {
  data.task->choose_recipe(o, data);
  choose_validation(o, data);
  const double kept = data.validation > 0 ? 1 : 1 - *o.validation;
  const Index examples = std::max<Index>(static_cast<Index>(kept * static_cast<double>(data.training)), 1);
  if (learns_photos(o, data)) choose_for_photos(o, examples);
  if (o.pretrained && !o.freeze) choose_for_pretrained(o, data, model);
  // With hundreds of features, even one layer can learn a few examples by heart.
  if (o.pretrained && o.freeze && o.method.value_or("adamw") == "adamw")
    unless_set(o.weight_decay, std::clamp(500 / static_cast<double>(examples), 0.01, 1.0));
  choose_steps(o, examples);
  unless_set(o.method, "adamw");
  const double from_scratch = o.method == "sgd"        ? 0.1
                              : o.method == "adadelta" ? 1
                              : o.method == "rmsprop"  ? 0.002
                              : o.method == "muon"     ? 0.015
                                                       : 0.01;
  unless_set(o.lr, is_fine_tuning(o) ? from_scratch / 50 : from_scratch);
  const double decoupled_decay = *o.epochs < long_run ? 0.01 : 0.05;
  unless_set(o.weight_decay, o.method == "adamw"  ? decoupled_decay
                             : o.method == "muon" ? 0.2
                             : o.method == "sgd"  ? 5e-4
                                                  : 0);
  unless_set(o.label_smoothing, data.task->has_classes() && !o.loss ? 0.1 : 0);
  if (!o.augmentation) o.augmentation = augmentation_for(o, data);
  unless_set(o.balance, nn::Balance::none);
  unless_set(o.seed, random_state().seed);
}

}  // namespace tarn::training
