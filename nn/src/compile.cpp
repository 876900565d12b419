#include <tarn/autograd/replay.hpp>
#include <tarn/nn/compile.hpp>

#include "built_in_state.hpp"
#include "shared_state.hpp"

namespace tarn::nn {

static_assert(Compiled::most_graphs == graph::Plans::most);

// The model is a child, under PyTorch's name for it, but keeps its own place in any tree.
Compiled::Compiled(const Layer& model, const CompileOptions& options)
    : model_(model,
             "compile: the model has ended or was moved, and a compiled layer only borrows it; keep the model for as "
             "long"),
      plans_(std::make_shared<graph::Plans>(options.checks)) {
  check(options.checks >= 0, "compile: checks must not be negative, got ", options.checks);
  names_["_orig_mod"] = 0;
  children_.emplace_back("_orig_mod", std::shared_ptr<Module>(std::shared_ptr<Module>(), const_cast<Layer*>(&model)));
}

TARN_DEFINE_SPECIAL_MEMBERS(Compiled);

Tensor Compiled::forward(const Tensor& x) const {
  const Layer& model = *model_;
  if (DryRun::is_active()) return model(x);
  const bool may_repeat = !grad_enabled() && !graph::is_capturing();
  return plans_->run(std::cref(model), x, may_repeat ? BuiltInState::of(model, x) : graph::State());
}

Shape Compiled::output_shape(const Shape& input) const { return model_->output_shape(input); }

std::string Compiled::why_eager() const { return plans_->first_break(); }

std::string Compiled::graph() const { return plans_->describe(); }

Index Compiled::graph_count() const { return plans_->size(); }

void Compiled::reset() const { plans_->clear(); }

Forward compile(Forward forward, const CompileOptions& options) {
  const auto plans = std::make_shared<graph::Plans>(options.checks);
  return [plans, forward = std::move(forward)](const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs;
    const auto keeping_outputs = [&](const Tensor&) {
      outputs = forward(inputs);
      return Tensor();
    };
    plans->run(keeping_outputs, inputs.empty() ? Tensor() : inputs[0], {});
    return outputs;
  };
}

}  // namespace tarn::nn
