#pragma once

#include <tarn/autograd/files.hpp>

#include <set>

namespace tarn::optim {

/// Updates parameters from their gradients. Those with none, such as frozen ones, are left alone.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a gradient.
  void step();
  /// Forgets the gradients. Call it before each `backward`, or they add up.
  void zero_grad() const;

  /// Parameters come in groups, each with options of its own. Those given to the constructor are group 0.
  virtual std::size_t group_count() const = 0;
  /// A group's learning rate, which may be changed between steps.
  virtual double& lr(std::size_t group = 0) = 0;
  /// The momentum, or Adam's first beta. Null if the method has none.
  virtual double* momentum(std::size_t group) = 0;

  /// What the optimiser remembers of each parameter, under keys such as `0.step` and `0.exp_avg`.
  TensorMap state_dict() const;
  /// Restores that. It throws, changing nothing, if the state does not fit the parameters or is of another method.
  void load_state_dict(const TensorMap& state);

 protected:
  /// A parameter, and what is remembered of it.
  struct Slot {
    /// A remembered tensor of the parameter's shape and dtype, which starts as zeros.
    Tensor memory(const std::string& name);

    Tensor parameter;
    std::size_t group;
    Index steps = 0;  ///< Including the one being made.
    TensorMap memories{};
  };

  /// Makes a slot for each. Throws, naming `name`, if one has a slot already.
  void add_parameters(std::string_view name, const std::vector<Tensor>& parameters, std::size_t group);
  /// Updates one parameter in place. It runs under NoGrad.
  virtual void update(Slot& slot, const Tensor& grad) = 0;

  /// The memories that a slot has after a step, and those that it has with some options.
  struct MemoryNames {
    std::set<std::string> always{}, sometimes{};
  };
  /// What `load_state_dict` holds a state to. If there are none, it takes any.
  virtual MemoryNames memory_names() const { return {}; }

 private:
  std::vector<Slot> slots_;
};

/// An optimiser whose groups each have an Options, which has `lr`, `name` and `validate`.
template <class Options>
class OptimizerWith : public Optimizer {
 public:
  explicit OptimizerWith(const std::vector<Tensor>& parameters, const Options& options = {}) {
    add_group(parameters, options);
  }

  /// Adds more parameters. Throws if one is in a group already.
  void add_group(const std::vector<Tensor>& parameters, const Options& options) {
    options.validate();
    add_parameters(Options::name, parameters, groups_.size());
    groups_.push_back(options);
  }
  /// A group's options, which may be changed between steps.
  Options& options(std::size_t group = 0) {
    check(group < groups_.size(), Options::name, ": there is no group ", group, " among ", groups_.size());
    return groups_[group];
  }

  std::size_t group_count() const override { return groups_.size(); }
  double& lr(std::size_t group = 0) override { return options(group).lr; }
  double* momentum(std::size_t group) override {
    if constexpr (requires { groups_[0].momentum; }) return &options(group).momentum;
    if constexpr (requires { groups_[0].betas; }) return &options(group).betas.first;
    return nullptr;
  }

 private:
  std::vector<Options> groups_;
};

}  // namespace tarn::optim
