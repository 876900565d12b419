#include "fast/nest/plan.hpp"

#include <map>

#include "fast/elementwise/map.hpp"
#include "fast/fast.hpp"

namespace tarn::core::fast {
namespace {

using Base = NestPlan::Base;

// As few as can be, and the last such that the kernel can take a vector at a time.
void set_loops(NestInstruction& instruction, const NestTiling& tiling) {
  std::vector<NestInstruction::Loop>& loops = instruction.loops;
  loops.clear();
  // A transposition has the turned axis to itself.
  const bool transposes = instruction.call.kind == KernelCall::Kind::transpose;
  for (auto next = tiling.order.rbegin(); next != tiling.order.rend(); ++next) {
    const std::size_t axis = *next;
    if (!instruction.call.axes[axis] || (transposes && axis == tiling.turned)) continue;
    const bool is_cut = axis == tiling.cut;
    const Index count = is_cut ? 1 : tiling.tile[axis];
    const auto has_vectors = [&](const Place& place) {
      return place.walk ? axis == tiling.order.back() : place.strides[axis] <= 1;
    };
    const auto runs_on = [&](const Place& place) {
      return place.strides[axis] == place.strides[loops[0].axis] * loops[0].count;
    };
    if (loops.empty() && !transposes && !std::ranges::all_of(instruction.places, has_vectors)) loops.emplace_back();
    if (!loops.empty() && loops[0].axis != 0 && !loops[0].is_cut && std::ranges::all_of(instruction.places, runs_on)) {
      loops[0] = {loops[0].count * count, is_cut, loops[0].axis};
    } else {
      loops.insert(loops.begin(), {count, is_cut, axis});
    }
  }
  while (loops.size() < 3) loops.insert(loops.begin(), NestInstruction::Loop());
}

// Gives each value a place, and each call its loops.
class Planner {
 public:
  using Kind = KernelCall::Kind;

  Planner(const Expression& expression, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
          NestPlan& plan)
      : expression_(expression), inputs_(inputs), outputs_(outputs), plan_(plan), places_(expression.nodes.size()) {}

  void add_instructions() {
    const std::vector<KernelCall> calls = select_kernels(expression_, tiling_, plan_.tasks);
    std::vector<const KernelCall*> last_users(places_.size());
    for (const KernelCall& call : calls) {
      for (const Expression::Value v : call.operands) last_users[v] = &call;
    }
    for (const KernelCall& call : calls) {
      NestInstruction instruction{call, {}};
      for (const Expression::Value v : call.operands) instruction.places.push_back(place_of(v));
      // A call may overwrite an operand that it goes through element by element.
      const auto release_operands = [&](bool only_overwritten) {
        for (const Expression::Value v : call.operands) {
          const bool is_overwritten = call.sink == kernels::Sink::store && expression_.nodes[v].axes == call.axes;
          if (last_users[v] != &call || (only_overwritten && !is_overwritten)) continue;
          last_users[v] = nullptr;
          release(places_[v].value());
        }
      };
      release_operands(true);
      const Place target =
          call.output ? in_array(Base::output, *call.output) : in_scratch(expression_.nodes[call.result].axes);
      instruction.places.push_back(target);
      add(std::move(instruction));
      release_operands(false);
      if (!call.output) places_[call.result] = target;
    }
  }

 private:
  Place place_of(Expression::Value v) {
    const Expression::Node& node = expression_.nodes[v];
    if (places_[v]) {
      places_[v]->is_cold = false;
      return places_[v].value();
    }
    if (node.kind == Expression::Kind::load) return places_[v].emplace(in_array(Base::input, node.access));
    const auto number = static_cast<Index>(v);
    plan_.constants.slice(0, number, number + 1).copy_from(Array::full({}, node.number, float64));
    return places_[v].emplace(Place{Base::constants, number});
  }

  Place in_array(Base::Kind kind, const Access& access) {
    const Array& array = (kind == Base::input ? inputs_ : outputs_)[access.array];
    plan_.bases.push_back({kind, access.array, strides_of(access, array)});
    Place place{plan_.bases.size() - 1, 0, set_of(access.axes), plan_.bases.back().strides};
    place.is_cold = !access.windows && tiling_.tile_elements(place.axes) == tiling_.largest_tile();
    if (reach_of(access, tiling_) != Reach::by_table) return place;
    const std::size_t channels = tiling_.order.back();
    const NestTiling::Scratch table = tiling_.scratch_for(AxisSet(place.axes).reset(channels));
    place.walk = plan_.walks.size();
    plan_.walks.emplace_back(access, array, tiling_, table, true);
    place.strides = table.strides;
    place.strides[channels] = 1;
    return place;
  }

  // The space that was freed last is taken first, since it is still in the cache.
  Place in_scratch(AxisSet axes) {
    const auto [strides, elements] = tiling_.scratch_for(axes);
    Place place{Base::scratch, plan_.scratch_elements, axes, strides};
    if (std::vector<Index>& free = free_space_[elements]; !free.empty()) {
      place.offset = free.back();
      free.pop_back();
    } else {
      constexpr Index line = 16, gap = 17;  // Loads stall on stores that are a multiple of 4 KB away, or nearly.
      plan_.scratch_elements += (ceil_div(elements, line) + gap) * line;
    }
    return place;
  }

  void release(const Place& place) {
    if (place.base == Base::scratch) free_space_[tiling_.scratch_for(place.axes).elements].push_back(place.offset);
  }

  void add(NestInstruction instruction) {
    const KernelCall& call = instruction.call;
    plan_.cost += cost_of(call.formula);
    if (call.sink >= kernels::Sink::sum) return add_reduction(std::move(instruction));
    if (call.kind == Kind::take_windows || call.kind == Kind::add_windows) {
      const bool takes = call.kind == Kind::take_windows;
      const Access& access = takes ? expression_.nodes[call.result].access : call.output.value();
      const Place& taps = instruction.places[takes ? 1 : 0];
      instruction.walk = plan_.walks.size();
      plan_.walks.emplace_back(access, (takes ? inputs_ : outputs_)[access.array], tiling_,
                               NestTiling::Scratch{taps.strides, tiling_.scratch_for(taps.axes).elements}, false);
    }
    set_loops(instruction, tiling_);
    // Going window by window, and not tap by tap, keeps the image's rows in the first-level cache.
    NestInstruction::Loop &taps = instruction.loops.end()[-3], &pixels = instruction.loops.end()[-2];
    if (taps.axis != 0 &&
        std::ranges::any_of(instruction.places, [](const Place& place) { return place.walk.has_value(); }))
      std::swap(taps, pixels);
    plan_.instructions.push_back(std::move(instruction));
  }

  // A kernel reduces along one loop. Where more are needed, the outer ones go first, since they need no shuffles.
  void add_reduction(NestInstruction instruction) {
    const Place target = instruction.places.back();
    const AxisSet axes = instruction.call.axes;
    std::vector<NestInstruction::Loop>& loops = instruction.loops;
    const auto is_reduced = [&](const NestInstruction::Loop& loop) {
      return loop.axis != 0 && !instruction.places.back().axes[loop.axis];
    };
    set_loops(instruction, tiling_);
    const bool is_partial = std::ranges::count_if(loops, is_reduced) > 1;
    if (is_partial) {
      const auto outermost =
          std::ranges::find_if(tiling_.order, [&](std::size_t axis) { return axes[axis] && !target.axes[axis]; });
      instruction.places.back() = in_scratch(AxisSet(axes).reset(*outermost));
      set_loops(instruction, tiling_);
    }
    instruction.reduces_rows = !is_reduced(loops.back());
    if (instruction.reduces_rows) {
      const auto across = std::ranges::find_if(loops, is_reduced);
      const NestInstruction::Loop rows = across != loops.end() ? *across : NestInstruction::Loop();
      if (across != loops.end()) loops.erase(across);
      loops.insert(loops.end() - 1, rows);
    }
    plan_.instructions.push_back(instruction);
    if (!is_partial) return;
    const Place totals = instruction.places.back();
    add_reduction({{.kind = Kind::form, .sink = instruction.call.sink, .axes = totals.axes}, {totals, target}});
    release(totals);
  }

  const Expression& expression_;
  const std::vector<Array>&inputs_, &outputs_;
  NestPlan& plan_;
  const NestTiling& tiling_ = plan_.tiling;
  std::vector<std::optional<Place>> places_;        // Of the values that lie in memory by now.
  std::map<Index, std::vector<Index>> free_space_;  // Offsets, by size.
};

}  // namespace

std::shared_ptr<const NestPlan> plan_nest(const Expression& expression, const std::vector<Array>& inputs,
                                          const std::vector<Array>& outputs, DType dtype, Index granule) {
  std::vector<PerAxis> strides;
  const std::vector<int> uses = expression.count_uses();
  for (std::size_t v = 0; v < uses.size(); ++v) {
    const Expression::Node& node = expression.nodes[v];
    if (uses[v] > 0 && node.kind == Expression::Kind::load)
      strides.push_back(strides_of(node.access, inputs[node.access.array]));
  }
  for (const auto& [access, value] : expression.stores) strides.push_back(strides_of(access, outputs[access.array]));
  const NestTiling tiling(expression, strides, granule);
  auto plan = std::make_shared<NestPlan>(NestPlan{tiling, {expression, tiling, outputs}});
  plan->constants = Array::empty({std::ssize(uses)}, dtype);
  Planner(expression, inputs, outputs, *plan).add_instructions();
  return plan;
}

}  // namespace tarn::core::fast
