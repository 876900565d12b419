// What the files behind Module and Layer have in common.
#pragma once

#include <tarn/autograd/owners.hpp>
#include <tarn/nn/inspect.hpp>

#include <set>

namespace tarn::nn {

/// Its name is that among the parent's children.
struct Module::SharedState : graph::Scope {
  bool is_hooked() const { return !hooks.alive().empty(); }

  bool training = true;
  detail::HookList<ForwardHook> hooks{};
  bool is_eval_until_fit = false;
  std::uint64_t id = next_serial();
  /// The parameters outside the tree that a call has used, each with what to say about it.
  std::map<std::weak_ptr<Node>, std::shared_ptr<const std::string>, std::owner_less<>> outsiders{};
};

/// Runs `work`, and puts the layer's key and description before the message of an Error.
void with_key_in_errors(const Layer& layer, core::Callback<> work);

/// One call of a whole model. It writes on each parameter that it uses whether the model lists it; see owners.hpp.
class ModelCall final : detail::RunningModel {
 public:
  ModelCall(const Module& model, std::span<const Tensor> inputs);
  ModelCall(const ModelCall&) = delete;
  ModelCall& operator=(const ModelCall&) = delete;
  ~ModelCall() { RunningModel::current() = nullptr; }

  /// This thread's, or null.
  static ModelCall* current() { return static_cast<ModelCall*>(RunningModel::current()); }
  /// Throws if a call of `module` or of one below it has used a parameter that is still outside it.
  static void check_whole(const Module& module);
  /// Throws if `module` is training although the model is not, because `eval` could not reach it.
  void check_mode(const Module& module) const;

  const Module* innermost;  ///< The layer that is running.

 private:
  void used(const Tensor& parameter, detail::Owner& owner) override;
  bool is_on_purpose(const Module& layer) const;

  const Module& model_;
  std::span<const Tensor> inputs_;
  int no_grads_ = core::modes().no_grads;
  std::uint64_t mark_;  // Stands for this model as its tree is now.
  std::optional<std::set<const Node*>> listed_;
};

}  // namespace tarn::nn
