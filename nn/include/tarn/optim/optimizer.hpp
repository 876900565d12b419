#pragma once

#include <tarn/autograd/files.hpp>

#include <set>

namespace tarn::optim {

/// Updates parameters from their gradients. Those with none are left alone.
class Optimizer {
 public:
  Optimizer();
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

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

  /// Whether a tensor is among its parameters.
  bool updates(const Tensor& parameter) const { return given_.contains(&parameter.array()); }
  /// Undoes what schedules have made of the rates, so that a new one starts afresh. A rate set by hand since then
  /// stays.
  void forget_schedules();

  /// What the optimiser remembers of each parameter, under keys such as `0.step` and `0.exp_avg`, and each group's
  /// numeric options, under keys such as `group.0.lr`.
  TensorMap state_dict() const;
  /// Restores that; the options stay if the state has none, or has another number of groups. It throws, changing
  /// nothing, if the state does not fit the parameters or is of another method.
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

  /// A group's options that a state holds, by name.
  using Settings = std::map<std::string, double*>;
  /// The default is the rate alone.
  virtual Settings stored_options(std::size_t group);
  /// Throws if an option is out of its range.
  virtual void validate_groups() const {}

 private:
  friend class Schedule;
  friend struct SequentialLR;
  // What the schedules of one group have in common.
  struct Scheduled {
    double initial_lr, last_lr;
    std::map<std::uint64_t, double> factors{};  // By which each schedule has multiplied the initial rate.
    double by_hand = 1;                         // The same for changes by hand, as far as a loaded state shows them.
    bool just_loaded = false;                   // If so, the rate need not be that of where the schedules stand.
  };
  void load_settings(const TensorMap& state);

  std::vector<Slot> slots_;
  std::set<const Array*> given_;  // Copies of a tensor share one Array.
  std::map<std::size_t, Scheduled> scheduled_;
};

/// An optimiser whose groups each have an Options, which has `lr`, `name` and `validate`.
template <class Options>
class OptimizerWith : public Optimizer {
 public:
  explicit OptimizerWith(const std::vector<Tensor>& parameters, const Options& options = {}) : defaults_(options) {
    add_group(parameters, options);
  }

  /// The constructor's options, from which to start those of another group.
  Options defaults() const { return defaults_; }
  /// Adds more parameters with the constructor's options, and returns the group's own, to be changed.
  Options& add_group(const std::vector<Tensor>& parameters) {
    add_group(parameters, defaults_);
    return groups_.back();
  }
  /// Adds more parameters with other options. Throws if one is in a group already.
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
  Settings stored_options(std::size_t group) override;
  void validate_groups() const override {
    for (const Options& group : groups_) group.validate();
  }

  Options defaults_;
  std::vector<Options> groups_;
};

template <class Options>
Optimizer::Settings OptimizerWith<Options>::stored_options(std::size_t group) {
  Options& o = options(group);
  Settings all{{"lr", &o.lr}};
  if (double* value = momentum(group)) all["momentum"] = value;
  if constexpr (requires(double* p) { p = &o.betas.second; }) all["beta2"] = &o.betas.second;
  if constexpr (requires(double* p) { p = &o.dampening; }) all["dampening"] = &o.dampening;
  if constexpr (requires(double* p) { p = &o.weight_decay; }) all["weight_decay"] = &o.weight_decay;
  if constexpr (requires(double* p) { p = &o.eps; }) all["eps"] = &o.eps;
  if constexpr (requires(double* p) { p = &o.alpha; }) all["alpha"] = &o.alpha;
  if constexpr (requires(double* p) { p = &o.rho; }) all["rho"] = &o.rho;
  return all;
}

}  // namespace tarn::optim
