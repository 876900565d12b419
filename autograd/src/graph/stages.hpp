// Where a pure graph is run depth-first: a few samples go through many ops while they are in the cache, and each thread
// takes samples of its own, so that the threads seldom meet.
#pragma once

#include <tarn/autograd/graph.hpp>

namespace tarn::graph {

/// Steps [begin, end), which run on so many micro-batches: equal parts of axis 0.
struct Stage {
  std::size_t begin, end;
  Index parts = 1;
};

/// Which inputs are cut if a step runs on some of the graph's samples. Empty if it cannot.
std::vector<bool> cut_inputs(const Graph& graph, const Step& step);

/// The stages of the steps from `first` on, which all vary. They depend on the shapes alone, since they affect the
/// rounding.
std::vector<Stage> plan_stages(const Graph& graph, std::size_t first);

}  // namespace tarn::graph
