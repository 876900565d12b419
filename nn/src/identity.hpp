#pragma once

#include <tarn/autograd/replay.hpp>
#include <tarn/core/random.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// Its name is that among the parent's children.
struct Module::Identity : graph::Scope {
  bool training = true;
  detail::HookList<ForwardHook> hooks{};
  bool is_eval_until_fit = false;
  /// The parameters outside the tree that a call has used, each with what to say about it.
  std::map<std::weak_ptr<detail::Slot>, std::string, std::owner_less<>> outsiders{};

  bool is_hooked() const { return !hooks.alive().empty(); }
};

/// While one exists, the layers of this thread run only to show their output shapes: as in eval mode, without hooks,
/// and with a random stream of their own.
struct Rehearsal {
  using Listener = std::function<void(const Layer&, const Shape& output)>;

  /// `heard` is told of each call of a layer, when that ends.
  explicit Rehearsal(Listener heard = {});
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  /// The innermost of this thread, or null.
  static const Rehearsal* current();
  /// `layer.output_shape`, with the layer's key in an error.
  static Shape output_shape(const Layer& layer, const Shape& input);
  /// The same for all copies of a module.
  static const void* identity_of(const Module& module) { return module.identity_.get(); }
  /// Whether a module would do more in a real call.
  static bool has_hooks(const Module& module) { return module.identity_->is_hooked(); }

  Listener listener;

 private:
  const Rehearsal* outer_;
  NoGrad no_grad_;
  RandomScope stream_{RandomState{}};
};

}  // namespace tarn::nn
