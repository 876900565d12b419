// Runs a function and lists its ops. A list that would not do all that the function does is refused, with the reason.
#include <tarn/core/finally.hpp>
#include <tarn/core/parallel.hpp>

#include <map>
#include <set>

#include "graph.hpp"

namespace tarn::graph {
namespace {

std::atomic<std::uint64_t> tracers_made = 0;

// A copy that repeats along the same axes.
Array snapshot(const Array& array) {
  Array distinct = array;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.strides()[axis] == 0) distinct = distinct.slice(axis, 0, 1);
  }
  return distinct.clone().expand(array.shape());
}

class ListingTracer final : public Tracer {
 public:
  explicit ListingTracer(const Tensor& input) {
    number = ++tracers_made;
    graph_.variables[name(input, Origin::input)].varies = true;
  }

  void touched(const core::Storage& storage, bool writes) override {
    if (storage.watcher == number) return;
    refuse(writes ? "forward writes to the memory of a tensor"
                  : "forward reaches the values of a tensor, as item() and data() do");
  }

  void refuse(std::string_view reason) override {
    if (refusal_.empty()) refusal_ = text(reason, InLayer::key().empty() ? "" : ", in layer " + InLayer::key());
  }

  Tensor run(const std::shared_ptr<const Op>& op, const Inputs& in, Tensor* extra) override {
    core::modes().watcher = nullptr;
    const core::Finally watch_again([&] { core::modes().watcher = this; });
    if (core::modes().detect_anomaly) refuse("forward has a DetectAnomaly");
    if (!refusal_.empty()) return apply_again(op, in, extra);
    const auto is_known_now = [&](const Tensor& tensor) { return !tensor.defined() || is_constant(tensor); };
    const bool folds = !in.tensors.empty() && std::all_of(in.tensors.begin(), in.tensors.end(), is_known_now);
    const int exceptions = std::uncaught_exceptions();
    const core::Finally note_failure([&] { failed_ = failed_ || std::uncaught_exceptions() > exceptions; });
    return folds ? run_on_constants(op, in, extra) : run_as_step(op, in, extra);
  }

  bool has_made(const Tensor& tensor) const override {
    const auto found = known_.find(&tensor.array());
    return is_constant(tensor) || (found != known_.end() && found->second.origin == Origin::op);
  }

  void rename(const Tensor& target, const Tensor& result) override {
    if (!has_made(target)) refuse("forward changes its input, or a tensor that it did not make, in place");
    if (refusal_.empty() && !is_constant(result))
      known_[&target.array()] = {Node::weak(target), known_.at(&result.array()).id, Origin::op};
  }

  // Once the function has returned, and all of its own tensors but the result have ended.
  Recording finish(const Tensor& result) {
    if (failed_) refuse("forward catches the error of an op");
    if (result.defined()) graph_.output = identify(result);
    if (!graph_.variables[graph_.output].varies) refuse("the result does not depend on the input");
    for (const auto& [address, entry] : known_) {
      const long expected_holders = (entry.origin == Origin::input ? 1 : 0) + (address == address_of(result) ? 1 : 0);
      if (entry.origin != Origin::weight && entry.tensor.use_count() > expected_holders)
        refuse("forward keeps a tensor for later");
      if (entry.origin == Origin::weight && entry.tensor.expired())
        refuse("forward replaces a tensor, or makes one other than by ops");
    }
    for (const core::Storage* storage : changed_) {
      if (read_.contains(storage)) refuse("forward uses a tensor that it also changes in place");
    }
    if (refusal_.empty()) {
      for (auto change = undo_.rbegin(); change != undo_.rend(); ++change) change->now.array.copy_from(change->before);
    }
    return {std::move(graph_), refusal_, result};
  }

 private:
  enum class Origin { input, weight, constant, op };
  struct Known {
    std::weak_ptr<void> tensor;  // It also keeps the address from being used again.
    Id id;
    Origin origin;
    Array values{};  // Of a constant, when it was last used.
  };
  struct Change {
    Saved now;
    Array before;
  };

  static const Array* address_of(const Tensor& tensor) { return tensor.defined() ? &tensor.array() : nullptr; }
  bool is_constant(const Tensor& tensor) const { return tensor.array().storage()->watcher == number; }

  Id name(const Tensor& tensor, Origin origin) {
    const Id id = graph_.add(Variable(tensor));
    known_[&tensor.array()] = {Node::weak(tensor), id, origin};
    return id;
  }

  Id identify(const Tensor& tensor) {
    if (!tensor.defined()) return no_variable;
    if (is_constant(tensor)) return identify_constant(tensor);
    if (const auto found = known_.find(&tensor.array()); found != known_.end()) return found->second.id;
    return graph_.weights.emplace_back(name(tensor, Origin::weight), Node::weak(tensor)).first;
  }

  // The function may still write to a constant, so each use gets the values of its time.
  Id identify_constant(const Tensor& tensor) {
    Known& known = known_[&tensor.array()];
    if (known.values.defined() && core::allclose(known.values, tensor.array(), 0, 0)) return known.id;
    known = {Node::weak(tensor), graph_.add(Variable(tensor)), Origin::constant, snapshot(tensor.array())};
    graph_.constants.emplace_back(known.id, known.values);
    return known.id;
  }

  Tensor run_on_constants(const std::shared_ptr<const Op>& op, const Inputs& in, Tensor* extra) {
    for (const Tensor& tensor : in.tensors) {
      // One that outlives the call may change, and is no constant.
      if (tensor.defined()) known_.insert({&tensor.array(), {Node::weak(tensor), no_variable, Origin::constant}});
    }
    Tensor result = apply_again(op, in, extra);
    result.array().storage()->watcher = number;
    if (extra != nullptr) extra->array().storage()->watcher = number;
    return result;
  }

  Tensor run_as_step(const std::shared_ptr<const Op>& op, const Inputs& in, Tensor* extra) {
    Step step{
        .op = op, .inputs = {}, .records = grad_enabled(), .name = std::string(op->name()), .layer = InLayer::key()};
    bool varies = in.tensors.empty();
    for (const Tensor& tensor : in.tensors) {
      const bool changes = op->changes(step.inputs.size());
      varies = graph_.variables[step.inputs.emplace_back(identify(tensor))].varies || varies;
      if (tensor.defined()) note_use(tensor, changes);
    }
    Tensor result = apply_again(op, in, extra);
    step.output = name(result, Origin::op);
    if (extra != nullptr) step.extra = name(*extra, Origin::op);
    graph_.variables[step.output].varies = varies;
    graph_.variables[step.output].is_view = !in.tensors.empty() && result.array().storage() == in[0].storage();
    if (extra != nullptr) graph_.variables[step.extra].varies = varies;
    graph_.steps.push_back(std::move(step));
    return result;
  }

  // Fused ops run in another order, which must not matter.
  void note_use(const Tensor& tensor, bool changes) {
    const Origin origin = known_.at(&tensor.array()).origin;
    if (changes && origin != Origin::weight) refuse("forward changes its input, a view or a shared tensor in place");
    if (origin != Origin::weight && origin != Origin::input) return;
    (changes ? changed_ : read_).insert(tensor.array().storage().get());
    if (changes) undo_.push_back({Saved(tensor.array()), tensor.array().clone()});
  }

  Graph graph_;
  std::string refusal_;
  bool failed_ = false;
  std::map<const Array*, Known> known_;  // Copies of a tensor share one Array.
  std::set<const core::Storage*> read_, changed_;
  std::vector<Change> undo_;
};

}  // namespace

Recording record_graph(const Trace::Function& function, const Tensor& x) {
  // The function may also reach x in some way of its own, and that is not the input of later calls.
  const Tensor stand_in = Node::attach(x.array(), x.node());
  ListingTracer tracer(stand_in);
  Tensor result;
  {
    const std::shared_ptr<core::Storage>& storage = x.array().storage();
    ++storage->saved;  // To `+=`, x and its stand-in are one holder.
    ++core::watchers;
    core::modes().watcher = &tracer;
    const core::Finally stop([&] {
      core::modes().watcher = nullptr;
      --core::watchers;
      --storage->saved;
      if (stand_in.node() != x.node() || stand_in.array().storage() != storage) Node::replace(x, stand_in);
    });
    result = function(stand_in);
  }
  Recording recording = tracer.finish(result);
  if (result.is(stand_in)) recording.result = x;
  return recording;
}

}  // namespace tarn::graph
