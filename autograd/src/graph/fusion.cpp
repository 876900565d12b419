// The passes that fuse a graph's ops. A fused step takes the place of the last of its parts.
#include "fusion.hpp"

#include "fused_ops.hpp"

namespace tarn::graph {
namespace {

using core::Binary, core::Formula, core::Unary;
using Ops = std::vector<OpPtr>;

// The scale or the shift that a norm with fixed moments comes to.
struct NormFactor {
  static constexpr const char* name = "norm_factor";
  ChannelNorm norm;
  Array core::Epilogue::*part;
  Shape shape;
  Value value(const Inputs& in) const { return (norm.normalizer(in).as_epilogue({}).*part).reshape(shape); }
};

struct PlainFormula {
  static constexpr const char* name = "formula";
  Formula row;
  Value value(const Inputs& in) const { return core::map(row, {in[0], in[in.tensors.size() - 1]}, in[0].dtype()); }
  Formula elementwise() const { return row; }
};

bool only_first_varies(const Graph& graph, const Step& step) {
  const auto varies = [&](Id id) { return graph.variables[id].varies; };
  return varies(step.inputs[0]) && std::none_of(step.inputs.begin() + 1, step.inputs.end(), varies);
}

// Batch norm in eval mode becomes a product and a sum, which any neighbour can then take in.
void spell_out_fixed_norms(Graph& graph) {
  for (const Step& step : std::exchange(graph.steps, {})) {
    const auto* norm = step.op->as<ChannelNorm>();
    if (norm == nullptr || norm->options.training || norm->options.relu || !only_first_varies(graph, step)) {
      graph.steps.push_back(step);
      continue;
    }
    const Variable result = graph.variables[step.output];
    const Shape shape = Shape::filled(result.shape().size() - 1, 1).with(1, result.shape()[1]);
    const auto factor = [&](Array core::Epilogue::*part) {
      Step made{.op = nullptr,
                .inputs = step.inputs,
                .output = graph.add({Array::outline(shape, result.dtype())}),
                .parts = {step}};
      made.inputs[0] = no_variable;
      made.fuse = [=](const Ops& ops) { return as_op(NormFactor{*ops[0]->as<ChannelNorm>(), part, shape}); };
      made.op = made.fused();
      return graph.steps.emplace_back(made).output;
    };
    const Id scale = factor(&core::Epilogue::scale);
    const Id shift = factor(&core::Epilogue::shift);
    const Id scaled = graph.add(Variable(result));
    graph.steps.push_back({.op = as_op(PlainFormula{Binary::mul}),
                           .inputs = {step.inputs[0], scale},
                           .output = scaled,
                           .layer = step.layer,
                           .name = step.name});
    graph.steps.push_back({.op = as_op(PlainFormula{Binary::add}),
                           .inputs = {scaled, shift},
                           .output = step.output,
                           .layer = step.layer});
  }
}

// One pass over a graph.
class Pass {
 public:
  Pass(Graph& graph, bool pure) : graph_(graph), pure_(pure), users_(Wiring(graph).users), taken_(graph.steps.size()) {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() {
    std::erase_if(steps_, [](const Step& step) { return step.op == nullptr; });
  }

  // Products and norms take in what follows them, by the rules of fusion.hpp.
  void fuse_tails() {
    for (std::size_t s = 0; s < steps_.size(); ++s) {
      if (taken_[s]) continue;
      const Op& op = *steps_[s].op;
      if (op.as<Convolve>() != nullptr || op.as<Linear>() != nullptr) {
        fuse_product(s);
      } else if (const auto* norm = op.as<ChannelNorm>()) {
        fuse_norm(s, norm->options.relu);
      }
    }
  }

  // Where a gradient is recorded, a ReLU between a convolution and max pooling is better done after the pooling.
  void fuse_pooled_relus() {
    for (std::size_t s = 0; s < steps_.size(); ++s) {
      if (taken_[s] || steps_[s].op->as<Convolve>() == nullptr) continue;
      const Follower relu = follower_of(steps_[s]);
      if (relu.role != Role::relu) continue;
      const Follower pool = follower_of(steps_[relu.step]);
      if (pool.role != Role::max_pool) continue;
      const std::vector<std::size_t> run{relu.step, pool.step};
      replace(run, {steps_[s].output}, [name = name_of(run)](const Ops& ops) {
        return as_op(ReluAndPool{name, *ops[1]->as<MaxPoolOp>()});
      });
    }
  }

  // A convolution that alone uses a norm's result takes the norm in.
  void attach_norms() {
    for (std::size_t s = 0; s < steps_.size(); ++s) {
      if (taken_[s]) continue;
      const Step& step = steps_[s];
      const bool is_norm = step.op->as<ChannelNorm>() != nullptr ||
                           (step.op->as<NormWithTail>() != nullptr && step.inputs[NormWithTail::addend] == no_variable);
      const std::size_t user = only_user(step.output);
      if (!is_norm || user == nowhere || steps_[user].op->as<Convolve>() == nullptr) continue;
      const Step& convolution = steps_[user];
      const bool is_only_input = convolution.inputs[0] == step.output && convolution.inputs[1] != step.output;
      if (!is_only_input || convolution.records != step.records ||
          !variable(step.inputs[0]).array.has_layout(Layout::channels_last))
        continue;
      std::vector<Id> inputs(step.inputs.begin(), step.inputs.begin() + NormAndConvolve::weight);
      inputs.insert(inputs.end(), convolution.inputs.begin() + 1, convolution.inputs.end());
      replace({s, user}, inputs, [name = name_of({s, user})](const Ops& ops) {
        const Convolve& last = *ops[1]->as<Convolve>();
        if (const auto* norm = ops[0]->as<ChannelNorm>()) return as_op(NormAndConvolve{name, *norm, {}, last});
        const NormWithTail& first = *ops[0]->as<NormWithTail>();
        return as_op(NormAndConvolve{name, first.norm, first.activation, last});
      });
    }
  }

  // An elementwise formula that alone uses a product runs on each block of it, while that is in the cache.
  void attach_formulas() {
    for (std::size_t s = 0; s < steps_.size(); ++s) {
      if (taken_[s] || steps_[s].op->as<FusedProduct>() == nullptr) continue;
      const Id product = steps_[s].output;
      const std::size_t user = only_user(product);
      const auto* formula = user != nowhere ? steps_[user].op->as<FormulaOp>() : nullptr;
      if (formula == nullptr) continue;
      const Region& region = formula->region;
      const std::vector<Id>& inputs = steps_[user].inputs;
      const auto place = static_cast<std::size_t>(std::find(inputs.begin(), inputs.end(), product) - inputs.begin());
      const auto stays_in_place = [](const Region::Member& member) {
        return member.part == Part::view || member.part == Part::elementwise;
      };
      if (!std::ranges::all_of(region.members, stays_in_place) || region.axes[place] != region.axes.back() ||
          region.result().dtype() != variable(product).dtype() ||
          !region.result().array.has_layout(Layout::channels_last))
        continue;
      std::vector<Id> all_inputs = steps_[s].inputs;
      std::replace_copy(inputs.begin(), inputs.end(), std::back_inserter(all_inputs), product, no_variable);
      replace({s, user}, all_inputs, [](const Ops& ops) {
        FusedProduct fused = *ops[0]->as<FusedProduct>();
        fused.afterwards = ops[1];
        return as_op(fused);
      });
    }
  }

 private:
  static constexpr std::size_t nowhere = Wiring::nowhere;

  // A step that follows another: its role, and its operand beside that other's result.
  struct Follower {
    Role role;
    std::size_t step;
    Id operand;
  };

  const Variable& variable(Id id) const { return graph_.variables[id]; }

  static bool same_order(const Variable& a, const Variable& b) {
    const Shape first = core::dense_strides(a.shape(), a.order());
    const Shape second = core::dense_strides(a.shape(), b.order());
    for (int axis = 0; axis < a.shape().size(); ++axis) {
      if (a.shape()[axis] > 1 && first[axis] != second[axis]) return false;
    }
    return true;
  }

  std::size_t only_user(Id id) const {
    const std::size_t user = users_[id].size() == 1 ? *users_[id].begin() : nowhere;
    return user == nowhere || taken_[user] ? nowhere : user;
  }

  bool is_elementwise(const Step& step) const {
    const Variable& result = variable(step.output);
    const auto has_dtype = [&](Id id) { return variable(id).dtype() == result.dtype(); };
    return step.op->elementwise() && result.varies && is_floating(result.dtype()) &&
           std::all_of(step.inputs.begin(), step.inputs.end(), has_dtype);
  }

  bool is_channel_vector(Id id, const Shape& whole) const {
    const Shape& shape = variable(id).shape();
    const int channel_axis = shape.size() - whole.size() + 1;
    return !variable(id).varies && shape.numel() == (channel_axis >= 0 ? shape[channel_axis] : 1);
  }

  Follower follower_of(const Step& step) const {
    const std::size_t s = only_user(step.output);
    if (s == nowhere || steps_[s].records != step.records) return {Role::other, s, no_variable};
    const Step& next = steps_[s];
    const auto is = [&](Role role, Id operand = no_variable) { return Follower{role, s, operand}; };
    if (next.op->as<MaxPoolOp>() != nullptr && next.extra == no_variable) return is(Role::max_pool);
    const Variable& value = variable(step.output);
    const Variable& result = variable(next.output);
    if (!is_elementwise(next) || result.shape() != value.shape() || (!pure_ && !same_order(result, value)))
      return is(Role::other);
    const Formula formula = next.op->elementwise().value();
    if (!formula.is_binary) return is(formula.is(Unary::relu) ? Role::relu : Role::activation);
    const bool comes_first = next.inputs[0] == step.output;
    const Id other = next.inputs[comes_first ? 1 : 0];
    const bool is_affine =
        formula.is(Binary::mul) || formula.is(Binary::add) || (formula.is(Binary::sub) && comes_first);
    if (is_affine && is_channel_vector(other, value.shape())) return is(Role::affine, other);
    const bool is_sum = formula.is(Binary::add) && other != step.output && variable(other).shape() == value.shape();
    return is(is_sum ? Role::sum : Role::other, other);
  }

  // Calls take(follower) for each that the rules allow, and returns the steps of the whole run.
  template <class Take>
  std::vector<std::size_t> run_from(std::size_t first, Fusion fusion, Take take) const {
    std::vector<std::size_t> run{first};
    for (Follower next = follower_of(steps_[first]); fusion.take(next.role); next = follower_of(steps_[next.step])) {
      take(next);
      run.push_back(next.step);
    }
    return run;
  }

  void fuse_product(std::size_t s) {
    std::vector<Id> inputs = steps_[s].inputs;
    const auto* conv = steps_[s].op->as<Convolve>();
    const bool gets_tail = pure_ && only_first_varies(graph_, steps_[s]);
    if (!gets_tail && conv == nullptr) return;
    FusedProduct tail{.relu = conv != nullptr && conv->relu};
    Fusion fusion(Role::product, !gets_tail);
    if (tail.relu) fusion.take(Role::relu);
    if (gets_tail) inputs.push_back(no_variable);
    const auto run = run_from(s, fusion, [&](const Follower& next) {
      if (next.role == Role::relu) tail.relu = true;
      if (next.role == Role::sum) inputs[FusedProduct::addend] = next.operand;
      if (next.role != Role::affine) return;
      tail.affine.push_back(steps_[next.step].op->elementwise().value());
      inputs.push_back(next.operand);
    });
    replace(run, inputs, [gets_tail, tail](const Ops& ops) {
      if (gets_tail) return as_op(FusedProduct{ops[0], tail.affine, tail.relu});
      const Convolve& plain = *ops[0]->as<Convolve>();
      return as_op(Convolve{plain.name, plain.conv, tail.relu});
    });
  }

  void fuse_norm(std::size_t s, bool has_relu) {
    if (pure_ && !only_first_varies(graph_, steps_[s])) return;
    Fusion fusion(Role::norm, !pure_);
    if (has_relu) fusion.take(Role::relu);
    Id addend = no_variable;
    bool ends_in_activation = false;
    bool ends_in_pool = false;
    const auto run = run_from(s, fusion, [&](const Follower& next) {
      if (next.role == Role::sum) addend = next.operand;
      if (next.role == Role::relu && addend == no_variable) has_relu = true;
      ends_in_activation = next.role == Role::activation || (next.role == Role::relu && addend != no_variable);
      ends_in_pool = next.role == Role::max_pool;
    });
    const bool has_tail = addend != no_variable || ends_in_activation;
    std::vector<Id> inputs = steps_[s].inputs;
    if (has_tail) inputs.push_back(addend);
    replace(run, inputs, [=, name = name_of(run)](const Ops& ops) {
      ChannelNorm norm = *ops[0]->as<ChannelNorm>();
      norm.options.relu = has_relu;
      if (ends_in_pool) return as_op(NormAndPool{name, norm, *ops.back()->as<MaxPoolOp>()});
      if (!has_tail) return as_op(norm);
      return as_op(NormWithTail{name, norm, ends_in_activation ? ops.back()->elementwise() : std::nullopt});
    });
  }

  std::string name_of(const std::vector<std::size_t>& parts) const {
    std::string name;
    for (const std::size_t s : parts) name = joined_names(name, steps_[s].name);
    return name;
  }

  // `fuse` is kept, to make the op again when the numbers of a part change.
  void replace(const std::vector<std::size_t>& parts, const std::vector<Id>& inputs, const Step::Fuse& fuse) {
    const Step& first = steps_[parts.front()];
    Step fused{.op = nullptr,
               .inputs = inputs,
               .output = steps_[parts.back()].output,
               .records = first.records,
               .layer = first.layer,
               .name = name_of(parts),
               .remark = steps_[parts.back()].remark,
               .fuse = fuse};
    for (const std::size_t s : parts) {
      fused.parts.push_back(steps_[s]);
      steps_[s].op = nullptr;
      taken_[s] = true;
    }
    fused.op = fused.fused();
    steps_[parts.back()] = std::move(fused);
  }

  Graph& graph_;
  std::vector<Step>& steps_ = graph_.steps;
  bool pure_;
  std::vector<std::set<std::size_t>> users_;
  std::vector<bool> taken_;
};

}  // namespace

Wiring::Wiring(const Graph& graph) : users(graph.variables.size()), makers(users.size(), nowhere) {
  for (std::size_t s = 0; s < graph.steps.size(); ++s) {
    makers[graph.steps[s].output] = s;
    for (const Id id : graph.steps[s].inputs) users[id].insert(s);
  }
  for (const Id id : graph.outputs) users[id].insert(nowhere);
}

bool fuse_alike(const Op& a, const Op& b, int rank) {
  if (typeid(a) != typeid(b) || a.name() != b.name() || a.samples(rank) != b.samples(rank) || !have_same_axes(a, b))
    return false;
  if (const auto* conv = a.as<Convolve>()) return conv->relu == b.as<Convolve>()->relu;
  if (const auto* norm = a.as<ChannelNorm>()) {
    const BatchNormOptions& other = b.as<ChannelNorm>()->options;
    return norm->options.training == other.training && norm->options.relu == other.relu;
  }
  const auto row_of = [](const Op& op) { return op.elementwise() ? op.elementwise()->row : -1; };
  return row_of(a) == row_of(b);
}

void fuse(Graph& graph) {
  const bool pure = graph.is_pure();
  if (pure) spell_out_fixed_norms(graph);
  if (!pure) Pass(graph, pure).fuse_pooled_relus();
  Pass(graph, pure).fuse_tails();
  if (!pure) Pass(graph, pure).attach_norms();
  fuse_formulas(graph, pure);
  if (pure) Pass(graph, pure).attach_formulas();
}

}  // namespace tarn::graph
