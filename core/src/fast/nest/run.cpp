// Runs a plan's instructions, tile after tile.
#include <numeric>

#include "fast/fast.hpp"
#include "fast/nest/plan.hpp"

namespace tarn::core::fast {
namespace {

// One thread's way through some tiles.
template <class T>
class NestWorker {
 public:
  NestWorker(const NestPlan& plan, std::span<const Array> inputs) : plan_(plan), windows_(plan.walks.size()) {
    for (std::size_t b = 0; b < plan.bases.size(); ++b) {
      const NestPlan::Base& base = plan.bases[b];
      const T* start = base.kind == base.input       ? inputs[base.array].data<T>()
                       : base.kind == base.constants ? plan.constants.data<T>()
                                                     : scratch_.data();
      starts_.data()[b] = const_cast<T*>(start);
    }
  }

  void write_to(std::size_t output, T* start) {
    for (std::size_t b = 0; b < plan_.bases.size(); ++b) {
      if (plan_.bases[b].kind == NestPlan::Base::output && plan_.bases[b].array == output) starts_.data()[b] = start;
    }
  }

  // The tiles from `first` up to `end`, along each axis.
  void run_box(const PerAxis& first, const PerAxis& end) {
    const NestTiling& tiling = plan_.tiling;
    for (PerAxis at = first;;) {
      run_tile(at, std::min(tiling.tile[tiling.cut], end[tiling.cut] - at[tiling.cut]));
      std::size_t axis = tiling.cut;
      for (; axis > 0 && (at[axis] += tiling.tile[axis]) >= end[axis]; --axis) at[axis] = first[axis];
      if (axis == 0) return;
    }
  }

  void run_tile(const PerAxis& at, Index length) {
    lengths_[plan_.tiling.cut] = length_ = length;
    for (std::size_t b = 0; b < plan_.bases.size(); ++b)
      bases_.data()[b] =
          starts_.data()[b] + std::inner_product(at.begin(), at.end(), plan_.bases[b].strides.begin(), Index{0});
    for (std::size_t w = 0; w < windows_.size(); ++w)
      windows_[w].now = &plan_.walks[w].taps_at(at, lengths_, windows_[w].recent);
    for (const NestInstruction& instruction : plan_.instructions) {
      if (instruction.call.kind >= Kind::take_windows) {
        move_windows(instruction);
      } else {
        kernels::FormTile<T> tile = tile_for(instruction);
        run_loops(instruction, 0, tile);
      }
    }
  }

 private:
  struct Windows {
    WindowWalk::Recent recent;
    const WindowWalk::Taps* now = nullptr;
  };
  using Kind = KernelCall::Kind;
  using Operand = typename kernels::FormTile<T>::Operand;

  Index count_of(const NestInstruction::Loop& loop) const { return loop.is_cut ? loop.count * length_ : loop.count; }
  T* address_of(const Place& place) const { return bases_.data()[place.base] + place.offset; }
  static Operand& operand_for(const NestInstruction& instruction, std::size_t i, kernels::FormTile<T>& tile) {
    return tile.operands[i + 1 < instruction.places.size() ? i : 3];
  }

  kernels::FormTile<T> tile_for(const NestInstruction& instruction) const {
    const auto &slabs = instruction.loops.end()[-3], &rows = instruction.loops.end()[-2],
               &columns = instruction.loops.back();
    kernels::FormTile<T> tile{
        {}, count_of(slabs), count_of(rows), count_of(columns), instruction.call.sink, instruction.reduces_rows};
    for (std::size_t i = 0; i < instruction.places.size(); ++i) {
      const Place& place = instruction.places[i];
      operand_for(instruction, i, tile) = {address_of(place),
                                           place.strides[slabs.axis],
                                           place.strides[rows.axis],
                                           place.strides[columns.axis],
                                           place.walk ? windows_[*place.walk].now->table.data() : nullptr,
                                           place.walk ? static_cast<T>(plan_.walks[*place.walk].fill) : 0,
                                           place.is_cold};
    }
    return tile;
  }

  // Those that the kernel does not. It leaves the tile as it was.
  void run_loops(const NestInstruction& instruction, std::size_t level, kernels::FormTile<T>& tile) const {
    const std::size_t of_kernel = instruction.call.kind == Kind::form        ? 3
                                  : instruction.call.kind == Kind::transpose ? 1
                                                                             : 2;
    if (level + of_kernel == instruction.loops.size()) return run_kernel(instruction, tile);
    const NestInstruction::Loop& loop = instruction.loops[level];
    const auto advance = [&](Index by) {
      for (std::size_t i = 0; i < instruction.places.size(); ++i) {
        Operand& operand = operand_for(instruction, i, tile);
        const Index distance = by * instruction.places[i].strides[loop.axis];
        if (operand.offsets != nullptr) operand.offsets += distance;
        if (operand.offsets == nullptr) operand.data += distance;
      }
    };
    const Index count = count_of(loop);
    for (Index i = 0; i < count; ++i) {
      run_loops(instruction, level + 1, tile);
      if (count > 1) advance(i + 1 < count ? 1 : -i);
    }
  }

  void transpose(const NestInstruction& instruction, const kernels::FormTile<T>& tile) const {
    const Operand &source = tile.operands[0], &target = tile.operands[3];
    const std::size_t turned = plan_.tiling.turned;
    const Index length = plan_.tiling.tile[turned];
    if (!instruction.call.output)
      return kernels_.transpose({source.data, source.step}, tile.columns, length,
                                {target.data, instruction.places[1].strides[turned]});
    kernels_.transpose({source.data, instruction.places[0].strides[turned]}, length, tile.columns,
                       {target.data, target.step});
  }

  void run_kernel(const NestInstruction& instruction, const kernels::FormTile<T>& tile) const {
    const KernelCall& call = instruction.call;
    if (call.kind == Kind::transpose) return transpose(instruction, tile);
    if (call.kind == Kind::form) return kernels_.run_form(call.form, tile);
    kernels::MapTile<T> rows{
        .target = {tile.operands[3].data, tile.operands[3].pitch}, .rows = tile.rows, .columns = tile.columns};
    for (std::size_t i = 0; i < 3; ++i)
      rows.operands[i] = {tile.operands[i].data, tile.operands[i].pitch, tile.operands[i].step};
    call.kind == Kind::map ? kernels_.map(call.formula, rows) : kernels_.where(rows);
  }

  void move_windows(const NestInstruction& instruction) const {
    const WindowWalk& walk = plan_.walks[instruction.walk];
    const WindowWalk::Taps& taps = *windows_[instruction.walk].now;
    const kernels::Strips strips = walk.strips_of(taps);
    T *const source = address_of(instruction.places[0]), *const target = address_of(instruction.places[1]);
    if (instruction.call.kind == Kind::add_windows) return kernels_.add_strips(strips, source, target);
    const auto fill = static_cast<T>(walk.fill);
    if (taps.has_padding) kernels_.fill_rows({&fill, 0}, 1, walk.tile_elements, {target, 0});
    kernels_.take_strips(strips, source, target);
  }

  const NestPlan& plan_;
  const kernels::Table<T>& kernels_ = kernels::table<T>();
  Local<T> scratch_{plan_.scratch_elements};
  Local<T*> starts_{std::ssize(plan_.bases)};  // Of each base, at the first tile,
  Local<T*> bases_{std::ssize(plan_.bases)};   // and at this one.
  std::vector<Windows> windows_;               // By walk.
  PerAxis lengths_ = plan_.tiling.tile;
  Index length_ = 0;  // Along the axis that is cut.
};

template <class T>
void run_task(const NestPlan& plan, const PerAxis& position, std::span<const Array> targets, NestWorker<T>& worker) {
  const NestTasks& tasks = plan.tasks;
  PerAxis first, end;
  for (std::size_t axis = 0; axis < max_rank; ++axis) {
    first[axis] = position[axis] * tasks.lengths[axis];
    end[axis] = std::min(first[axis] + tasks.lengths[axis], plan.tiling.sizes[axis]);
  }
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!targets[i].defined()) continue;
    const NestTasks::Output& output = tasks.outputs[i];
    Index copy = 0;
    for (std::size_t axis = 0; axis < max_rank; ++axis) {
      if (output.copied[axis]) copy = copy * tasks.counts[axis] + position[axis];
    }
    T* const start = targets[i].writable<T>() + copy * (targets[i].numel() / output.copies);
    worker.write_to(i, start);
    if (!output.is_added_to || !output.own_runs) continue;
    const PerAxis& strides = *output.own_runs;
    const Index length = (end[tasks.last_split] - first[tasks.last_split]) * strides[tasks.last_split];
    std::fill_n(start + std::inner_product(first.begin(), first.end(), strides.begin(), Index{0}), length, T(0));
  }
  worker.run_box(first, end);
}

void run_tasks(const NestPlan& plan, std::span<const Array> inputs, std::span<const Array> targets) {
  const NestTasks& tasks = plan.tasks;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (tasks.outputs[i].is_added_to && !tasks.outputs[i].own_runs) fill(targets[i], 0);
  }
  dispatch_floating(plan.constants.dtype(), [&]<class T>() {
    for (Index round = 0; round < tasks.rounds(); ++round) {
      parallel_for(tasks.count, tasks.elements / tasks.count * plan.cost / 2, [&](Index begin, Index end) {
        NestWorker<T> worker(plan, inputs);
        for (Index task = begin; task < end; ++task) {
          const PerAxis position = tasks.position(task);
          if (position[tasks.alternating] % 2 == round) run_task(plan, position, targets, worker);
        }
      });
    }
  });
}

}  // namespace

void run_nest(const NestPlan& plan, std::span<const Array> inputs, std::span<const Array> outputs) {
  const auto copies = [&](std::size_t i) { return plan.tasks.outputs[i].copies; };
  std::vector<Array> targets(outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (copies(i) > 1) targets[i] = Array::empty({copies(i), outputs[i].numel()}, outputs[i].dtype());
  }
  run_tasks(plan, inputs, targets);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (copies(i) > 1)
      outputs[i].strided({1, outputs[i].numel()}, {0, 1}).copy_from(reduce(Reduce::sum, targets[i], {0}));
  }
}

void run_nest_range(const NestPlan& plan, std::span<const Array> inputs, const Array& output, Index begin, Index end) {
  const NestTiling& tiling = plan.tiling;
  const std::size_t cut = tiling.cut;
  const Index slice = tiling.largest_tile() / tiling.tile[cut];
  dispatch_floating(output.dtype(), [&]<class T>() {
    NestWorker<T> worker(plan, inputs);
    worker.write_to(0, output.writable<T>());
    for (Index next = begin / slice, last = end / slice; next < last;) {
      PerAxis at{};
      Index rest = next;
      for (std::size_t axis = cut; axis > 0; rest /= tiling.sizes[axis--]) at[axis] = rest % tiling.sizes[axis];
      const Index length = std::min({tiling.tile[cut], tiling.sizes[cut] - at[cut], last - next});
      worker.run_tile(at, length);
      next += length;
    }
  });
}

}  // namespace tarn::core::fast
