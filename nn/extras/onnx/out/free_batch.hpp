// A trace has its batch size in many numbers. They show when traces at several sizes are compared.
#pragma once

#include "builder.hpp"

namespace tarn::onnx {

/// The third checks what the first two suggest. None is 1, which a model may squeeze away.
constexpr std::array<Index, 3> trial_batches{2, 3, 67};

/// Makes the first graph work out each such number from its input's shape. Throws, with the reason, unless the graphs
/// differ only in constants of the form a * batch + b.
void free_batch(Builder& first, const Model& second, const Model& third);

/// Throws, with the reason, unless a graph for other sizes is the same. The sizes in which their ports differ become
/// free.
void free_sizes_as_in(Model& first, const Model& other);

/// Makes the graph fail on a first input whose spatial sizes differ from the example's by no multiple of `step`.
void refuse_other_sizes(Builder& graph, const Shape& example, Index step);

}  // namespace tarn::onnx
