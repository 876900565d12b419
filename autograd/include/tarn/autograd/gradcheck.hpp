#pragma once

#include <tarn/autograd/tape.hpp>

namespace tarn {

/// A derivative passes if it is within atol + rtol * (that by differences).
struct GradcheckOptions {
  double eps = 1e-6;  ///< The step of the central differences.
  double atol = 1e-5, rtol = 1e-3;
};

/// The verdict, and the derivative that came nearest to failing or failed by the most.
struct GradcheckReport {
  bool ok = true;
  std::string input;
  Shape element;
  double by_tape = 0, by_differences = 0;
  std::string cause{};  ///< If the derivatives are right but another layout in memory changes the result, says which.
};

/// Prints the verdict and that derivative on one line.
std::ostream& operator<<(std::ostream& out, const GradcheckReport& report);

/// Compares the tape's derivatives of `f` with finite differences, on float64 copies of the floating inputs. Up to 64
/// outputs are checked one by one, and more in 8 random mixtures. Random ops draw the same numbers in each call of `f`.
/// Values and derivatives must then stay the same for inputs and gradients that are channels-last, strided or expanded.
GradcheckReport gradcheck(const std::function<Tensor(const Tensor&)>& f, const Tensor& input,
                          const GradcheckOptions& options = {});
GradcheckReport gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& f, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options = {});

/// The same for tensors that `f` reads by itself. They are contiguous float64 leaves, and are left as they were.
GradcheckReport gradcheck_leaves(const std::function<Tensor()>& f, const NamedTensors& leaves,
                                 const GradcheckOptions& options = {});

/// `gradcheck` for second derivatives: it checks the derivatives of the gradients that `grad` gives with
/// `create_graph`.
GradcheckReport gradgradcheck(const std::function<Tensor(const Tensor&)>& f, const Tensor& input,
                              const GradcheckOptions& options = {});
GradcheckReport gradgradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                              const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

/// `gradcheck_leaves` for second derivatives.
GradcheckReport gradgradcheck_leaves(const std::function<Tensor()>& f, const NamedTensors& leaves,
                                     const GradcheckOptions& options = {});

}  // namespace tarn
