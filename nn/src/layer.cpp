// What happens around a layer's `forward`: hooks, the layer's key in errors, and dry runs for shapes.
#include <tarn/autograd/create.hpp>
#include <tarn/core/finally.hpp>

#include "shared_state.hpp"

namespace tarn::nn {
namespace {

thread_local const DryRun* innermost_dry_run = nullptr;

// An error that already has its layer's key.
struct KeyedError : Error {
  using Error::Error;
};

}  // namespace

DryRun::DryRun(Listener listener) : listener_(std::move(listener)), outer_(std::exchange(innermost_dry_run, this)) {}

DryRun::~DryRun() { innermost_dry_run = outer_; }

bool DryRun::is_active() { return innermost_dry_run != nullptr; }

void with_key_in_errors(const Layer& layer, core::Callback<> work) {
  try {
    work();
  } catch (const Error& error) {
    const std::string key = layer.scope().key();
    if (typeid(error) != typeid(Error) || key.empty()) throw;
    throw KeyedError(text("layer ", key, ", ", layer.describe(), ": ", error.what()));
  }
}

Tensor Layer::call(const Tensor& x, core::Callback<Tensor&> compute) const {
  std::optional<graph::InLayer> in_layer;
  if (graph::is_capturing()) in_layer.emplace(shared_);
  Tensor y;
  const auto run = [&] { with_key_in_errors(*this, [&] { compute(y); }); };
  if (const DryRun* dry_run = innermost_dry_run) {
    run();
    if (dry_run->listener_ && y.defined()) dry_run->listener_(*this, y.shape());
    return y;
  }
  if (ModelCall* model = ModelCall::current()) {
    const core::Finally leave([model, outer = std::exchange(model->innermost, this)] { model->innermost = outer; });
    run();
  } else if (is_a_model()) {
    const ModelCall whole(*this, {&x, 1});
    run();
  } else {
    run();
  }
  for (const auto& hook : shared_->hooks.alive()) {
    // A hook is no part of the model, and may run others.
    auto& running = detail::RunningModel::current();
    const core::Finally resume([&, paused = std::exchange(running, nullptr)] { running = paused; });
    if (const Tensor changed = (*hook)(x, y); changed.defined()) y = changed;
  }
  return y;
}

Tensor Layer::operator()(const Tensor& x) const {
  return call(x, [&](Tensor& y) { y = forward(x); });
}

HookHandle Layer::add_hook(ForwardHook hook) const {
  check(hook != nullptr, "register_forward_hook: the function is empty");
  return shared_->hooks.add(std::move(hook));
}

bool Layer::has_hooks() const { return shared_->is_hooked(); }

Shape Layer::output_shape(const Shape& input) const {
  std::optional<DryRun> dry_run;
  if (!DryRun::is_active()) dry_run.emplace();
  const NamedTensors state = named_tensors();
  const bool doubles =
      std::any_of(state.begin(), state.end(), [](const auto& entry) { return entry.second.dtype() == float64; });
  return forward(zeros(input, doubles ? float64 : float32)).shape();
}

}  // namespace tarn::nn
