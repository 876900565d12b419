// Which ops are done as one.
#pragma once

#include <tarn/autograd/graph.hpp>

#include <set>

namespace tarn::graph {

/// What an op is to its neighbours. Ops that are fused come in this order.
enum class Role {
  product,  ///< A convolution or a linear layer.
  norm,     ///< A norm by channel, which may have to see all of its input first.
  affine,   ///< A scale or a shift for each channel that is known beforehand, as that of batch norm in eval mode.
  sum,      ///< With another tensor of the same shape.
  relu,
  activation,  ///< Any other function of one element.
  max_pool,
  other,
};

/// Some ops in a row that are done as one.
class Fusion {
 public:
  /// If gradients are `recorded`, nothing may be left out that they need.
  constexpr Fusion(Role first, bool recorded) : first_(first), last_(first), recorded_(recorded) {}

  /// Adds an op that alone uses the result so far. Returns false, and does not, if that op must run by itself.
  constexpr bool take(Role next) {
    if (!allows(next)) return false;
    has_sum_ = has_sum_ || next == Role::sum;
    last_ = next;
    return true;
  }

 private:
  constexpr bool allows(Role next) const {
    if (next < last_ || (next == last_ && next != Role::affine)) return false;
    if (first_ == Role::product)
      return next == Role::relu || (!recorded_ && (next == Role::affine || next == Role::sum));
    if (first_ != Role::norm && first_ != Role::affine) return false;
    // A rising function and a maximum can change places, and the norm then has fewer elements to work on.
    if (next == Role::max_pool) return last_ != Role::activation && !has_sum_;
    return last_ < Role::relu && next >= Role::sum && next <= Role::activation;
  }

  Role first_, last_;
  bool recorded_, has_sum_ = false;
};

/// Which step makes each variable, and which use it.
struct Wiring {
  static constexpr std::size_t nowhere = SIZE_MAX;  ///< It makes the graph's inputs, and uses its outputs.

  explicit Wiring(const Graph& graph);

  std::vector<std::set<std::size_t>> users;
  std::vector<std::size_t> makers;
};

/// The name of two steps that are fused. Either may have none.
inline std::string joined_names(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + "+" + second;
}

/// One of the passes of `fuse`: elementwise ops, windows and reductions become loop nests.
void fuse_formulas(Graph& graph, bool pure);

/// Fuses ops. A pure graph must be lowered afterwards.
void fuse(Graph& graph);
/// Whether `fuse` and `lower` treat two ops alike, given inputs that lie alike. `rank` is that of the first.
bool fuse_alike(const Op& a, const Op& b, int rank);

}  // namespace tarn::graph
