#include <cstdlib>
#include <set>

#include "support.hpp"

namespace {

template <int Rank>
bool try_unpool(const nn::Layer& layer, const Tensor& x, const Tensor& indices, Tensor& y) {
  const auto* unpool = dynamic_cast<const nn::MaxUnpool<Rank>*>(&layer);
  if (unpool != nullptr) y = unpool->forward(x, indices);
  return unpool != nullptr;
}

void check_case(const nn::Layer& layer, const Tensor& x, const Fixture& fixture, const std::string& name) {
  const Tensor indices = fixture[name + "/indices"];
  const double tolerance = indices.defined() ? 0 : 5e-6;
  const auto run = [&] {
    Tensor y;
    if (try_unpool<1>(layer, x, indices, y) || try_unpool<2>(layer, x, indices, y) ||
        try_unpool<3>(layer, x, indices, y))
      return y;
    return layer(x);
  };
  const auto check_gradient = [&](const Tensor& y) {
    CHECK_CLOSE(y, fixture[name + "/y"], tolerance, 1);
    // A gradient is a sum over windows, which may cancel. Each is held to the size of its own terms.
    const Tensor seed = fixture[name + "/grad"];
    const Tensor terms =
        abs(grad(y, {x}, {.grad_outputs = {abs(seed.to(float64))}, .retain_graph = true})[0]).to(float64);
    const Tensor scale = where(terms < inf, clamp_min(terms, 1), 1);
    x.zero_grad();
    y.backward(seed);
    CHECK_CLOSE(x.grad() / scale, fixture[name + "/dx"] / scale, tolerance, 1);
  };
  // Without a gradient, with one, and with indices are three different paths.
  CHECK_CLOSE(run(), fixture[name + "/y"], tolerance, 1);
  x.requires_grad_();
  check_gradient(run());
  if (const auto* max = dynamic_cast<const nn::PoolWithIndices*>(&layer)) {
    const auto [values, where] = max->forward_with_indices(x);
    CHECK_CLOSE(where, indices, 0);
    check_gradient(values);
  }
}

}  // namespace

TEST_CASE("pooling matches PyTorch", "[live]") {
  const Fixture fixture("pooling.safetensors");
  std::set<std::string> types;
  for (const auto& entry : fixture.metadata) {
    const std::string& name = entry.first;
    const Tensor x = fixture[name + "/x"];
    INFO("case " << name << ": " << entry.second.substr(0, 200) << " on " << x.shape());
    const auto layer = nn::from_json(entry.second);
    types.insert(layer->describe().substr(0, layer->describe().find('(')));
    CHECK(layer->output_shape(x.shape()) == fixture[name + "/y"].shape());
    on_each_level([&] {
      for (const Tensor& view : in_each_layout(x)) {
        INFO("strides " << view.strides());
        check_case(*layer, view, fixture, name);
      }
    });
  }
  CHECK(types.size() == 20);
}
