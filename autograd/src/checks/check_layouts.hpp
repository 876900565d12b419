#pragma once

#include <tarn/autograd/gradcheck.hpp>

namespace tarn {

/// Runs `f` with its leaves, and the gradient of its result, laid out in memory in other ways. If that changes a value
/// or a derivative, the report fails and has the cause. A layout that `f` refuses with an Error is passed over.
GradcheckReport check_layouts(const std::function<Tensor()>& f, const NamedTensors& leaves,
                              const GradcheckOptions& options);

/// The position of element `i`, counted in row-major order.
Shape unravel(Index i, Shape shape);

}  // namespace tarn
