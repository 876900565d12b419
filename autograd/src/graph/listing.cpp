#include <tarn/autograd/listing.hpp>

#include <map>

#include "capture.hpp"

namespace tarn::graph {
namespace {

// A capture that must be one piece, and that runs only if it is not, or has positions to check.
class Lister final : public Capture {
 public:
  Lister() : Capture(true) {}

  Listing list(const Function& function, const Tensor& x) {
    // The input is pending too, so that reading its values shows.
    const Tensor stand_in = pending(add_input(Tensor(x.array()), false));
    given_.clear();
    graph_.variables[input].varies = true;
    const auto noting_result = [&](const Tensor& argument) {
      Tensor y = function(argument);
      listing_.output = variable_of(y);
      return y;
    };
    call(noting_result, stand_in);
    check(refusal_.empty(), "the model cannot be traced: ", refusal_);
    return std::move(listing_);
  }

 private:
  // A tensor is one variable however often it is used, unless it was copied because it may change.
  Id add_input(const Tensor& tensor, bool may_copy) override {
    const auto known = ids_.find(&tensor.array());
    if (known != ids_.end() && graph_.variables[known->second].array.is(tensor.array())) return known->second;
    const Id id = Capture::add_input(tensor, may_copy);
    const Array& values = graph_.variables[id].array;
    given_[id] = values.is(tensor.array()) ? tensor : Tensor(values);
    if (values.is(tensor.array()) && id > input) ids_[&tensor.array()] = id;
    return id;
  }

  std::vector<Tensor> run(const Graph& piece, const std::string& reason) override {
    if (refusal_.empty()) refusal_ = refusal_of(piece, reason);
    if (refusal_.empty()) write_down(piece);
    if (refusal_.empty() && !has_checks_) {
      std::vector<Tensor> outlines;  // Nobody is left to read them.
      for (const Id id : piece.outputs) outlines.emplace_back(piece.variables[id].array);
      return outlines;
    }
    ids_.clear();
    TapeRunner runner(piece, piece.variables.size());
    runner.run(piece, piece.last_uses());
    return runner.outputs(piece);
  }

  std::string refusal_of(const Graph& piece, const std::string& reason) const {
    if (!reason.empty()) return in_current_layer(reason);
    if (!piece.variables[listing_.output].varies) return "the result does not depend on the input";
    const auto is_kept = [&](Id id) { return id != input && id != listing_.output; };
    return std::ranges::any_of(piece.outputs, is_kept) ? "forward keeps a tensor for later" : "";
  }

  void write_down(const Graph& piece) {
    for (Id id = 0; id < piece.variables.size(); ++id)
      listing_.variables.push_back({piece.variables[id].shape(), piece.variables[id].dtype(), given_[id]});
    for (const Step& s : piece.steps) {
      listing_.steps.push_back({std::string(s.op->name()), s.layer != nullptr ? s.layer->key() : "", s.op->meaning(),
                                s.op->formula(), s.inputs, s.output, s.extra, s.op});
    }
  }

  static constexpr Id input = 1;
  Listing listing_;
  std::string refusal_;
  std::map<Id, Tensor> given_;
  std::map<const Array*, Id> ids_;  // Copies of a tensor share one Array.
};

}  // namespace

Listing list_ops(const Function& function, const Tensor& x) { return Lister().list(function, x); }

}  // namespace tarn::graph
