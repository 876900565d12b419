#pragma once

#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// Layers applied one after another, with the keys 0, 1, 2 and so on. Where the result is the same, a convolution,
/// batch norm and ReLU that follow one another are run in fewer passes.
class Sequential : public Layer {
 public:
  /// Takes layers, or unique_ptrs to them.
  template <class... Layers>
  requires(!(sizeof...(Layers) == 1 &&
             (std::derived_from<Layers, Sequential> && ...))) explicit Sequential(Layers... layers) {
    (push_back(std::move(layers)), ...);
  }

  /// Appends a layer, or a unique_ptr to one.
  template <class L>
  void push_back(L layer) {
    layers_.push_back(&add(std::to_string(size()), std::move(layer)));
  }
  /// The number of layers.
  Index size() const { return std::ssize(layers_); }
  /// Layer `i`; a negative `i` counts from the end.
  Layer& operator[](Index i) const;

  Tensor forward(const Tensor& input) const override;
  Shape output_shape(const Shape& input) const override;

 private:
  std::vector<Layer*> layers_;
};

/// Modules with the keys 0, 1, 2 and so on, for a `forward` of one's own to loop over. M is their common base.
template <std::derived_from<Module> M = Layer>
class ModuleList : public Module {
 public:
  /// Takes a module, or a unique_ptr to one.
  template <class Item>
  void push_back(Item item) {
    items_.emplace_back(add(std::to_string(size()), std::move(item)));
  }
  /// The number of modules.
  Index size() const { return std::ssize(items_); }
  /// Module `i`; a negative `i` counts from the end.
  M& operator[](Index i) const {
    check(i >= -size() && i < size(), "ModuleList: there is no module ", i, " among ", size());
    return items_[static_cast<std::size_t>(i < 0 ? i + size() : i)];
  }
  /// For loops such as `for (const Layer& layer : list)`.
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  std::string describe() const override { return "ModuleList"; }

 private:
  std::vector<std::reference_wrapper<M>> items_;
};

/// body(x) + shortcut(x). An empty shortcut is the identity.
class Residual : public Layer {
 public:
  explicit Residual(Sequential body_layers, Sequential shortcut_layers = Sequential())
      : body(add("body", std::move(body_layers))), shortcut(add("shortcut", std::move(shortcut_layers))) {}

  Tensor forward(const Tensor& x) const override;

  Sequential& body;
  Sequential& shortcut;
};

}  // namespace tarn::nn
