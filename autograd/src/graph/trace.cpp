// A capture that must be one piece, and that runs only if it is not, or has something to check.
#include <tarn/autograd/math.hpp>

#include "capture.hpp"
#include "program.hpp"

namespace tarn::graph {
namespace {

// Its inputs are an op's, and then what that op's formula made of them.
struct CheckFormula {
  static constexpr const char* name = "check_formula";
  OpPtr op;

  Value value(const Inputs& in) const {
    const Tensor exact = Tensor(op->value({in.tensors.first(in.tensors.size() - 1)}).output);
    const Tensor& given = in.tensors.back();
    check(given.shape() == exact.shape() && given.dtype() == exact.dtype(), op->name(), ": its formula gives ",
          given.dtype(), ' ', given.shape(), ", but its value is ", exact.dtype(), ' ', exact.shape());
    if (exact.numel() == 0) return in[0];
    const Tensor counts = isfinite(exact.to(float64));
    const auto largest = [&](const Tensor& x) { return where(counts, abs(x), 0).max().item<double>(); };
    const double gap = largest(given.to(float64) - exact.to(float64));
    check(gap <= 1e-6 + 1e-3 * largest(exact.to(float64)), op->name(), ": its formula differs from its value by ", gap);
    return in[0];
  }
  static Inferred infer(const Outlines& in) {
    Inferred same = Inferred::view(in[0]);
    same.checks_values = true;
    return same;
  }
};

class Tracer final : public Capture {
 public:
  explicit Tracer(std::function<bool(const Op&)> is_known) : Capture(true), is_known_(std::move(is_known)) {}

  Graph trace(const Function& function, const std::vector<Tensor>& examples) {
    // The arguments are pending too, so that reading their values shows.
    std::vector<Tensor> arguments;
    for (const Tensor& example : examples) {
      arguments_.push_back(graph_.add({.array = example.array(), .is_input = true, .varies = true}));
      ++example.array().storage()->deferred_reads;
      arguments.push_back(pending(arguments_.back()));
    }
    std::vector<Tensor> results;
    call({}, [&] {
      results = function(arguments);
      for (const Tensor& result : results) outputs_.push_back(variable_of(result));
    });
    check(refusal_.empty(), "the model cannot be traced: ", refusal_);
    traced_.arguments = arguments_;
    traced_.outputs = outputs_;
    return std::move(traced_);
  }

 private:
  Tensor note(Op& op, const Inputs& in, Tensor* extra) override {
    if (!op.formula() || is_known_(op) || extra != nullptr || in.tensors.empty()) return Capture::note(op, in, extra);
    std::vector<Tensor> inputs(in.tensors.begin(), in.tensors.end());
    Tensor result = op.formula()(inputs);
    // A change in place must not reach an input that the formula has only handed on.
    if (std::ranges::any_of(inputs, [&](const Tensor& x) { return x.is(result); }))
      result = result.reshape(result.shape());
    inputs.push_back(result);
    apply(CheckFormula{op.move_to_heap()}, Inputs{inputs});
    return result;
  }

  std::vector<Tensor> run(const Graph& piece, const std::string& reason) override {
    if (refusal_.empty()) refusal_ = refusal_of(piece, reason);
    traced_ = piece;
    if (refusal_.empty() && !has_checks_) {
      std::vector<Tensor> outlines;  // Nobody is left to read them.
      for (const Id id : piece.outputs) outlines.emplace_back(piece.variables[id].array);
      return outlines;
    }
    Workspaces workspaces;
    return Program(traced_, false).run(piece, workspaces);
  }

  std::string refusal_of(const Graph& piece, const std::string& reason) const {
    if (!reason.empty()) return in_current_layer(reason);
    if (outputs_.empty() || !std::ranges::all_of(outputs_, [&](Id id) { return piece.variables[id].varies; }))
      return "the result does not depend on the input";
    const auto is_kept = [&](Id id) {
      return std::ranges::count(arguments_, id) + std::ranges::count(outputs_, id) == 0;
    };
    return std::ranges::any_of(piece.outputs, is_kept) ? "forward keeps a tensor for later" : "";
  }

  std::function<bool(const Op&)> is_known_;
  std::vector<Id> arguments_, outputs_;
  Graph traced_;
  std::string refusal_;
};

}  // namespace

Graph trace(const Function& function, const std::vector<Tensor>& examples, std::function<bool(const Op&)> is_known) {
  return Tracer(std::move(is_known)).trace(function, examples);
}

}  // namespace tarn::graph
