// Switching a model between training and eval mode, without losing which of its layers the user has frozen.
#pragma once

#include <tarn/nn/module.hpp>

namespace tarn::training {

/// The mode that each module of a model has now.
class Modes {
 public:
  explicit Modes(nn::Module& model);

  /// Gives each module that still exists that mode again.
  void restore() const;

 private:
  struct Entry {
    nn::Module* module;
    std::weak_ptr<const void> lifetime;
    bool trains, is_eval_until_fit;
  };
  std::vector<Entry> entries_;  // Parents first, as a parent's mode reaches its children.
};

/// Keeps a model in eval mode while it exists. Several threads may each have one, and the last restores the modes.
class InEvalMode {
 public:
  explicit InEvalMode(nn::Module& model);
  InEvalMode(const InEvalMode&) = delete;
  InEvalMode& operator=(const InEvalMode&) = delete;
  ~InEvalMode();

 private:
  const nn::Module* model_;
};

}  // namespace tarn::training
