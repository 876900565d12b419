#include <tarn/autograd/replay.hpp>
#include <tarn/nn/compile.hpp>

#include "built_in_state.hpp"
#include "shared_state.hpp"

namespace tarn::nn {

static_assert(CompiledGraphs::most_graphs == graph::Plans::most);

CompiledGraphs::CompiledGraphs(const CompileOptions& options) : plans_(std::make_shared<graph::Plans>(options.checks)) {
  check(options.checks >= 0, "compile: checks must not be negative, got ", options.checks);
}

void CompiledGraphs::run(const std::vector<Tensor>& arguments, core::Callback<> function) const {
  plans_->run(arguments, function);
}

std::string CompiledGraphs::why_eager() const { return plans_->first_break(); }

std::string CompiledGraphs::graph() const { return plans_->describe(); }

Index CompiledGraphs::graph_count() const { return plans_->size(); }

void CompiledGraphs::reset() const { plans_->clear(); }

// The model is a child, under PyTorch's name for it, but keeps its own place in any tree.
Compiled::Compiled(const Layer& model, const CompileOptions& options)
    : CompiledGraphs(options), model_(model, detail::model_ended) {
  names_["_orig_mod"] = 0;
  children_.emplace_back("_orig_mod", std::shared_ptr<Module>(std::shared_ptr<Module>(), const_cast<Layer*>(&model)));
}

TARN_DEFINE_SPECIAL_MEMBERS(Compiled);

Tensor Compiled::forward(const Tensor& x) const {
  const Layer& model = *model_;
  if (DryRun::is_active()) return model(x);
  if (x.defined() && x.outline().is_borrowed()) return forward(x.clone());  // A plan would hand it to the kernels.
  const bool may_repeat = !grad_enabled() && !graph::is_capturing();
  const graph::State state = may_repeat ? BuiltInState::of(model, x) : graph::State();
  Tensor y = plans_->repeat(x, state);
  if (!y.defined())
    plans_->run(
        {&x, 1}, [&] { y = model(x); }, state);
  return y;
}

Shape Compiled::output_shape(const Shape& input) const { return model_->output_shape(input); }

Forward compile(Forward forward, const CompileOptions& options) {
  return [graphs = CompiledGraphs(options), forward = std::move(forward)](const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs;
    graphs.run(inputs, [&] { outputs = forward(inputs); });
    return outputs;
  };
}

}  // namespace tarn::nn
