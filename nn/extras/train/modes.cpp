#include "modes.hpp"

#include <mutex>

namespace tarn::training {
namespace {

// A model's modes before the first InEvalMode, and how many of those it has now.
struct Borrowers {
  explicit Borrowers(nn::Module& model) : before(model) {}

  Modes before;
  int count = 0;
};

std::mutex borrowers_mutex;

std::map<const nn::Module*, Borrowers>& borrowers() {
  static std::map<const nn::Module*, Borrowers> by_model;
  return by_model;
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
  const std::lock_guard lock(borrowers_mutex);
  ++borrowers().try_emplace(model_, model).first->second.count;
  // A model that is in eval mode already is only read, since other threads may be calling it.
  for (const auto& [key, module] : model.named_modules()) {
    if (module->is_training()) module->eval();
  }
}

InEvalMode::~InEvalMode() {
  const std::lock_guard lock(borrowers_mutex);
  const auto found = borrowers().find(model_);
  if (--found->second.count > 0) return;
  found->second.before.restore();
  borrowers().erase(found);
}

}  // namespace tarn::training
