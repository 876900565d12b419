// What happens around a layer's `forward`: hooks, the layer's key in errors, and rehearsals for shapes.
#include <tarn/autograd/create.hpp>
#include <tarn/core/finally.hpp>

#include "identity.hpp"
#include "outsiders.hpp"

namespace tarn::nn {
namespace {

thread_local const Rehearsal* innermost_rehearsal = nullptr;

// An error that already has its layer's key.
struct KeyedError : Error {
  using Error::Error;
};

}  // namespace

Rehearsal::Rehearsal(Listener heard) : listener(std::move(heard)), outer_(std::exchange(innermost_rehearsal, this)) {}

Rehearsal::~Rehearsal() { innermost_rehearsal = outer_; }

const Rehearsal* Rehearsal::current() { return innermost_rehearsal; }

Shape Rehearsal::output_shape(const Layer& layer, const Shape& input) {
  Shape output;
  layer.with_key_in_errors([&] { output = layer.output_shape(input); });
  return output;
}

void Layer::with_key_in_errors(core::Callback<> work) const {
  try {
    work();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error) || key().empty()) throw;
    throw KeyedError(text("layer ", key(), ", ", describe(), ": ", error.what()));
  }
}

Tensor Layer::call(const Tensor& x, core::Callback<Tensor&> compute) const {
  detail::Slot::stop_waiting();
  std::optional<graph::InLayer> in_layer;
  if (graph::is_capturing()) in_layer.emplace(identity_);
  Tensor y;
  const auto run = [&] { with_key_in_errors([&] { compute(y); }); };
  if (const Rehearsal* rehearsal = Rehearsal::current()) {
    run();
    if (rehearsal->listener && y.defined()) rehearsal->listener(*this, y.shape());
    return y;
  }
  if (ModelCall* within = ModelCall::current()) {
    const core::Finally leave([within, &outer = within->enter(*this)] { within->return_to(outer); });
    run();
  } else if (is_a_model()) {
    const ModelCall whole(*this, x);
    run();
    y = whole.guarded(y);
  } else {
    run();
  }
  for (const auto& hook : identity_->hooks.alive()) {
    // A hook is no part of the model, and may run others.
    auto& observer = detail::Slot::observer();
    const core::Finally resume([&, paused = std::exchange(observer, nullptr)] { observer = paused; });
    if (const Tensor changed = (*hook)(x, y); changed.defined()) y = changed;
  }
  return y;
}

Tensor Layer::operator()(const Tensor& x) const {
  return call(x, [&](Tensor& y) { y = forward(x); });
}

HookHandle Layer::add_hook(ForwardHook hook) const {
  check(hook != nullptr, "register_forward_hook: the function is empty");
  return identity_->hooks.add(std::move(hook));
}

Shape Layer::output_shape(const Shape& input) const {
  std::optional<Rehearsal> rehearsal;
  if (Rehearsal::current() == nullptr) rehearsal.emplace();
  const NamedTensors state = named_tensors();
  const bool doubles =
      std::any_of(state.begin(), state.end(), [](const auto& entry) { return entry.second.dtype() == float64; });
  return forward(zeros(input, doubles ? float64 : float32)).shape();
}

}  // namespace tarn::nn
