// The pass that chooses the steps of each formula. From the last step to the first, each takes in those that lead to
// it.
#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/autograd/ops/windows.hpp>

#include <map>

#include "formula_op.hpp"
#include "fused_ops.hpp"
#include "fusion.hpp"

namespace tarn::graph {
namespace {

using core::AxisSet;

constexpr std::size_t most_steps = 64;
constexpr Index most_overlap = 9;  // Windows may have so many taps for each pixel, and still take in what feeds them.
constexpr Index cached_elements = 64 << 10;  // A few values of this size fit a second-level cache.
constexpr Index vector_length = 16;

Index elements_along(const Region& region, AxisSet axes) {
  Index count = 1;
  for (int axis = 0; axis < region.sizes.size(); ++axis)
    count *= axes[static_cast<std::size_t>(axis)] ? region.sizes[axis] : 1;
  return count;
}

class FormulaPass {
 public:
  FormulaPass(Graph& graph, bool pure) : graph_(graph), pure_(pure), wiring_(graph), has_taps_(graph.variables.size()) {
    for (const Step& step : steps_) {
      const Variable& result = variable(step.output);
      const auto keeps_taps = [&](Id id) {
        return has_taps_[id] && result.array.numel() >= variable(id).array.numel();
      };
      const DType dtype =
          step.inputs.empty() || is_floating(result.dtype()) ? result.dtype() : variable(step.inputs[0]).dtype();
      const Part part = part_of(graph, step, is_floating(dtype) ? dtype : float32);
      has_taps_[step.output] =
          part == Part::windows || (part != Part::none && std::ranges::any_of(step.inputs, keeps_taps));
    }
  }

  void run() {
    std::vector<bool> is_needed(graph_.variables.size());
    for (const Id id : graph_.outputs) is_needed[id] = true;
    std::vector<Step> kept;
    for (std::size_t s = steps_.size(); s-- > 0;) {
      const Step& step = steps_[s];
      if (!is_needed[step.output] && !is_needed[step.extra] && !step.changes_inputs()) continue;
      kept.push_back(fused(s).value_or(step));
      kept.back().remark = remark_on(s);
      for (const Id id : kept.back().inputs) is_needed[id] = id != no_variable;
    }
    steps_.assign(kept.rbegin(), kept.rend());
  }

 private:
  struct Choice {
    std::set<std::size_t> steps, before_windows;
  };
  // A member that must run by itself.
  struct Objection {
    std::size_t member;
    std::string reason;
  };

  const Variable& variable(Id id) const { return graph_.variables[id]; }

  std::optional<Step> fused(std::size_t last) {
    const DType dtype = variable(steps_[last].output).dtype();
    const Part part = part_of(graph_, steps_[last], dtype);
    if (part != Part::elementwise && part != Part::reduction) return {};
    for (std::set<std::size_t> refused; !refused.contains(last);) {
      const Choice choice = grow(last, dtype, refused);
      Region region(graph_, choice.steps, choice.before_windows);
      const std::vector<std::size_t> members(choice.steps.begin(), choice.steps.end());
      const std::optional<Objection> objection = check(region, members);
      if (!objection) return pays(region, members) ? std::optional(step_for(std::move(region), members)) : std::nullopt;
      refused.insert(members[objection->member]);
      reasons_[members[objection->member]] = objection->reason;
    }
    return {};
  }

  Choice grow(std::size_t last, DType dtype, const std::set<std::size_t>& refused) {
    Choice choice;
    for (std::set<std::size_t> waiting{last}; !waiting.empty();) {
      const std::size_t s = waiting.extract(std::prev(waiting.end())).value();
      if (refused.contains(s) || (s != last && !joins(s, dtype, choice))) continue;
      choice.steps.insert(s);
      for (const Id id : steps_[s].inputs) {
        if (wiring_.makers[id] != Wiring::nowhere) waiting.insert(wiring_.makers[id]);
      }
    }
    return choice;
  }

  // A value with taps is worked out anew in each formula that uses it. Any other is stored if it has users outside.
  bool joins(std::size_t s, DType dtype, Choice& choice) {
    const Part part = part_of(graph_, steps_[s], dtype);
    if (part == Part::none) return false;
    const auto refuse = [&](std::string reason) { return reasons_[s] = std::move(reason), false; };
    const std::set<std::size_t>& users = wiring_.users[steps_[s].output];
    const auto is_member = [&](std::size_t user) { return choice.steps.contains(user); };
    const auto takes_taps = [&](std::size_t user) {
      return is_member(user) && (choice.before_windows.contains(user) || steps_[user].op->as<Windows>() != nullptr);
    };
    if (choice.steps.size() == most_steps) return refuse(text("a formula has at most ", most_steps, " ops"));
    if (std::ranges::none_of(users, takes_taps))
      return has_taps_[steps_[s].output] || std::ranges::all_of(users, is_member) ||
             refuse("its result has other uses too");
    if (part != Part::elementwise) return refuse("windows take in only elementwise ops");
    if (!std::ranges::all_of(users, takes_taps)) return refuse("its result has other uses than windows");
    if (!std::ranges::all_of(users, [&](std::size_t user) { return suits(s, user); }))
      return refuse("it would be worked out too often, once for each tap");
    choice.before_windows.insert(s);
    return true;
  }

  // Whether a step can be worked out for each tap of the windows that `user` is, or leads to.
  bool suits(std::size_t s, std::size_t user) const {
    const Shape& shape = variable(steps_[s].output).shape();
    const Variable& used = variable(steps_[user].output);
    if (steps_[user].op->as<Windows>() != nullptr ? used.array.numel() > most_overlap * shape.numel()
                                                  : used.shape() != shape)
      return false;
    return std::ranges::all_of(steps_[s].inputs, [&](Id id) {
      const Shape& own = variable(id).shape();
      return has_pixels_of(shape, own) || own.sub(std::max(own.size() + 2 - shape.size(), 0), own.size()).numel() == 1;
    });
  }

  // Sets the axes that a tile must span, and sees that the tile is then small, and that nothing is done over and over.
  std::optional<Objection> check(Region& region, const std::vector<std::size_t>& steps) const {
    if (!region.lines_up) return Objection{0, "its axes do not line up with those of the ops after it"};
    const AxisSet all = core::set_of(core::order_of(Layout::planar, region.sizes.size()));
    std::vector<AxisSet> spans;
    std::vector<Index> demands;
    for (std::size_t m = 0; m < steps.size(); ++m) {
      const Region::Member& member = region.members[m];
      const Shape& own = region.axes[region.result_of(m)];
      const bool is_free = member.is_before_windows || member.part == Part::view;
      spans.push_back(is_free ? all : core::set_of(own) | member.reduced);
      if (member.part == Part::windows) region.whole |= core::set_of({own[-1]});
      // The last step's sum is gathered from tile to tile.
      const bool is_sum = member.op->as<Sum>() != nullptr || member.op->as<BinaryOp>() != nullptr;
      AxisSet needed = is_sum && m + 1 == steps.size() ? AxisSet() : member.reduced;
      if (member.part == Part::windows) needed = all & ~spans.back();
      demands.push_back(elements_along(region, needed));
      region.whole |= needed;
    }

    const std::size_t innermost = static_cast<std::size_t>(region.sizes.size()) - 1;
    const Index row = region.whole[innermost] ? 1 : std::min(region.sizes[-1], vector_length);
    const auto most = std::ranges::max_element(demands);
    for (std::size_t m = 0; m < steps.size(); ++m) {
      if (spans[m] == all && region.members[m].part == Part::view) continue;
      const Index tile = elements_along(region, spans[m] & region.whole) * row;
      if (*most > 1 && tile > std::max(cached_elements, elements_along(region, spans[m]) / 16))
        return Objection{static_cast<std::size_t>(most - demands.begin()),
                         text("it needs ", tile, " values at a time, which do not fit the cache")};
    }
    for (std::size_t m = steps.size(); m-- > 0;) {
      if ((spans[m] | region.whole) != all)
        return Objection{m, "its result is smaller than the formula's, which would work it out over and over"};
    }
    return {};
  }

  // On the tape, a formula works its values out again for the gradient. And a reduction alone has a kernel of its own.
  bool pays(const Region& region, const std::vector<std::size_t>& steps) {
    const auto count = [&](Part part) { return std::ranges::count(region.members, part, &Region::Member::part); };
    const auto ops = std::ssize(region.members) - count(Part::view);
    if (count(Part::windows) > 0 || ops > 2 || (pure_ && (ops == 2 || count(Part::reduction) == 0))) return true;
    if (ops == 2) reasons_[steps[0]] = "two ops are no quicker as one while gradients are recorded";
    return false;
  }

  Step step_for(Region region, const std::vector<std::size_t>& members) const {
    const Step& last = steps_[members.back()];
    Step step{.op = nullptr,
              .inputs = region.inputs,
              .output = last.output,
              .records = region.result().requires_grad,
              .layer = last.layer};
    for (std::size_t m = 0; m < members.size(); ++m) {
      step.parts.push_back(steps_[members[m]]);
      if (region.members[m].part != Part::view) step.name = joined_names(step.name, step.parts.back().name);
    }
    step.fuse = [name = step.name, region = std::move(region)](const std::vector<OpPtr>& ops) {
      Region now = region;
      for (std::size_t m = 0; m < ops.size(); ++m) now.members[m].op = ops[m];
      return as_op(FormulaOp(name, std::move(now)));
    };
    step.op = step.fused();
    return step;
  }

  // Why a step's result is stored, if a formula could have done without it.
  std::string remark_on(std::size_t s) const {
    if (reasons_.contains(s)) return reasons_.at(s);
    if (!has_taps_[steps_[s].output]) return "";
    for (const std::size_t user : wiring_.users[steps_[s].output]) {
      if (user == Wiring::nowhere) return "forward keeps its result";
      if (part_of(graph_, steps_[user], variable(steps_[s].output).dtype()) == Part::none)
        return text(steps_[user].name, " cannot be part of a formula");
    }
    return "";
  }

  Graph& graph_;
  std::vector<Step>& steps_ = graph_.steps;
  bool pure_;
  Wiring wiring_;
  std::vector<bool> has_taps_;                  // By variable: it is windows, or is made of them and is no smaller.
  std::map<std::size_t, std::string> reasons_;  // By step.
};

}  // namespace

void fuse_formulas(Graph& graph, bool pure) { FormulaPass(graph, pure).run(); }

}  // namespace tarn::graph
