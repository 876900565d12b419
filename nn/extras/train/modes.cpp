#include "modes.hpp"

#include <mutex>

namespace tarn::training {
namespace {

struct Evaluation {
  explicit Evaluation(nn::Module& model) : before(model) {}

  Modes before;
  int users = 0;
};

struct Evaluations {
  std::mutex mutex;
  std::map<const nn::Module*, Evaluation> by_model;
};

Evaluations& evaluations() {
  static Evaluations under_way;
  return under_way;
}

}  // namespace

Modes::Modes(nn::Module& model) {
  for (const auto& [key, module] : model.named_modules())
    entries_.push_back({module, module->lifetime(), module->is_training(), module->is_eval_until_fit()});
}

void Modes::restore() const {
  for (const auto& [module, lifetime, trains, is_eval_until_fit] : entries_) {
    if (lifetime.expired()) continue;
    if (module->is_training() != trains) module->train(trains);
    if (is_eval_until_fit && !module->is_eval_until_fit()) module->eval_until_fit();
  }
}

InEvalMode::InEvalMode(nn::Module& model) : model_(&model) {
  const std::lock_guard lock(evaluations().mutex);
  ++evaluations().by_model.try_emplace(model_, model).first->second.users;
  // A model that is in eval mode already is only read, since other threads may be calling it.
  for (const auto& [key, module] : model.named_modules()) {
    if (module->is_training()) module->eval();
  }
}

InEvalMode::~InEvalMode() {
  const std::lock_guard lock(evaluations().mutex);
  const auto found = evaluations().by_model.find(model_);
  if (--found->second.users > 0) return;
  found->second.before.restore();
  evaluations().by_model.erase(found);
}

}  // namespace tarn::training
