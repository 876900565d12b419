#pragma once

#include <tarn/nn/module.hpp>

#include <limits>

namespace tarn::nn {

/// A function as a layer. It owns no parameters, so in a model it should use none that the model does not list.
class Lambda : public Layer {
 public:
  explicit Lambda(std::function<Tensor(const Tensor&)> function);
  Tensor forward(const Tensor& x) const override { return function_(x); }

 private:
  bool is_a_model() const override { return false; }

  std::function<Tensor(const Tensor&)> function_;
};

}  // namespace tarn::nn

namespace tarn::detail {

/// A module, a pointer to one, or a function of a tensor, as a container of `Base` keeps it.
template <class Base, class Item>
std::shared_ptr<Base> as_shared(Item& item) {
  if constexpr (std::derived_from<Item, nn::Module>) {
    return std::shared_ptr<Base>(static_cast<Base*>(new Item(std::move(item))));
  } else if constexpr (std::invocable<Item, const Tensor&>) {
    return std::make_shared<nn::Lambda>(std::move(item));
  } else {
    return std::move(item);
  }
}

/// The module that such an item is, or that it alone points to.
template <class Item>
const nn::Module* module_in(const Item& item) {
  if constexpr (std::derived_from<Item, nn::Module>) {
    return &item;
  } else if constexpr (requires { item.use_count(); }) {
    return item.use_count() == 1 ? item.get() : nullptr;
  } else if constexpr (requires { item.get_deleter(); }) {
    return item.get();
  } else {
    return nullptr;
  }
}

}  // namespace tarn::detail

namespace tarn::nn {

/// Modules with the keys 0, 1, 2 and so on, for a `forward` of one's own to loop over. M is their common base.
template <std::derived_from<Module> M = Layer>
class ModuleList : public Module {
 public:
  /// Takes a module, a unique_ptr or shared_ptr to one, or a function of a tensor.
  template <class Item>
  void push_back(Item item) {
    items_.emplace_back(add(std::to_string(size()), detail::as_shared<M>(item)));
  }
  /// Puts such an item in place of module `i`, and in its mode. References to the old one stay valid.
  template <class Item>
  void replace(Index i, Item item) {
    const std::size_t at = position(i);
    const std::shared_ptr<M> module = detail::as_shared<M>(item);
    replace_child(std::to_string(at), module);
    items_[at] = *module;
  }
  /// The number of modules.
  Index size() const { return std::ssize(items_); }
  /// Module `i`; a negative `i` counts from the end.
  M& operator[](Index i) const { return items_[position(i)]; }
  /// For loops such as `for (const Layer& layer : list)`.
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  std::string describe() const override { return "ModuleList"; }

 private:
  std::size_t position(Index i) const {
    check(i >= -size() && i < size(), "ModuleList: there is no module ", i, " among ", size());
    return static_cast<std::size_t>(i < 0 ? i + size() : i);
  }

  std::vector<std::reference_wrapper<M>> items_;
};

/// Layers applied one after another, with the keys 0, 1, 2 and so on.
class Sequential : public Layer {
 public:
  /// Takes layers, unique_ptrs or shared_ptrs to them, or functions of a tensor.
  template <class... Layers>
  requires(!(sizeof...(Layers) == 1 &&
             (std::derived_from<Layers, Sequential> && ...))) explicit Sequential(Layers... layers) {
    detail::draw_in_order({detail::module_in(layers)...});
    (append(detail::as_shared<Layer>(layers)), ...);
  }
  TARN_DECLARE_SPECIAL_MEMBERS(Sequential);

  /// Takes the layers of a subclass that only has a constructor of its own.
  template <std::derived_from<Sequential> S>
  requires(!std::same_as<S, Sequential> &&
           std::same_as<decltype(&S::forward), Tensor (Sequential::*)(const Tensor&) const>) Sequential&
  operator=(const S& other) {
    return *this = Sequential(other);
  }

  /// Appends one such.
  template <class L>
  void push_back(L layer) {
    append(detail::as_shared<Layer>(layer));
  }
  /// Puts one such in place of layer `i`, and in its mode. References to the old layer stay valid.
  template <class L>
  void replace(Index i, L layer) {
    put(i, detail::as_shared<Layer>(layer));
  }
  /// The number of layers.
  Index size() const { return std::ssize(layers_); }
  /// Layer `i`; a negative `i` counts from the end.
  Layer& operator[](Index i) const { return layers_[position(i)]; }
  /// Layers [start, stop), shared and under the keys that they have here. Bounds may be negative and are clamped.
  Sequential slice(Index start, Index stop = std::numeric_limits<Index>::max()) const;

  /// What a range-based loop needs.
  struct Iterator {
    /// The layer.
    Layer& operator*() const { return (*layers)[i]; }
    Iterator& operator++() { return ++i, *this; }
    bool operator==(const Iterator&) const = default;

    const Sequential* layers;
    Index i;
  };
  /// For loops such as `for (const auto& layer : model)`.
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  Tensor forward(const Tensor& input) const override;
  Shape output_shape(const Shape& input) const override;

 private:
  std::size_t position(Index i) const;
  void append(const std::shared_ptr<Layer>& layer);
  void put(Index i, const std::shared_ptr<Layer>& layer);

  std::vector<std::reference_wrapper<Layer>> layers_;
  Index first_key_ = 0;  // Not 0 in a slice.
};

/// body(x) + shortcut(x). An empty shortcut is the identity.
class Residual : public Layer {
 public:
  explicit Residual(Sequential body_layers, Sequential shortcut_layers = Sequential());

  Tensor forward(const Tensor& x) const override;

  Sequential& body;
  Sequential& shortcut;
};

/// Layers that all get the same input. Their keys are `branches.0`, `branches.1` and so on.
class Branches : public Layer {
 public:
  Sequential& branches;

 protected:
  /// Each layer of `layers` is a branch.
  Branches(const char* name, Sequential layers);
};

/// The product of the branches' outputs, which broadcast. With an Identity for one, the other is a gate.
struct Multiply : Branches {
  explicit Multiply(Sequential layers) : Branches("Multiply", std::move(layers)) {}
  Tensor forward(const Tensor& x) const override;
};

/// The branches' outputs, joined along an axis.
struct Concat : Branches {
  explicit Concat(Sequential layers, Index axis = 1) : Branches("Concat", std::move(layers)), dim(axis) {}
  Tensor forward(const Tensor& x) const override;
  Index dim;
};

}  // namespace tarn::nn
