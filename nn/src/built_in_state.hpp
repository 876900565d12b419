#pragma once

#include <tarn/autograd/replay.hpp>
#include <tarn/nn/activations.hpp>

namespace tarn::nn {

/// A built-in layer's `forward` depends on its input and on members that tarn knows. This lists those of a whole tree.
class BuiltInState {
 public:
  /// Empty if the tree has a hook, a layer of another class, or a tensor that can change unnoticed or is the input.
  static graph::State of(const Layer& model, const Tensor& input);

 private:
  using AddMembers = void (*)(BuiltInState&, const Module&);
  template <class Exact, auto... Members>
  static std::pair<const std::type_info*, AddMembers> row();
  template <class Norm>
  static std::pair<const std::type_info*, AddMembers> row_of_norm();
  static AddMembers find_row(const Module& module);

  void add(const Module& module);
  void add(const Tensor& tensor);
  void add(double number);
  void add(Index number) { words_.push_back(static_cast<std::uint64_t>(number)); }
  void add(Approximate choice) { add(static_cast<Index>(choice)); }

  const core::Storage* input_ = nullptr;
  graph::State words_;
  bool is_known_ = true;
};

}  // namespace tarn::nn
