// C++ cannot list a struct's members, so a model cannot know of a layer that was not given to `add`. But it can see
// what its `forward` uses. autograd/owners.hpp is for the calls that do not come through here.
#pragma once

#include <tarn/autograd/slot.hpp>
#include <tarn/nn/module.hpp>

#include <set>

namespace tarn::nn {

/// What an error says of a parameter whose layer was not given to `add`.
std::string forgotten(const std::string& parameter, const Tensor& value, const std::string& layer);

/// One call of a whole model, which looks out for layers that are not in its tree.
class ModelCall final : detail::Slot::Observer {
 public:
  ModelCall(const Layer& model, const Tensor& input);
  ModelCall(const ModelCall&) = delete;
  ModelCall& operator=(const ModelCall&) = delete;
  ~ModelCall();

  /// This thread's, or null.
  static ModelCall* current() { return static_cast<ModelCall*>(detail::Slot::observer()); }
  /// Throws if a call of `module` or of one below it has used a parameter that is still outside it.
  static void check_whole(const Module& module);
  /// Says that a module has lost a child or a member, so that what was known to be inside may not be.
  static void forget_members();

  /// Throws if `module` is training although the model is not, because `eval` could not reach it.
  void check_mode(const Module& module) const;
  /// The model's output. If a parameter was outside, running backward through it throws.
  Tensor guarded(const Tensor& output) const;

  /// Notes the layer that is running, and returns the one that was.
  const Layer& enter(const Layer& layer);
  void return_to(const Layer& layer) { innermost_ = &layer; }

 private:
  void used(const Tensor& tensor, const std::shared_ptr<detail::Slot>& slot) override;
  bool is_on_purpose(const Module& layer) const;

  const Layer* innermost_;
  const Layer& model_;
  const Tensor& input_;
  int no_grads_ = core::modes().no_grads;
  std::uint64_t mark_;
  std::optional<std::set<const Array*>> listed_;
  std::string untrained_;
};

}  // namespace tarn::nn
