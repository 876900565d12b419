// The pass that chooses the steps of each formula. From the last step to the first, each takes in those that lead to
// it.
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/autograd/ops/windows.hpp>

#include <map>

#include "formula_op.hpp"
#include "fused_ops.hpp"
#include "fusion.hpp"

namespace tarn::graph {
namespace {

constexpr std::size_t most_steps = 64;
constexpr Index most_overlap = 9;  // Windows may have so many taps for each pixel, and still take in what feeds them.
constexpr Index most_repeated_passes = 8;  // To work out a value with taps again, rather than to store it.

// Whether an operand of an op on images has all their pixels, or is the same for all.
bool treats_pixels_alike(const Shape& images, const Shape& operand) {
  const int pixel_axes = std::min(images.size() - 2, operand.size());
  return has_pixels_of(images, operand) || operand.sub(operand.size() - pixel_axes, operand.size()).numel() == 1;
}

// The windows of a single tap, which start where that tap does.
Windows one_tap_of(Windows windows, Index tap) {
  for (auto axis = windows.geometry.axes.rbegin(); axis != windows.geometry.axes.rend(); ++axis) {
    const Index kernel = std::exchange(axis->kernel, 1);
    axis->before -= tap % kernel * axis->dilation;
    tap /= kernel;
  }
  return windows;
}

// A slice that picks one tap, such as the middle one, becomes windows of its own. A formula can take those in.
void pick_taps_from_images(Graph& graph) {
  const Wiring wiring(graph);
  for (Step& step : graph.steps) {
    if (step.op->as<Slice>() == nullptr || wiring.makers[step.inputs[0]] == Wiring::nowhere) continue;
    const Step& maker = graph.steps[wiring.makers[step.inputs[0]]];
    const Variable& all = graph.variables[maker.output];
    Variable& tap = graph.variables[step.output];
    const Shape one_each = all.shape().empty() ? Shape() : all.shape().without(-1).with(all.shape().size() - 1, 1);
    if (maker.op->as<Windows>() == nullptr || all.is_held || tap.shape() != one_each || tap.shape() == all.shape())
      continue;
    const auto fuse = [taps = all.shape()[-1]](const std::vector<OpPtr>& ops) {
      const Index start = ops[1]->as<Slice>()->range.start;
      return as_op(one_tap_of(*ops[0]->as<Windows>(), start < 0 ? std::max<Index>(start + taps, 0) : start));
    };
    tap.array = outline_like(tap.array);
    step = {.op = nullptr,
            .inputs = maker.inputs,
            .output = step.output,
            .records = tap.requires_grad,
            .layer = step.layer,
            .name = maker.name,
            .parts = {maker, step},
            .fuse = fuse};
    step.op = step.fused();
  }
}

class FormulaPass {
 public:
  FormulaPass(Graph& graph, bool pure)
      : graph_(graph), pure_(pure), wiring_(graph), passes_over_taps_(graph.variables.size()) {
    for (const Step& step : steps_) {
      std::optional<Index>& passes = passes_over_taps_[step.output];
      if (step.op->as<Windows>() != nullptr) passes = 0;
      const Part part = part_of(graph, step, dtype_for(step));
      for (const Id id : step.inputs) {
        if (part == Part::none || !passes_over_taps_[id] ||
            variable(step.output).array.numel() < variable(id).array.numel())
          continue;
        const Index own = part == Part::view ? 0 : step.op->as<Softmax>() != nullptr ? 4 : 1;
        passes = std::min(passes.value_or(own) + passes_over_taps_[id].value(), most_repeated_passes + 1);
      }
    }
  }

  void run() {
    for (const Id id : graph_.outputs) is_needed_[id] = true;
    std::vector<Step> kept;
    for (std::size_t s = steps_.size(); s-- > 0;) {
      const Step& step = steps_[s];
      if (!is_needed_[step.output] && !is_needed_[step.extra] && !step.changes_inputs()) continue;
      const std::optional<Step> formula = fused(s);
      kept.push_back(formula.value_or(step));
      if (reasons_.contains(s)) kept.back().remark = reasons_.at(s);
      for (const Id id : kept.back().inputs) {
        is_needed_[id] = id != no_variable;
        if (passes_over_taps_[id])
          reasons_.emplace(wiring_.makers[id], why_it_stores(formula ? steps_[wiring_.makers[id]] : step));
      }
    }
    steps_.assign(kept.rbegin(), kept.rend());
  }

 private:
  struct Choice {
    std::set<std::size_t> steps, before_windows;
  };

  const Variable& variable(Id id) const { return graph_.variables[id]; }

  // That of a formula which a step might be part of.
  DType dtype_for(const Step& step) const {
    const DType result = variable(step.output).dtype();
    return std::max(is_floating(result) || step.inputs.empty() ? result : variable(step.inputs[0]).dtype(), float32);
  }

  std::string why_it_stores(const Step& step) const {
    const DType dtype = variable(step.output).dtype();
    if (is_floating(dtype)) return text(step.name, " cannot be part of a formula");
    return text(step.name, " gives ", dtype, " that no formula takes in");
  }

  std::optional<Step> fused(std::size_t last) {
    const DType dtype = variable(steps_[last].output).dtype();
    const Part part = part_of(graph_, steps_[last], dtype);
    if (part != Part::elementwise && part != Part::reduction) return {};
    for (std::set<std::size_t> refused; !refused.contains(last);) {
      const Choice choice = grow(last, dtype, refused);
      Region region(graph_, choice.steps, choice.before_windows);
      const std::vector<std::size_t> members(choice.steps.begin(), choice.steps.end());
      const auto objection = region.lines_up
                                 ? region.choose_whole_axes()
                                 : Region::Objection{0, "its axes do not line up with those of the ops after it"};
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

  // Whether a step becomes part of the formula. If it could have, the reason why it does not is kept.
  bool joins(std::size_t s, DType dtype, Choice& choice) {
    const Part part = part_of(graph_, steps_[s], dtype);
    if (part == Part::none) return false;
    const auto takes_taps = [&](std::size_t user) { return leads_to_windows(user, choice); };
    const bool is_before_windows = std::ranges::any_of(wiring_.users[steps_[s].output], takes_taps);
    std::string reason = is_before_windows ? why_not_before_windows(s, part, choice) : why_not(s, choice);
    if (choice.steps.size() == most_steps) reason = text("a formula has at most ", most_steps, " ops");
    if (!reason.empty()) reasons_[s] = reason;
    if (reason.empty() && is_before_windows) choice.before_windows.insert(s);
    return reason.empty();
  }

  bool leads_to_windows(std::size_t s, const Choice& choice) const {
    return choice.before_windows.contains(s) || (choice.steps.contains(s) && steps_[s].op->as<Windows>() != nullptr);
  }

  // A value with users outside is stored. But one with taps is large, so each formula works it out anew if that is
  // cheap.
  std::string why_not(std::size_t s, const Choice& choice) const {
    const Id result = steps_[s].output;
    const std::set<std::size_t>& users = wiring_.users[result];
    if (users.contains(Wiring::nowhere)) return "forward keeps or returns its result";
    const auto outside = std::ranges::count_if(users, [&](std::size_t user) { return !choice.steps.contains(user); });
    const std::optional<Index> passes = passes_over_taps_[result];
    const bool is_cheap =
        passes && (*passes == 0 || (!is_needed_[result] && *passes * outside <= most_repeated_passes));
    return outside == 0 || is_cheap ? "" : "its result has other uses too";
  }

  std::string why_not_before_windows(std::size_t s, Part part, const Choice& choice) const {
    if (part != Part::elementwise) return "windows take in only elementwise ops";
    const Shape& shape = variable(steps_[s].output).shape();
    for (const std::size_t user : wiring_.users[steps_[s].output]) {
      if (!leads_to_windows(user, choice)) return "its result has other uses too";
      const Shape& used = variable(steps_[user].output).shape();
      const bool is_repeated =
          choice.before_windows.contains(user) ? used != shape : used.numel() > most_overlap * shape.numel();
      if (is_repeated) return "the windows would work it out over and over";
    }
    const auto suits = [&](Id id) { return treats_pixels_alike(shape, variable(id).shape()); };
    return std::ranges::all_of(steps_[s].inputs, suits) ? "" : "an operand varies along only some axes of the pixels";
  }

  // On the tape, a formula works its values out again for the gradient. And a reduction has a kernel of its own, which
  // for softmax is much quicker than its steps.
  bool pays(const Region& region, const std::vector<std::size_t>& steps) {
    const auto count = [&](Part part) { return std::ranges::count(region.members, part, &Region::Member::part); };
    const auto is_softmax = [](const Region::Member& member) { return member.op->as<Softmax>() != nullptr; };
    const auto ops = std::ssize(region.members) - count(Part::view);
    const Index least = std::ranges::any_of(region.members, is_softmax) ? 4
                        : !pure_                                        ? 3
                        : count(Part::reduction) > 0                    ? 2
                                                                        : 1;
    if (count(Part::windows) > 0 || ops >= least) return true;
    if (ops > 1) reasons_[steps[steps.size() - 2]] = "so few ops are no quicker as one";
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

  Graph& graph_;
  std::vector<Step>& steps_ = graph_.steps;
  bool pure_;
  Wiring wiring_;
  // By variable, for windows and for what is made of them and is no smaller: about how many passes that takes.
  std::vector<std::optional<Index>> passes_over_taps_;
  std::vector<bool> is_needed_ = std::vector<bool>(graph_.variables.size());  // In memory, by a step that is kept.
  std::map<std::size_t, std::string> reasons_;                                // By step: why its result is stored.
};

}  // namespace

void fuse_formulas(Graph& graph, bool pure) {
  pick_taps_from_images(graph);
  graph.drop_unused();
  FormulaPass(graph, pure).run();
}

}  // namespace tarn::graph
