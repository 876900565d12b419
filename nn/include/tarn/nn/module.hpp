#pragma once

#include <tarn/autograd/files.hpp>
#include <tarn/autograd/gradcheck.hpp>

#include <concepts>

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

/// A tree of named parameters, buffers and child modules, with PyTorch's keys. Like a tensor's, a copy shares them.
/// A module keeps no activations, so in eval mode many threads can use it at once.
class Module {
 public:
  Module() = default;
  Module(const Module&) = default;
  Module(Module&&) = default;
  virtual ~Module() = default;

  /// The parameters of the whole tree, each once, in the order in which they were registered.
  std::vector<Tensor> parameters() const;
  /// The same with their keys, such as `0.weight`.
  NamedTensors named_parameters() const;
  /// All parameters and buffers, under each name that they have.
  NamedTensors named_tensors() const;
  /// The same without their history. They share their data with the module.
  TensorMap state_dict() const;
  /// Copies values in, converting dtypes. It accepts the prefixes `module.` and `_orig_mod.`, and a missing
  /// `num_batches_tracked`. A strict load that does not fit throws with all the keys at fault, and changes nothing.
  LoadReport load_state_dict(const TensorMap& state, const LoadOptions& options = {});

  /// Sets the mode of the whole tree. Modules start in training mode.
  void train(bool on = true);
  /// `train(false)`: dropout is off, and batch norm uses its running moments.
  void eval() { train(false); }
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
  const Children& children() const { return children_; }
  /// The module's own line when it is printed. The default is the name of its class.
  virtual std::string describe() const;

 protected:
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;

  /// Registers a tensor to be trained, and returns it.
  Tensor parameter(const std::string& name, const Tensor& value);
  /// Registers a tensor that is saved but not trained, and returns it.
  Tensor buffer(const std::string& name, const Tensor& value);
  /// Registers a child, and returns a reference that lasts as long as this module.
  template <std::derived_from<Module> M>
  M& add(const std::string& name, M child) {
    return add(name, std::make_unique<M>(std::move(child)));
  }
  template <std::derived_from<Module> M>
  M& add(const std::string& name, std::unique_ptr<M> child) {
    M* added = child.get();
    adopt(name, std::move(child));
    return *added;
  }

 private:
  void adopt(const std::string& name, std::shared_ptr<Module> child);
  void check_new_name(const std::string& name) const;
  void collect(const std::string& prefix, bool with_buffers, NamedTensors& into) const;

  NamedTensors parameters_, buffers_;
  Children children_;
  bool training_ = true;
};

/// Prints the tree, a module a line.
std::ostream& operator<<(std::ostream& out, const Module& module);

/// A module with one input and one output.
class Layer : public Module {
 public:
  /// What the layer computes. It is const, since a layer keeps no activations.
  virtual Tensor forward(const Tensor& x) const = 0;
  /// The same as `forward`.
  Tensor operator()(const Tensor& x) const { return forward(x); }

  /// The shape that `forward` gives. Pooling layers work it out. Other layers are run on floating zeros, as in eval
  /// mode, so a layer of your own that takes indices must override this.
  virtual Shape output_shape(const Shape& input) const;
};

/// A table of each layer's output shape and parameter count, for an input of the given shape.
std::string summary(const Layer& model, const Shape& input);

}  // namespace tarn::nn

namespace tarn {

/// Checks the gradients of the input and of all parameters, in float64. The layer keeps its values, but they count as
/// changed in place, so a result that was recorded before cannot run backward.
GradcheckReport gradcheck(const nn::Layer& layer, const Tensor& input, const GradcheckOptions& options = {});

}  // namespace tarn
