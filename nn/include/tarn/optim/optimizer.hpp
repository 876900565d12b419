#pragma once

#include <tarn/autograd/safetensors.hpp>

#include <concepts>
#include <deque>
#include <optional>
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
  /// For what borrows this optimiser: it expires when that ends.
  std::weak_ptr<const void> lifetime() const { return lifetime_; }

  /// What the optimiser remembers of each parameter, under keys such as `0.step` and `0.exp_avg`, and each group's
  /// options, under keys such as `group.0.lr`.
  TensorMap state_dict() const;
  /// Restores that; the options stay if the state has none. It throws, changing nothing, if the state does not fit the
  /// parameters and their groups, or is of another method. Schedules that are made again must then `seek` their step.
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
  /// The same for options that are on or off.
  virtual std::map<std::string, bool*> stored_flags(std::size_t /*group*/) { return {}; }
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
    // A loaded state does not say where its schedules stood. Those whose id is below this stand in for them: the ones
    // that are made before the optimiser's next step.
    std::uint64_t resumed_below = 0;
  };
  Index group_size(std::size_t group) const;
  void check_groups(const TensorMap& state) const;
  void load_settings(const TensorMap& state);

  std::vector<Slot> slots_;
  std::set<const Array*> given_;  // Copies of a tensor share one Array.
  std::map<std::size_t, Scheduled> scheduled_;
  std::uint64_t schedules_made_ = 0;
  std::shared_ptr<const void> lifetime_ = std::make_shared<char>();
};

/// What `add_group` takes in braces: the options in which a group differs from the constructor's. Each built-in method
/// has all of its options here, and a method of your own has the rate unless it specialises this.
template <class Options>
struct GroupOptions {
  std::optional<double> lr{};

  /// `options`, with those that are set here in their place.
  Options over(Options options) const {
    options.lr = lr.value_or(options.lr);
    return options;
  }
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
  /// Adds more parameters, as in `add_group(head, {.lr = 0.01})`. Options that are not named are the constructor's. It
  /// returns the group's own, which may be changed. Throws if a parameter is in a group already.
  Options& add_group(const std::vector<Tensor>& parameters, const GroupOptions<Options>& changes = {}) {
    return add_group(parameters, changes.over(defaults_));
  }
  /// The same with all options given, such as a changed copy of `defaults()`.
  template <std::derived_from<Options> Whole>
  Options& add_group(const std::vector<Tensor>& parameters, const Whole& options) {
    options.validate();
    add_parameters(Options::name, parameters, groups_.size());
    return groups_.emplace_back(options);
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
  std::map<std::string, bool*> stored_flags(std::size_t group) override {
    if constexpr (requires(bool* p) { p = &groups_[0].nesterov; }) return {{"nesterov", &options(group).nesterov}};
    if constexpr (requires(bool* p) { p = &groups_[0].centered; }) return {{"centered", &options(group).centered}};
    return {};
  }
  void validate_groups() const override {
    for (const Options& group : groups_) group.validate();
  }

  Options defaults_;
  std::deque<Options> groups_;  // References to them stay valid as groups are added.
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
