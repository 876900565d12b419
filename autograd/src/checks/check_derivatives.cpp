#include <tarn/autograd/create.hpp>
#include <tarn/autograd/gradcheck.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/core/finally.hpp>
#include <tarn/core/parallel.hpp>

#include <cmath>
#include <numeric>

#include "check_layouts.hpp"

namespace tarn {
namespace {

using Values = std::vector<double>;

// Weights on the outputs. Each gives one number to differentiate.
std::vector<Values> make_probes(std::size_t outputs) {
  const bool one_by_one = outputs <= 64;
  std::vector<Values> probes(one_by_one ? outputs : 8, Values(outputs));
  RandomState stream;
  for (std::size_t p = 0; p < probes.size(); ++p) {
    if (one_by_one) probes[p][p] = 1;
    if (!one_by_one)
      std::generate(probes[p].begin(), probes[p].end(),
                    [&] { return static_cast<double>(stream.below(2001) - 1000) / 1000; });
  }
  return probes;
}

// For each probe, the gradient of `leaf` by the tape.
std::vector<Values> tape_gradients(const Tensor& output, const std::vector<Values>& probes, const Tensor& leaf) {
  std::vector<Values> gradients(probes.size(), Values(static_cast<std::size_t>(leaf.numel())));
  for (std::size_t p = 0; p < probes.size() && output.requires_grad(); ++p) {
    const GradOptions options{
        .grad_outputs = {from_vector(probes[p], output.shape())}, .retain_graph = true, .materialize_grads = true};
    gradients[p] = grad(output, {leaf}, options)[0].to_vector<double>();
  }
  return gradients;
}

// The derivative of each output by element `i` of `leaf`.
Values differences(const std::function<Tensor()>& f, const Tensor& leaf, Index i, double eps) {
  const NoGrad no_grad;
  const double original = leaf.array().data<double>()[i];
  const core::Finally restore([&] { leaf.array().writable<double>()[i] = original; });
  const auto at = [&](double value) {
    leaf.array().writable<double>()[i] = value;
    return f().to_vector<double>();
  };
  Values slopes = at(original + eps);
  const Values below = at(original - eps);
  check(below.size() == slopes.size(), "gradcheck: the size of the output depends on the input's values");
  for (std::size_t o = 0; o < slopes.size(); ++o) slopes[o] = (slopes[o] - below[o]) / (2 * eps);
  return slopes;
}

using Check = GradcheckReport(const std::function<Tensor()>&, const NamedTensors&, const GradcheckOptions&);

GradcheckReport on_float64_copies(Check* check_leaves, const std::function<Tensor(const std::vector<Tensor>&)>& f,
                                  const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  std::vector<Tensor> copies = inputs;
  NamedTensors leaves;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_floating(inputs[i].dtype())) continue;
    copies[i] = zeros(inputs[i].shape(), float64).copy_(inputs[i].detach()).requires_grad_();
    leaves.emplace_back(text("input ", i), copies[i]);
  }
  return check_leaves([&] { return f(copies); }, leaves, options);
}

}  // namespace

GradcheckReport gradcheck_leaves(const std::function<Tensor()>& f, const NamedTensors& leaves,
                                 const GradcheckOptions& options) {
  check(grad_enabled(), "gradcheck: cannot run under NoGrad");
  check(!leaves.empty(), "gradcheck: needs a floating input or a parameter");
  check(options.eps > 0, "gradcheck: eps must be positive, got ", options.eps);
  const RandomScope own(random_state());
  const auto replay = [&, start = random_state()] {
    set_random_state(start);
    return f();
  };
  GradcheckReport report;
  double worst = -1;
  for (const auto& [name, leaf] : leaves) {
    check(leaf.dtype() == float64 && leaf.is_contiguous() && leaf.requires_grad() && is_leaf(leaf), "gradcheck: ", name,
          " must be a contiguous float64 leaf that requires a gradient");
    const Tensor output = replay();
    check(output.dtype() == float64, "gradcheck: the function must give float64 for float64 input, got ",
          output.dtype());
    const std::vector<Values> probes = make_probes(static_cast<std::size_t>(output.numel()));
    const std::vector<Values> by_tape = tape_gradients(output, probes, leaf);
    for (Index i = 0; i < leaf.numel(); ++i) {
      const Values slopes = differences(replay, leaf, i, options.eps);
      check(std::ssize(slopes) == output.numel(), "gradcheck: the size of the output depends on the input's values");
      for (std::size_t p = 0; p < probes.size(); ++p) {
        const double expected = std::inner_product(slopes.begin(), slopes.end(), probes[p].begin(), 0.0);
        const double got = by_tape[p].data()[i];
        double excess =
            got == expected ? 0 : std::abs(got - expected) / (options.atol + options.rtol * std::abs(expected));
        if (std::isnan(excess)) excess = INFINITY;
        if (excess <= worst) continue;
        worst = excess;
        report = {excess <= 1, name, unravel(i, leaf.shape()), got, expected};
      }
    }
  }
  if (!report.ok) return report;
  const GradcheckReport layouts = check_layouts(replay, leaves, options);
  return layouts.ok ? report : layouts;
}

// The gradients are a function of the leaves and of the incoming gradient, and are checked as any other function is.
GradcheckReport gradgradcheck_leaves(const std::function<Tensor()>& f, const NamedTensors& leaves,
                                     const GradcheckOptions& options) {
  check(!leaves.empty(), "gradgradcheck: needs a floating input or a parameter");
  const RandomScope own(random_state());
  const Tensor seed = randn(f().shape(), float64).requires_grad_();
  std::vector<Tensor> inputs;
  for (const auto& entry : leaves) inputs.push_back(entry.second);
  const auto gradients = [&] {
    const core::Finally restore([was = std::exchange(core::modes().record, true)] { core::modes().record = was; });
    std::vector<Tensor> grads =
        grad(f(), inputs, {.grad_outputs = {seed}, .create_graph = true, .materialize_grads = true});
    for (Tensor& each : grads) each = each.flatten();
    return cat(grads);
  };
  NamedTensors with_seed = leaves;
  with_seed.emplace_back("the incoming gradient", seed);
  return gradcheck_leaves(gradients, with_seed, options);
}

GradcheckReport gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& f, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options) {
  return on_float64_copies(gradcheck_leaves, f, inputs, options);
}

GradcheckReport gradgradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                              const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  return on_float64_copies(gradgradcheck_leaves, f, inputs, options);
}

GradcheckReport gradgradcheck(const std::function<Tensor(const Tensor&)>& f, const Tensor& input,
                              const GradcheckOptions& options) {
  return gradgradcheck([&](const std::vector<Tensor>& inputs) { return f(inputs[0]); }, std::vector{input}, options);
}

GradcheckReport gradcheck(const std::function<Tensor(const Tensor&)>& f, const Tensor& input,
                          const GradcheckOptions& options) {
  return gradcheck([&](const std::vector<Tensor>& inputs) { return f(inputs[0]); }, std::vector{input}, options);
}

std::ostream& operator<<(std::ostream& out, const GradcheckReport& report) {
  if (!report.cause.empty()) {
    return out << "gradcheck failed at element " << report.element << " of " << report.input << ", with "
               << report.by_tape << " for " << report.by_differences << ": " << report.cause;
  }
  return out << "gradcheck " << (report.ok ? "passed" : "failed") << "; the worst is element " << report.element
             << " of " << report.input << ": " << report.by_tape << " by the tape, " << report.by_differences
             << " by differences";
}

}  // namespace tarn
