// A module's `forward` may take and give any number of tensors. Code that serves all models sees them as lists.
#pragma once

#include <tarn/nn/module.hpp>

#include <tuple>

namespace tarn::nn {

/// A model's outputs, given its inputs.
using Forward = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

}  // namespace tarn::nn

namespace tarn::detail {

/// Calls a module by its `operator()` if it has one, and else by its `forward`.
template <class M, class... Arguments>
decltype(auto) call_model(M& model, Arguments&&... arguments) {
  if constexpr (std::invocable<M&, Arguments...>) {
    return model(std::forward<Arguments>(arguments)...);
  } else {
    return model.forward(std::forward<Arguments>(arguments)...);
  }
}

/// Looks out for layers that the model has forgotten to add, as the call of a Layer does.
void call_as_model(const nn::Module& model, const std::vector<Tensor>& inputs, core::Callback<> call);

inline std::vector<Tensor> as_list(const Tensor& output) { return {output}; }
inline std::vector<Tensor> as_list(std::vector<Tensor> outputs) { return outputs; }
template <class Tuple, std::size_t = std::tuple_size<Tuple>::value>
std::vector<Tensor> as_list(const Tuple& outputs) {
  return std::apply([](const auto&... each) { return std::vector<Tensor>{each...}; }, outputs);
}

/// Moves one input after another from the list to the arguments.
template <class M, class... Taken>
std::vector<Tensor> call_with_list(M& model, const std::vector<Tensor>& inputs, const Taken&... taken) {
  constexpr std::size_t count = sizeof...(Taken);
  constexpr std::size_t most_inputs = 8;
  if constexpr (requires { model.forward(taken...); }) {
    if (inputs.size() == count) return as_list(call_model(model, taken...));
  }
  if constexpr (count < most_inputs) {
    if (inputs.size() > count) return call_with_list(model, inputs, taken..., inputs[count]);
  }
  fail(model.describe(), ": it has no forward that takes ", inputs.size(), inputs.size() == 1 ? " tensor" : " tensors");
}

}  // namespace tarn::detail

namespace tarn::nn {

/// The `forward` of a model, which must outlive the result. It takes up to 8 tensors, or a vector of them, and gives a
/// tensor, or a pair, tuple, array or vector of them.
template <std::derived_from<Module> M>
Forward forward_of(M& model) {
  return [&model](const std::vector<Tensor>& inputs) {
    if constexpr (std::derived_from<M, Layer>) {
      if (inputs.size() == 1) return std::vector{static_cast<const Layer&>(model)(inputs[0])};
    }
    std::vector<Tensor> outputs;
    detail::call_as_model(model, inputs, [&] {
      if constexpr (requires { model.forward(inputs); }) {
        outputs = detail::as_list(detail::call_model(model, inputs));
      } else {
        outputs = detail::call_with_list(model, inputs);
      }
    });
    return outputs;
  };
}

}  // namespace tarn::nn
