#pragma once

#include <tarn/autograd/replay.hpp>
#include <tarn/nn/inspect.hpp>

namespace tarn::nn {

/// Its name is that among the parent's children.
struct Module::SharedState : graph::Scope {
  bool training = true;
  detail::HookList<ForwardHook> hooks{};
  bool is_eval_until_fit = false;
  /// The parameters outside the tree that a call has used, each with what to say about it.
  std::map<std::weak_ptr<detail::Slot>, std::string, std::owner_less<>> outsiders{};

  bool is_hooked() const { return !hooks.alive().empty(); }
};

/// Runs `work`, and puts the layer's key and description before the message of an Error.
void with_key_in_errors(const Layer& layer, core::Callback<> work);

}  // namespace tarn::nn
