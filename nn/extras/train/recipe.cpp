#include "recipe.hpp"

#include <tarn/optim/methods.hpp>
#include <tarn/optim/muon.hpp>

#include "../tasks/sweep.hpp"

namespace tarn {
NLOHMANN_JSON_SERIALIZE_ENUM(PadMode, {{PadMode::zeros, "zeros"},
                                       {PadMode::replicate, "replicate"},
                                       {PadMode::reflect, "reflect"}})
}  // namespace tarn

namespace tarn::nn {
NLOHMANN_JSON_SERIALIZE_ENUM(Balance,
                             {{Balance::none, "none"}, {Balance::weights, "weights"}, {Balance::sampling, "sampling"}})
}  // namespace tarn::nn

namespace tarn::data {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Augmentation, shift, flip, rotate, scale, crop_area, brightness, contrast, erase,
                                   mixup, padding_mode, move_targets)
}  // namespace tarn::data

namespace tarn::training {
namespace {

template <class Options, class Visit>
void each_setting(Options& o, Visit visit) {
  visit("epochs", o.epochs);
  visit("batch_size", o.batch_size);
  visit("method", o.method);
  visit("lr", o.lr);
  visit("weight_decay", o.weight_decay);
  visit("label_smoothing", o.label_smoothing);
  visit("balance", o.balance);
  visit("validation", o.validation);
  visit("keep_best", o.keep_best);
  visit("seed", o.seed);
}

// The last matrix gives the logits, whose sizes matter, so it is not orthogonalised.
std::unique_ptr<optim::Optimizer> make_muon(const std::vector<Tensor>& parameters, double lr, double decay) {
  optim::MuonOptions options{.lr = lr,
                             .weight_decay = decay,
                             .momentum = 0.9,
                             .ns_steps = 3,
                             .adjust_lr_fn = optim::AdjustLr::match_rms_adamw,
                             .orthogonalize = false};
  auto head = parameters.end();
  while (head != parameters.begin() && (--head)->dim() < 2) {
  }
  auto muon = std::make_unique<optim::Muon>(std::vector(head, parameters.end()), options);
  options.orthogonalize = true;
  if (head != parameters.begin()) muon->add_group(std::vector(parameters.begin(), head), options);
  return muon;
}

}  // namespace

void validate(const nn::FitOptions& o) {
  const auto within = [](const char* name, const auto& value, double low, double high) {
    check(!value || (static_cast<double>(*value) >= low && static_cast<double>(*value) <= high), "fit: `", name,
          "` must be from ", low, " to ", high, ", got ", value.value_or(0));
  };
  within("epochs", o.epochs, 1, 1e9);
  within("batch_size", o.batch_size, 1, 1e9);
  within("lr", o.lr, 1e-300, 1e300);
  within("weight_decay", o.weight_decay, 0, 1e300);
  within("label_smoothing", o.label_smoothing, 0, 1);
  within("validation", o.validation, 0, 1);
  within("frozen_layers", o.frozen_layers, 0, 1e9);
  within("minutes", o.minutes, 0.001, 1e6);
  if (o.augmentation) o.augmentation->validate();
  if (o.threshold) static_cast<void>(Goal(*o.threshold));
  check(!o.fold || (o.fold->count >= 2 && o.fold->number >= 1 && o.fold->number <= o.fold->count),
        "fit: a `fold` needs a count of 2 or more, and a number from 1 to that");
  const std::array methods{"adamw", "muon", "adam", "sgd", "rmsprop", "adadelta"};
  check(!o.method || std::count(methods.begin(), methods.end(), *o.method) > 0, "fit: `method` must be one of ",
        joined(methods), "; got ", o.method.value_or(""));
  check(o.optimizer == nullptr || !(o.method || o.lr || o.weight_decay),
        "fit: an `optimizer` of your own has its own rate and decay, so leave out `method`, `lr` and `weight_decay`");
  check(!o.loss || (o.label_smoothing.value_or(0) == 0 && o.balance != nn::Balance::weights),
        "fit: `label_smoothing` and class weights are for the default loss; put them into your own");
  check(!o.metric.measure == o.metric.name.empty() && o.metric.name != "loss",
        "fit: a `metric` needs a measure, and a name other than loss; got the name '", o.metric.name, "'");
  check(!o.normalize || o.normalization.empty(),
        "fit: give a `normalization`, or have it measured with `normalize`, but not both");
  check(!o.out.empty() || !(o.resume || o.overwrite || o.numbered),
        "fit: `resume`, `overwrite` and `numbered` need `out`");
  check(!o.freeze || (!o.transform && o.augmentation.value_or(data::Augmentation()) == data::Augmentation()),
        "fit: `freeze` runs the model once on each example, so it cannot have augmentation or a transform");
  check(!o.freeze || !o.progressive.value_or(false), "fit: `freeze` and `progressive` do not go together");
  check(!o.resume || !o.overwrite, "fit: `resume` and `overwrite` do not go together");
}

json recipe_of(const nn::FitOptions& o) {
  json recipe = o.augmentation ? json(*o.augmentation) : json::object();
  each_setting(o, [&](const char* name, const auto& value) {
    if (value) recipe[name] = *value;
  });
  if (o.thorough) recipe["thorough"] = true;
  if (o.freeze) recipe["freeze"] = true;
  if (o.progressive) recipe["progressive"] = *o.progressive;
  if (o.frozen_layers) recipe["frozen_layers"] = *o.frozen_layers;
  if (o.mirror) recipe["mirror"] = *o.mirror;
  if (o.fold) recipe["fold"] = {o.fold->number, o.fold->count, o.fold->seed};
  if (o.threshold) recipe["threshold"] = *o.threshold;
  if (o.positive) recipe["positive"] = *o.positive;
  // Functions cannot be compared, but one that is forgotten on resuming can be noticed.
  json& own = recipe["own parts"] = json::array();
  if (o.loss) own.push_back("loss");
  if (o.metric.measure) own.push_back("metric " + o.metric.name);
  if (o.optimizer != nullptr) own.push_back("optimizer");
  if (o.schedule) own.push_back("schedule");
  if (o.transform) own.push_back("transform");
  if (o.collate) own.push_back("collate");
  return recipe;
}

void read_recipe(const json& recipe, nn::FitOptions& o) {
  each_setting(o, [&]<class T>(const char* name, std::optional<T>& value) { value = recipe.at(name).get<T>(); });
  o.augmentation = recipe.get<data::Augmentation>();
  o.thorough = recipe.value("thorough", false);
  o.freeze = recipe.value("freeze", false);
  o.progressive = recipe.value("progressive", false);
  if (recipe.contains("frozen_layers")) o.frozen_layers = recipe["frozen_layers"].get<Index>();
  o.mirror = recipe.value("mirror", false);
  if (recipe.contains("fold")) o.fold = {recipe["fold"].at(0), recipe["fold"].at(1), recipe["fold"].at(2)};
  if (recipe.contains("threshold")) o.threshold = recipe["threshold"].get<std::string>();
  if (recipe.contains("positive")) o.positive = recipe["positive"].get<std::string>();
}

std::unique_ptr<optim::Optimizer> make_optimizer(const nn::FitOptions& o, const std::vector<Tensor>& parameters) {
  const double lr = *o.lr;
  const double decay = *o.weight_decay;
  if (o.method == "muon") return make_muon(parameters, lr, decay);
  if (o.method == "sgd")
    return std::make_unique<optim::SGD>(
        parameters, optim::SGDOptions{.lr = lr, .momentum = 0.9, .weight_decay = decay, .nesterov = true});
  if (o.method == "adam")
    return std::make_unique<optim::Adam>(parameters, optim::AdamOptions{.lr = lr, .weight_decay = decay});
  if (o.method == "rmsprop")
    return std::make_unique<optim::RMSprop>(parameters, optim::RMSpropOptions{.lr = lr, .weight_decay = decay});
  if (o.method == "adadelta")
    return std::make_unique<optim::Adadelta>(parameters, optim::AdadeltaOptions{.lr = lr, .weight_decay = decay});
  return std::make_unique<optim::AdamW>(parameters, optim::AdamWOptions{.lr = lr, .weight_decay = decay});
}

optim::Schedule usual_schedule(const nn::FitOptions& o, optim::Optimizer& optimizer, Index steps) {
  if (o.method != "muon")
    return optim::OneCycleLR(optimizer, *o.lr, steps, {.pct_start = 0.2, .cycle_momentum = o.method != "rmsprop"});
  // Muon's steps have a fixed length, so it needs only a short rise.
  return optim::LambdaLR(optimizer, [steps](Index step) {
    const double done = static_cast<double>(step) / static_cast<double>(steps);
    return std::min(0.02 + done / 0.05, (1 - done) / 0.95);
  });
}

}  // namespace tarn::training
