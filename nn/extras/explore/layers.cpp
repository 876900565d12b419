// A NaN in an input reaches exactly the outputs that depend on it. So a row or a column of them shows the windows and
// the receptive fields of any layer, with no need to know what kind it is.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/stored.hpp>
#include <tarn/nn/containers.hpp>
#include <tarn/nn/conv.hpp>
#include <tarn/nn/predictor.hpp>

#include <cmath>

#include "../train/report.hpp"
#include "explore.hpp"

namespace tarn::explore {
namespace {

using nlohmann::json;
using Places = std::vector<Index>;

// They keep a page to about 25 MB. Each row and each column takes a run of the model.
constexpr Index most_values = 3'000'000, longest_side = 512, most_gradient_maps = 25;

struct Call {
  std::string key;
  const nn::Layer* layer;
  Tensor input, output;
  RandomState stream_after;
};

// In the order in which they end. Random layers draw the same in each run.
std::vector<Call> calls_for(const nn::Layer& model, const Tensor& x) {
  const NoGrad no_grad;
  const RandomScope same_draws(RandomState{});
  std::vector<Call> calls;
  std::vector<HookHandle> handles;
  for (const auto& [key, module] : model.named_modules()) {
    const auto* layer = dynamic_cast<const nn::Layer*>(module);
    if (layer == nullptr || typeid(*layer) == typeid(nn::Sequential)) continue;
    handles.push_back(
        layer->register_forward_hook([&calls, layer, name = key](const Tensor& input, const Tensor& output) {
          if (!output.is(input) && output.numel() > 0) calls.push_back({name, layer, input, output, random_state()});
        }));
  }
  model(x);
  return calls;
}

bool has_maps(const Tensor& x) { return x.dim() == 4 && x.size(0) == 1; }

// (C, H, W). Anything but maps is shown as one matrix.
Tensor as_maps(const Tensor& x) { return has_maps(x) ? x[0] : x.reshape({1, -1, x.dim() > 0 ? x.size(-1) : 1}); }

Tensor with_nan(const Tensor& x, int axis, Index place) {
  Tensor marked = x.clone();
  marked.slice(axis, place, place + 1).copy_(NAN);
  return marked;
}

// Bools (C, places): where along the rows or the columns of each map there is a NaN. Without maps, each element is a
// place.
Tensor reached(const Tensor& y, int axis) {
  return has_maps(y) ? isnan(y[0]).any(axis == 2 ? 2 : 1) : isnan(y).reshape({1, -1});
}

// From bools (inputs, outputs), the inputs of each output.
std::vector<Places> inputs_of_each(const Tensor& reaches) {
  std::vector<Places> lists(static_cast<std::size_t>(reaches.size(1)));
  const Places flags = reaches.to_vector<Index>();
  for (Index i = 0; i < std::ssize(flags); ++i) {
    if (flags.data()[i] != 0) lists.data()[i % reaches.size(1)].push_back(i / reaches.size(1));
  }
  return lists;
}

// For each call and each row or column of its maps, the first and the last of the picture that it depends on.
std::vector<json> fields_along(int axis, const nn::Layer& model, const Tensor& x, const std::vector<Call>& calls) {
  std::vector<std::vector<Tensor>> reaches(calls.size());
  for (Index place = 0; place < x.size(axis); ++place) {
    const std::vector<Call> marked = calls_for(model, with_nan(x, axis, place));
    check(marked.size() == calls.size(), "explore: the model runs other layers for another picture");
    for (std::size_t i = 0; i < calls.size(); ++i) reaches[i].push_back(reached(marked[i].output, axis).any(0));
  }
  std::vector<json> fields(calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    for (const Places& inputs : inputs_of_each(stack(reaches[i])))
      fields[i].push_back(inputs.empty() ? json::array() : json{inputs.front(), inputs.back()});
  }
  return fields;
}

std::string encoded(const Tensor& maps, Index channels) {
  const Tensor shown = maps.slice(0, 0, channels).to(float32).contiguous();
  return training::base64(core::bytes_of(shown.array()));
}

// One layer by itself, with the random numbers that it had in the model.
class Probe {
 public:
  Probe(const Call& call, const RandomState& stream, Index channels)
      : call_(call), stream_(stream), channels_(std::min(channels, call.output.size(1))) {}

  void describe(json& node) const {
    const auto rows = windows_along(2), columns = windows_along(3);
    node["windows"] = {rows, columns};
    const Index down = period_of(rows), across = period_of(columns);
    if (!pools(rows, columns) || down * across > most_gradient_maps) return;
    node["period"] = {down, across};
    for (Index i = 0; i < down * across; ++i)
      node["gradients"].push_back(gradient_for(i / across, down, i % across, across));
  }

 private:
  using Windows = std::vector<std::vector<Places>>;  // For each channel, or for all at once.

  Tensor run(const Tensor& x) const {
    const RandomScope same_draws(stream_);
    return (*call_.layer)(x);
  }

  Windows windows_along(int axis) const {
    const NoGrad no_grad;
    std::vector<Tensor> reaches;
    for (Index place = 0; place < call_.input.size(axis); ++place)
      reaches.push_back(reached(run(with_nan(call_.input, axis, place)), axis).slice(0, 0, channels_));
    const Tensor all = stack(reaches, 1);
    Windows windows;
    for (Index c = 0; c < ((all == all[0]).all().item<bool>() ? 1 : channels_); ++c)
      windows.push_back(inputs_of_each(all[c]));
    return windows;
  }

  // Windows that lie so many apart have no input in common.
  static Index period_of(const Windows& windows) {
    Index period = 1;
    for (const std::vector<Places>& line : windows) {
      std::map<Index, Index> first_users;
      for (Index o = 0; o < std::ssize(line); ++o) {
        for (const Index input : line.data()[o])
          period = std::max(period, o - first_users.try_emplace(input, o).first->second + 1);
      }
    }
    return period;
  }

  // It has windows, keeps the channels apart, and is no convolution.
  bool pools(const Windows& rows, const Windows& columns) const {
    const auto is_wide = [](const Places& window) { return window.size() > 1; };
    if (call_.input.size(1) != call_.output.size(1) || dynamic_cast<const nn::Conv*>(call_.layer) != nullptr ||
        (std::ranges::none_of(rows[0], is_wide) && std::ranges::none_of(columns[0], is_wide)))
      return false;
    const NoGrad no_grad;
    return !isnan(run(with_nan(call_.input, 1, 0)).slice(1, 1, call_.output.size(1))).any().item<bool>();
  }

  // One backward pass serves all outputs whose windows do not meet.
  std::string gradient_for(Index row, Index down, Index column, Index across) const {
    const Tensor x = call_.input.detach().clone().requires_grad_();
    const Tensor y = run(x);
    const Tensor chosen = y.slice(2, row, y.size(2), down).slice(3, column, y.size(3), across);
    return encoded(grad(chosen.sum(), {x})[0][0], channels_);
  }

  const Call& call_;
  RandomState stream_;
  Index channels_;
};

}  // namespace

json look_inside(const nn::Layer& model, const Tensor& picture, const data::Normalization& normalization) {
  check(picture.dim() == 3 && std::max(picture.size(1), picture.size(2)) <= longest_side,
        "explore: needs a model of pictures with sides of up to ", longest_side, " pixels, but this one takes ",
        picture.shape());
  const std::vector<Tensor> weights = model.parameters();
  const Tensor x = normalization.for_model(picture.unsqueeze(0)).to(weights.empty() ? float32 : weights[0].dtype());
  const std::vector<Call> calls = calls_for(model, x);
  Index pixels = 1;
  for (const Call& call : calls) {
    check(!isnan(call.output).any().item<bool>(), "explore: layer ", call.key, " gives NaN for this picture");
    pixels += as_maps(call.output)[0].numel();
  }
  const Index channels = std::clamp<Index>(most_values / pixels, 3, 256);
  const std::vector<json> rows = fields_along(2, model, x, calls), columns = fields_along(3, model, x, calls);

  json nodes;
  std::vector<std::pair<Tensor, RandomState>> shown;
  const auto show = [&](const std::string& name, const Tensor& values, const RandomState& stream_after) -> json& {
    const Tensor maps = as_maps(values);
    shown.emplace_back(values, stream_after);
    return nodes.emplace_back(json{{"name", printable(name)},
                                   {"shape", {maps.size(0), maps.size(1), maps.size(2)}},
                                   {"hasMaps", has_maps(values)},
                                   {"values", encoded(maps, channels)}});
  };
  show("The picture, as the model gets it", x, {})["pixels"] = encoded(picture, 3);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Call& call = calls[i];
    const std::string name = call.key + (call.key.empty() ? "" : ": ") + call.layer->describe();
    const auto is_input = [&](const auto& earlier) { return earlier.first.is(call.input); };
    const auto source = static_cast<std::size_t>(std::ranges::find_if(shown, is_input) - shown.begin());
    const bool has_windows = has_maps(call.input) && has_maps(call.output) && is_floating(call.input.dtype());
    if (has_windows && source == shown.size()) show("What goes into " + name, call.input, shown.back().second);
    json& node = show(name, call.output, call.stream_after);
    node["fields"] = {rows[i], columns[i]};
    if (!has_windows) continue;
    node["source"] = source;
    Probe(call, shown[source].second, channels).describe(node);
  }
  return nodes;
}

}  // namespace tarn::explore
