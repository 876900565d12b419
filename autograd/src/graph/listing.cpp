#include <tarn/autograd/listing.hpp>

#include "graph.hpp"

namespace tarn::graph {

Listing list_ops(const Trace::Function& function, const Tensor& x) {
  const auto [graph, refusal, result] = record_graph(function, x);
  check(refusal.empty(), "the model cannot be traced: ", refusal);
  const std::vector<Tensor> given = graph.given_tensors();
  Listing listing{{}, {}, graph.output};
  for (Id id = 0; id < given.size(); ++id)
    listing.variables.push_back({graph.variables[id].shape, graph.variables[id].dtype, given[id]});
  for (const Step& s : graph.steps)
    listing.steps.push_back({s.name, s.layer, s.op->meaning(), s.op->formula(), s.inputs, s.output, s.extra, s.op});
  return listing;
}

}  // namespace tarn::graph
