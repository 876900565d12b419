// A loop over raw memory that ignores strides passes on contiguous tensors, and goes wrong after a convolution.
#include "check_layouts.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/core/finally.hpp>

#include <cmath>

namespace tarn {
namespace {

struct Arrangement {
  const char* name;
  Array values;
};

// The same values in other layouts. Each has memory enough for a loop that takes it to be contiguous.
std::vector<Arrangement> rearranged(const Array& x) {
  if (x.numel() < 2) return {};
  const Array with_gaps = Array::full({2 * x.numel()}, 0.5, x.dtype()).slice(0, 0, 2 * x.numel(), 2).reshape(x.shape());
  with_gaps.copy_from(x);
  std::vector<Arrangement> all;
  if (x.rank() > 2) all.push_back({"channels-last", x.in_layout(Layout::channels_last)});
  if (x.rank() > 1) all.push_back({"transposed", x.transpose(-1, -2).contiguous().transpose(-1, -2)});
  all.push_back({"strided", with_gaps});
  return all;
}

// The value of `f`, and then the gradient of each leaf.
using Outcome = std::vector<Tensor>;

Outcome outcome_of(const std::function<Tensor()>& f, const NamedTensors& leaves, const Array& seed) {
  const Tensor output = f();
  Outcome outcome{output.detach().clone()};
  std::vector<Tensor> inputs;
  for (const auto& entry : leaves) inputs.push_back(entry.second);
  if (!output.requires_grad()) return outcome;
  const GradOptions options{.grad_outputs = {Tensor(seed)}, .retain_graph = true, .materialize_grads = true};
  for (const Tensor& gradient : grad(output, inputs, options)) outcome.push_back(gradient);
  return outcome;
}

GradcheckReport compare(const Outcome& got, const Outcome& expected, const NamedTensors& leaves,
                        const std::string& when, const GradcheckOptions& options) {
  for (std::size_t k = 0; k < std::min(got.size(), expected.size()); ++k) {
    const std::vector<double> values = got[k].to_vector<double>();
    const std::vector<double> right = expected[k].to_vector<double>();
    for (std::size_t i = 0; i < std::min(values.size(), right.size()); ++i) {
      const bool close = std::abs(values[i] - right[i]) <= options.atol + options.rtol * std::abs(right[i]);
      if (close || values[i] == right[i]) continue;
      const std::string name = k == 0 ? "the result" : leaves[k - 1].first;
      return {false,
              name,
              unravel(static_cast<Index>(i), expected[k].shape()),
              values[i],
              right[i],
              text(k == 0 ? "the value" : "the gradient", " changes when ", when,
                   "; a loop over raw memory must follow strides(), or call contiguous() first")};
    }
  }
  return {};
}

}  // namespace

Shape unravel(Index i, Shape shape) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) i /= std::exchange(shape[axis], i % shape[axis]);
  return shape;
}

GradcheckReport check_layouts(const std::function<Tensor()>& f, const NamedTensors& leaves,
                              const GradcheckOptions& options) {
  const Array seed = core::Draw::reserve(false, f().shape(), float64).values();
  GradcheckReport report;
  const auto attempt = [&](const Outcome& expected, const Array& gradient, const std::string& when) {
    try {
      if (report.ok) report = compare(outcome_of(f, leaves, gradient), expected, leaves, when, options);
    } catch (const Error&) {
      return;  // A refusal misleads nobody.
    }
  };

  const Outcome expected = outcome_of(f, leaves, seed);
  for (const auto& entry : leaves) {
    const Array original = entry.second.array();
    const core::Finally restore([&] { entry.second.set_data(original); });
    for (const auto& [layout, values] : rearranged(original)) {
      entry.second.set_data(values);
      attempt(expected, seed, text(entry.first, " is ", layout));
    }
  }
  for (const auto& [layout, values] : rearranged(seed)) attempt(expected, values, text("the incoming one is ", layout));
  const Array expanded = seed.strided(seed.shape(), Shape::filled(seed.rank(), 0));
  attempt(outcome_of(f, leaves, expanded.contiguous()), expanded, "the incoming one is expanded, as that of sum() is");
  return report;
}

}  // namespace tarn
