#pragma once

#include <tarn/core/random.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

struct Module::Identity {
  bool training = true;
  detail::HookList<ForwardHook> hooks{};
  std::weak_ptr<Identity> parent{};
  std::string name{};          ///< Among the parent's children.
  std::uint64_t revision = 0;  ///< Goes up when the module is assigned to, or gets another member or child.

  bool is_hooked() const { return !hooks.alive().empty(); }
};

/// While a model is traced, one of these is told of each module that is called or asked for its mode.
struct Witness {
  explicit Witness(std::function<void(const Module&)> listener) : tell(std::move(listener)) { current = this; }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() { current = nullptr; }

  static inline thread_local const Witness* current = nullptr;
  std::function<void(const Module&)> tell;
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
