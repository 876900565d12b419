#include "built_in_state.hpp"

#include <tarn/nn/conv.hpp>
#include <tarn/nn/layers.hpp>
#include <tarn/nn/norm.hpp>
#include <tarn/nn/pooling.hpp>
#include <tarn/nn/whiten.hpp>

#include <bit>
#include <unordered_map>

#include "shared_state.hpp"

namespace tarn::nn {

graph::State BuiltInState::of(const Layer& model, const Tensor& input) {
  BuiltInState state;
  if (input.defined()) state.input_ = input.array().storage().get();
  state.add(model);
  return state.is_known_ ? std::move(state.words_) : graph::State();
}

template <class Exact, auto... Members>
std::pair<const std::type_info*, BuiltInState::AddMembers> BuiltInState::row() {
  return {&typeid(Exact), []([[maybe_unused]] BuiltInState& state, [[maybe_unused]] const Module& module) {
            (state.add(static_cast<const Exact&>(module).*Members), ...);
          }};
}

template <class Norm>
std::pair<const std::type_info*, BuiltInState::AddMembers> BuiltInState::row_of_norm() {
  return row<Norm, &Norm::weight, &Norm::bias, &Norm::running_mean, &Norm::running_var, &Norm::num_batches_tracked>();
}

// Each class with all of its public members. The private ones change only if the layer is assigned to. A class that is
// left out, or a subclass, is only slower.
BuiltInState::AddMembers BuiltInState::find_row(const Module& module) {
  static const auto* const rows = new std::unordered_map<const std::type_info*, AddMembers>{
      row<Sequential>(),
      row<Residual>(),
      row<Multiply>(),
      row<Concat, &Concat::dim>(),
      row<Identity>(),
      row<Flatten>(),
      row<Dropout>(),
      row<Dropout2d>(),
      row<Upsample>(),
      row<Linear, &Linear::weight, &Linear::bias>(),
      row<Conv1d, &Conv::weight, &Conv::bias>(),
      row<Conv2d, &Conv::weight, &Conv::bias>(),
      row<Conv3d, &Conv::weight, &Conv::bias>(),
      row<Whiten2d, &Whiten2d::weight, &Whiten2d::is_measured>(),
      row<GroupNorm, &GroupNorm::weight, &GroupNorm::bias>(),
      row_of_norm<BatchNorm1d>(),
      row_of_norm<BatchNorm2d>(),
      row_of_norm<BatchNorm3d>(),
      row<MaxPool1d>(),
      row<MaxPool2d>(),
      row<MaxPool3d>(),
      row<AvgPool1d>(),
      row<AvgPool2d>(),
      row<AvgPool3d>(),
      row<LPPool1d>(),
      row<LPPool2d>(),
      row<LPPool3d>(),
      row<AdaptiveMaxPool1d>(),
      row<AdaptiveMaxPool2d>(),
      row<AdaptiveMaxPool3d>(),
      row<AdaptiveAvgPool1d>(),
      row<AdaptiveAvgPool2d>(),
      row<AdaptiveAvgPool3d>(),
      row<ReLU>(),
      row<ReLU6>(),
      row<SiLU>(),
      row<Mish>(),
      row<Tanh>(),
      row<Sigmoid>(),
      row<Hardsigmoid>(),
      row<Hardswish>(),
      row<GELU, &GELU::approximate>(),
      row<ELU, &ELU::alpha>(),
      row<LeakyReLU, &LeakyReLU::negative_slope>(),
      row<Softmax, &Softmax::dim>(),
      row<LogSoftmax, &LogSoftmax::dim>(),
  };
  const auto found = rows->find(&typeid(module));
  return found != rows->end() ? found->second : nullptr;
}

void BuiltInState::add(const Module& module) {
  const AddMembers add_members = find_row(module);
  is_known_ = is_known_ && add_members != nullptr && !module.shared_->is_hooked();
  if (!is_known_) return;
  words_.insert(words_.end(), {module.serial_, module.shared_->training ? 1U : 0U, module.children_.size()});
  add_members(*this, module);
  for (const auto& [name, child] : module.children_) add(*child);
}

// No other tensor can have this address for as long as a plan holds the memory.
void BuiltInState::add(const Tensor& tensor) {
  if (!tensor.defined()) return add(Index{0});
  const Array& values = tensor.array();
  is_known_ = is_known_ && !values.storage()->is_lent() && values.storage().get() != input_;
  words_.insert(words_.end(), {reinterpret_cast<std::uintptr_t>(values.bytes()), values.storage()->revision()});
  add(Index{values.rank()});
  for (int axis = 0; axis < values.rank(); ++axis) {
    add(values.shape()[axis]);
    add(values.strides()[axis]);
  }
}

void BuiltInState::add(double number) { words_.push_back(std::bit_cast<std::uint64_t>(number)); }

}  // namespace tarn::nn
