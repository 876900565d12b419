#pragma once

#include <tarn/autograd/gradcheck.hpp>
#include <tarn/autograd/safetensors.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/special_members.hpp>

#include <concepts>

namespace tarn::graph {
struct Scope;
}  // namespace tarn::graph

namespace tarn::nn {
class Module;
}  // namespace tarn::nn

namespace tarn::detail {

/// C++ may make a call's arguments in any order, and each layer draws its weights as it is made. This gives those that
/// were made for the call the weights that they would have drawn from left to right. Some may be null.
void draw_in_order(std::initializer_list<const nn::Module*> arguments);

}  // namespace tarn::detail

namespace tarn::nn {

/// For `Module::load_state_dict`.
struct LoadOptions {
  bool strict = true;  ///< If false, load what fits and report the rest, as for a model with a new head.
};

/// The keys that a load left alone.
struct LoadReport {
  std::vector<std::string> missing, unexpected, misshapen;
};

/// Prints the keys of each kind, or that all matched.
std::ostream& operator<<(std::ostream& out, const LoadReport& report);

/// Gets a layer's input and output, and gives the output to use, or an undefined tensor to keep it.
using ForwardHook = std::function<Tensor(const Tensor& input, const Tensor& output)>;

/// A tree of named parameters, buffers and child modules, with PyTorch's keys. A copy shares their data, the mode and
/// the hooks. A module keeps no activations, so in eval mode many threads can use it at once.
class Module {
 public:
  Module();
  Module(const Module& other);
  Module(Module&& other) noexcept;
  virtual ~Module();

  /// The parameters of the whole tree, each once, in the order in which they were registered.
  std::vector<Tensor> parameters() const;
  /// The same with their keys, such as `0.weight`.
  NamedTensors named_parameters() const;
  /// The buffers of the whole tree, each once, with their keys.
  NamedTensors named_buffers() const;
  /// All parameters and buffers, under each name that they have.
  NamedTensors named_tensors() const;
  /// The same without their history. They share their data with the module. Throws if `forward` has used a parameter
  /// that is missing from them, because its layer was not given to `add`.
  TensorMap state_dict() const;
  /// Copies values in, converting dtypes. It accepts the prefixes `module.` and `_orig_mod.`, a missing
  /// `num_batches_tracked`, and a tied tensor under just one of its keys. A strict load that does not fit throws with
  /// all the keys at fault, and changes nothing.
  LoadReport load_state_dict(const TensorMap& state, const LoadOptions& options = {});

  /// Sets the mode of the whole tree. Modules start in training mode.
  void train(bool on = true);
  /// `train(false)`: dropout is off, and batch norm uses its running moments.
  void eval() { train(false); }
  /// `eval()` for a module that nobody has frozen, as one that was just loaded: `fit` trains it all the same.
  void eval_until_fit();
  /// Whether the mode is still the one that `eval_until_fit` set.
  bool is_eval_until_fit() const;
  /// The mode, for a `forward` that depends on it.
  bool is_training() const;
  /// Converts floating parameters and buffers in place.
  void to(DType dtype);
  /// Forgets the gradients of all parameters.
  void zero_grad() const;
  /// Freezes or unfreezes all parameters.
  void requires_grad_(bool on) const;

  using Children = std::vector<std::pair<std::string, std::shared_ptr<Module>>>;
  /// The direct children, in the order in which they were added.
  const Children& children() const;
  /// This module under the key "", and then each one below it, once, parents first.
  std::vector<std::pair<std::string, Module*>> named_modules();
  std::vector<std::pair<std::string, const Module*>> named_modules() const;
  /// The module's own line when it is printed. The default is the name of its class.
  virtual std::string describe() const;
  /// Its place in a tree, which its copies share.
  const graph::Scope& scope() const;
  /// For what borrows this module: it expires when this very object ends or is moved from.
  std::weak_ptr<const void> lifetime() const { return lifetime_; }

 protected:
  /// A child that is assigned to keeps its mode and hooks. Throws if `other` is of another class than that child.
  Module& operator=(const Module& other);
  Module& operator=(Module&& other);  // NOLINT(performance-noexcept-move-constructor)

  /// Registers a tensor to be trained, and returns it for a member to keep. Assigning to that member later replaces the
  /// parameter, but assigning to a copy of it does not. An undefined value keeps the place for one.
  Tensor parameter(const std::string& name, const Tensor& value);
  /// The same for a tensor that is saved but not trained.
  Tensor buffer(const std::string& name, const Tensor& value);
  /// Registers a child, and returns a reference that lasts as long as this module.
  template <std::derived_from<Module> M>
  M& add(const std::string& name, M child) {
    M* added = new M(std::move(child));
    adopt(name, owning(added));
    return *added;
  }
  template <std::derived_from<Module> M>
  M& add(const std::string& name, std::unique_ptr<M> child) {
    M* added = child.release();
    adopt(name, owning(added));
    return *added;
  }
  template <std::derived_from<Module> M>
  M& add(const std::string& name, const std::shared_ptr<M>& child) {
    adopt(name, child);
    return *child;
  }
  /// For containers: puts `child` in place of the one of that name, and in its mode.
  void replace_child(const std::string& name, const std::shared_ptr<Module>& child);
  /// For containers: lists a child of `parent` here too, and takes the mode of `parent`.
  void share_child(const Module& parent, const std::string& name);

 private:
  friend class Layer;
  friend class ModelCall;
  friend class Compiled;
  friend class BuiltInState;
  friend void detail::draw_in_order(std::initializer_list<const Module*> arguments);

  // What copies share: the mode, the hooks and the place in a tree.
  struct SharedState;

  // Whether this module is whole after `other` is assigned to it through a base class.
  virtual bool can_become(const Module& other) const;
  // The module that this one only wraps, and whose mode it has, or else itself. Throws if that one has ended.
  virtual const Module& unwrapped() const { return *this; }
  // One kind of shared_ptr for all modules, as make_shared is slow to compile for each class.
  static std::shared_ptr<Module> owning(Module* module);
  static std::uint64_t next_serial();
  void check_new_name(const std::string& name) const;
  Tensor add_slot(const std::string& name, bool is_parameter, const Tensor& value);
  void adopt(const std::string& name, const std::shared_ptr<Module>& child);
  void place(const std::string& name, const std::shared_ptr<Module>& child);
  void collect(const std::string& prefix, bool parameters, bool buffers, NamedTensors& into) const;
  void take_slots(Module& other);
  void assign_tree(const Module& other);

  std::shared_ptr<SharedState> shared_;
  std::vector<std::shared_ptr<detail::Slot>> slots_;  // The parameters and buffers; see autograd/slot.hpp.
  Children children_;
  std::map<std::string, std::size_t> names_;       // With the position among the slots or the children.
  std::vector<std::shared_ptr<Module>> replaced_;  // References to them stay valid.
  std::shared_ptr<const void> lifetime_ = std::make_shared<char>();
  std::uint64_t serial_ = next_serial();  // Unique, and new after each assignment.
  bool is_child_ = false;
  bool is_original_ = false;   // It was neither copied nor moved to where it is.
  bool told_to_train_ = true;  // By a call on this very object, or on the one that it was copied from.
};

/// Prints the tree, a module a line.
std::ostream& operator<<(std::ostream& out, const Module& module);

/// A module with one input and one output.
class Layer : public Module {
 public:
  Layer() = default;
  Layer(const Layer&) = default;
  Layer(Layer&&) = default;

  /// What the layer computes. It is const, since a layer keeps no activations.
  virtual Tensor forward(const Tensor& x) const = 0;
  /// `forward` and then the hooks. An error gets the layer's key, and `summary` sees the call.
  Tensor operator()(const Tensor& x) const;

  /// While the handle lives, `hook` runs after each call of this layer. It may also return void.
  template <std::invocable<const Tensor&, const Tensor&> Hook>
  HookHandle register_forward_hook(Hook hook) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Hook, const Tensor&, const Tensor&>>) {
      return add_hook([hook](const Tensor& x, const Tensor& y) mutable { return hook(x, y), Tensor(); });
    } else {
      return add_hook(std::move(hook));
    }
  }
  /// Whether it has a forward hook.
  bool has_hooks() const;

  /// The shape that `forward` gives. Pooling layers work it out. Other layers are run on floating zeros, as in eval
  /// mode and without hooks, so a layer of your own that takes indices must override this.
  virtual Shape output_shape(const Shape& input) const;

 protected:
  /// `model[-1] = other` does not compile, since a Layer cannot change its class. Use `replace`.
  Layer& operator=(const Layer&) = default;
  Layer& operator=(Layer&&) = default;  // NOLINT(performance-noexcept-move-constructor)

  /// What `operator()` does around `forward`, for a layer that has another way in.
  Tensor call(const Tensor& x, core::Callback<Tensor&> compute) const;

 private:
  HookHandle add_hook(ForwardHook hook) const;
  // Whether a call from outside any other is one of a whole model, which should own all layers that it uses.
  virtual bool is_a_model() const { return true; }
};

/// A table of the layers that run on an input of the given shape, with their output shapes and parameter counts. It
/// marks those that are not in the model's tree. Layers run as in eval mode, and the random stream stays as it is.
std::string summary(const Layer& model, const Shape& input);

}  // namespace tarn::nn

namespace tarn {

/// Checks the gradients of the input and of all parameters, in float64. The layer keeps its values, but they count as
/// changed in place, so a result that was recorded before cannot run backward.
GradcheckReport gradcheck(const nn::Layer& layer, const Tensor& input, const GradcheckOptions& options = {});
/// The same for second derivatives.
GradcheckReport gradgradcheck(const nn::Layer& layer, const Tensor& input, const GradcheckOptions& options = {});

}  // namespace tarn
