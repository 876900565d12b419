// A StepLoop as calls of kernels, with each address worked out and each weight packed before the first step.
#include <functional>

#include "fast/fast.hpp"
#include "fast/product/arguments.hpp"

namespace tarn::core::fast {
namespace {

// Runs a statement at step t, for `count` samples from `first` on.
using ReadyStatement = std::function<void(Index t, Index first, Index count)>;

// An array (steps, batch, features).
template <class T>
struct StepRows {
  StepRows() = default;
  StepRows(T* first, const Array& all)
      : data(first),
        step_pitch(all.strides()[0]),
        pitch(all.strides()[1]),
        step(all.size(2) > 1 ? all.strides()[2] : 1) {}
  T* at(Index t, Index sample) const { return data + t * step_pitch + sample * pitch; }

  T* data = nullptr;
  Index step_pitch = 0, pitch = 0, step = 0;
};

template <class T>
ReadyStatement ready_formula(const StepLoop::Statement& statement) {
  const auto rows_of = [](const Array& x) { return x.defined() ? StepRows(x.data<T>(), x) : StepRows<const T>(); };
  const StepRows to(statement.target.writable<T>(), statement.target);
  const StepRows x = rows_of(statement.operands[0]), y = rows_of(statement.operands[1]);
  return [=, formula = statement.formula.value(), columns = statement.target.size(2), map = kernels::table<T>().map](
             Index t, Index first, Index count) {
    map(formula, {{{x.at(t, first), x.pitch, x.step}, {y.at(t, first), y.pitch, y.step}},
                  {to.at(t, first), to.pitch},
                  count,
                  columns});
  };
}

// A weight (k, n) as (panels, k, width).
Array in_panels(const Array& weight, Index width) {
  const Index k = weight.size(0), n = weight.size(1);
  Array panels = Array::full({ceil_div(n, width), k, width}, 0, weight.dtype());
  for (Index i = 0; i < panels.size(0); ++i) {
    const Array columns = weight.slice(1, i * width, (i + 1) * width);
    panels.slice(0, i, i + 1).slice(2, 0, columns.size(1)).copy_from(columns);
  }
  return panels;
}

template <class T>
ReadyStatement ready_product(const StepLoop::Statement& statement) {
  const kernels::Table<T>* kernel = &kernels::table<T>();
  const Array &input = statement.operands[0], &weight = statement.operands[1];
  const StepRows to(statement.target.writable<T>(), statement.target);
  const StepRows x(input.data<T>(), input);
  const Index batch = input.size(1), k = weight.size(0), n = weight.size(1), width = kernel->panel_width(n);
  const kernels::RawEpilogue<T> bias{.shift = data_or_null<T>(statement.operands[2])};
  // As in matmul, so few samples use the weight as it lies.
  const bool by_dots = batch <= 2 && weight.strides()[0] == 1;
  return
      [=, b = by_dots ? weight : in_panels(weight, width), x_rows = offset_table({batch}, {x.pitch}),
       to_rows = offset_table({batch}, {to.pitch}), depth = offset_table({k}, {1})](Index t, Index first, Index count) {
        parallel_for(
            ceil_div(n, width), count * k * width / (by_dots ? 1 : products_per_element), [&](Index begin, Index end) {
              const Index column = begin * width, columns = std::min(end * width, n) - column;
              if (by_dots) {
                const kernels::Rows<const T> rows{b.template data<T>() + column * b.strides()[1], b.strides()[1]};
                for (Index i = first; i < first + count; ++i)
                  kernel->dots(x.at(t, i), rows, columns, k, to.at(t, i) + column, bias.from(column));
                return;
              }
              kernel->product({.a = x.at(t, first),
                               .rows = x_rows.data(),
                               .depth = depth.data(),
                               .m = count,
                               .n = columns,
                               .k = k,
                               .b = {b.template data<T>() + column * k, width, k * width, width},
                               .c = to.at(t, first) + column,
                               .c_rows = to_rows.data(),
                               .epilogue = bias.from(column)});
            });
      };
}

}  // namespace

void run_steps(const std::vector<StepLoop::Statement>& body, bool reverse) {
  const Index steps = body[0].target.size(0), batch = body[0].target.size(1);
  std::vector<ReadyStatement> ready;
  Index cost = 0;
  dispatch_floating(body[0].target.dtype(), [&]<class T>() {
    for (const StepLoop::Statement& statement : body) {
      ready.push_back(statement.formula ? ready_formula<T>(statement) : ready_product<T>(statement));
      cost += statement.formula ? statement.target.numel()
                                : statement.target.numel() * statement.operands[0].size(2) / products_per_element;
    }
  });
  // Each thread takes some samples through all steps, so that it need not wait for the others at each. With few
  // samples, the threads share each product instead.
  constexpr Index least_samples = 4;
  const Index shares = batch >= least_samples * num_threads() ? num_threads() : 1;
  parallel_for(shares, cost / shares, [&](Index begin, Index end) {
    const ModesScope scope;
    modes().alone |= shares > 1;
    const Index first = batch * begin / shares, count = batch * end / shares - first;
    for (Index i = 0; i < steps; ++i) {
      for (const ReadyStatement& statement : ready) statement(reverse ? steps - 1 - i : i, first, count);
    }
  });
}

}  // namespace tarn::core::fast
