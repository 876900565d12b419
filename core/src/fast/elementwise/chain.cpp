#include <tarn/core/chain.hpp>

#include "fast/elementwise/map.hpp"
#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

constexpr Index tile_size = 1024;

}  // namespace

// One thread's way through some tiles.
template <class T>
class Chain::Pass {
 public:
  using Operand = typename kernels::MapTile<T>::Operand;

  // It has space for `tiles` of results and of gradients.
  Pass(const Chain& chain, Arrays inputs, std::size_t tiles)
      : chain_(chain), scratch_(static_cast<Index>(tiles) * tile_size) {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs_[i] = inputs[i].defined() ? inputs[i].data<T>() : nullptr;
  }

  // Takes the tile that starts at element `begin`: whole rows, or a part of one. Returns where it ends.
  Index move_to(Index begin, Index end) {
    const auto [slabs, rows, columns] = chain_.sizes_;
    place_ = {begin / columns / rows, begin / columns % rows, begin % columns};
    columns_ = std::min({columns - place_[2], end - begin, tile_size});
    rows_ = columns_ < columns ? 1 : std::min(rows - place_[1], std::min(end - begin, tile_size) / columns);
    for (std::size_t i = 0; i < input_count(); ++i) {
      const auto& strides = chain_.strides_[i];
      values_[i] = inputs_[i] != nullptr ? Operand{inputs_[i] + offset_in(i), strides[1], strides[2]} : constant(one);
    }
    return begin + rows_ * columns_;
  }

  // The last link's result goes to `output`.
  void forward(T* output) {
    for (std::size_t l = 0; l < chain_.links_.size(); ++l) compute(l, l + 1 < chain_.links_.size() ? tile(l) : output);
  }

  // `totals` has where the gradient of each wanted input starts.
  void backward(const T* grad, Index begin, const std::vector<bool>& needed, const std::vector<bool>& wanted,
                const std::vector<T*>& totals) {
    const std::size_t count = chain_.links_.size();
    for (std::size_t l = 0; l < count; ++l) {
      values_[input_count() + l] = constant(one);
      if (needed[input_count() + l]) compute(l, tile(l));
    }
    std::array<bool, most_values> begun{};
    for (std::size_t l = count; l-- > 0;) {
      if (!wanted[input_count() + l]) continue;
      const Link& link = chain_.links_[l];
      const Operand g = whole(l + 1 < count ? tile(count + l) : grad + begin);
      for (const Formula::Column column : {Formula::x_grad, Formula::y_grad}) {
        const std::size_t v = column == Formula::x_grad ? link.x : link.y;
        if (!wanted[v] || (column == Formula::y_grad && !link.formula.is_binary)) continue;
        const bool is_input = v < input_count();
        const bool repeats = is_input && chain_.inputs_[v].numel() < chain_.shape_.numel();
        T* total = is_input ? totals[v] + offset_in(v) : tile(count + v - input_count());
        T* term = repeats || begun[v] ? tile(2 * count) : total;
        differentiate(l, column, g, term);
        if (repeats) add_reduced(term, chain_.strides_[v], total, tile(2 * count + 1));
        if (!repeats && std::exchange(begun[v], true)) map(Binary::add, {whole(total), whole(term)}, total);
      }
    }
  }

 private:
  static constexpr T one = 1, minus_one = -1;

  std::size_t input_count() const { return chain_.inputs_.size(); }
  T* tile(std::size_t i) const { return scratch_.data() + static_cast<Index>(i) * tile_size; }
  Operand whole(const T* data) const { return {data, columns_, 1}; }
  static Operand constant(const T& value) { return {&value, 0, 0}; }
  Index offset_in(std::size_t input) const {
    const auto& strides = chain_.strides_[input];
    return place_[0] * strides[0] + place_[1] * strides[1] + place_[2] * strides[2];
  }

  void map(const Formula& formula, std::initializer_list<Operand> operands, T* target) const {
    kernels::MapTile<T> args{.target = {target, columns_}, .rows = rows_, .columns = columns_};
    std::copy(operands.begin(), operands.end(), args.operands);
    const auto runs_on = [&](const Operand& operand) { return operand.pitch == operand.step * columns_; };
    if (std::all_of(operands.begin(), operands.end(), runs_on)) args.columns *= std::exchange(args.rows, 1);
    kernels_.map(formula, args);
  }

  void compute(std::size_t l, T* target) {
    const Link& link = chain_.links_[l];
    map(link.formula, {values_[link.x], values_[link.y]}, target);
    values_[input_count() + l] = whole(target);
  }

  void differentiate(std::size_t l, Formula::Column column, const Operand& g, T* target) const {
    const auto& [formula, x, y] = chain_.links_[l];
    if (formula.is(Binary::add) || formula.is(Binary::sub)) {
      const bool negated = formula.is(Binary::sub) && column == Formula::y_grad;
      map(Binary::mul, {g, negated ? constant(minus_one) : constant(one)}, target);
    } else if (formula.is_binary) {
      map(formula.with(column), {values_[x], values_[y], g}, target);
    } else {
      const bool uses_result = gradient_uses(static_cast<Unary>(formula.row)) == Uses::y;
      map(formula.with(column), {values_[uses_result ? input_count() + l : x], g}, target);
    }
  }

  // total += the terms, summed over the axes along which the input repeats.
  void add_reduced(const T* terms, const std::array<Index, 3>& strides, T* total, T* spare) const {
    const Index rows = strides[1] > 0 ? rows_ : 1;
    const Index columns = strides[2] > 0 ? columns_ : 1;
    if (columns < columns_) {
      const Index length = rows_ * columns_ / rows;
      kernels_.reduce_rows(Reduce::sum, {std::exchange(terms, spare), length}, rows, length, {spare, 1});
    } else if (rows < rows_) {
      kernels_.reduce_columns(Reduce::sum, {std::exchange(terms, spare), columns}, rows_, columns, {spare, 0});
    }
    kernels_.map(Binary::add, {{{total, 0, 1}, {terms, 0, 1}}, {total, 0}, 1, rows * columns});
  }

  const Chain& chain_;
  const kernels::Table<T>& kernels_ = kernels::table<T>();
  Local<T> scratch_;
  std::array<const T*, most_values> inputs_;
  std::array<Operand, most_values> values_;
  std::array<Index, 3> place_{};
  Index rows_ = 0, columns_ = 0;
};

Chain::Chain(std::vector<Link> links, std::vector<Shape> inputs, const Shape& shape, const Shape& order)
    : links_(std::move(links)), inputs_(std::move(inputs)), shape_(shape), order_(order), strides_(inputs_.size()) {
  for (const Link& link : links_) cost_ += fast::cost_of(link.formula);
  std::vector<Index> steps(inputs_.size(), 1);
  std::vector<bool> pattern;  // Which inputs move along the merged axis.
  std::size_t merged = 3;
  for (int place = shape.size() - 1; place >= 0; --place) {
    const Index axis = order[place];
    if (shape[axis] == 1) continue;
    std::vector<bool> moves;
    for (const Shape& input : inputs_) moves.push_back(with_rank(input, shape.size())[axis] > 1);
    if (moves != std::exchange(pattern, moves)) {
      regular_ = merged-- > 0;
      if (!regular_) return;
      for (std::size_t i = 0; i < steps.size(); ++i) strides_[i][merged] = moves[i] ? steps[i] : 0;
    }
    sizes_[merged] *= shape[axis];
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] *= moves[i] ? shape[axis] : 1;
  }
}

Array Chain::arranged(std::size_t i, const Array& input) const {
  if (input.rank() == shape_.size()) return input.in_order(order_);
  return input.expand(with_rank(inputs_[i], shape_.size())).in_order(order_);
}

void Chain::run(Arrays inputs, const Array& output, Index begin, Index end) const {
  if (!has_simd()) {
    const auto range = [&](const Array& dense) { return dense.strided({end - begin}, {1}, begin); };
    const Array result = reference::chain_values(links_, {inputs.begin(), inputs.end()}, shape_).back();
    return range(output).copy_from(range(result.in_order(order_)));
  }
  dispatch_floating(output.dtype(), [&]<class T>() {
    Pass<T> pass(*this, inputs, links_.size());
    T* out = output.writable<T>();
    while (begin < end) pass.forward(out + std::exchange(begin, pass.move_to(begin, end)));
  });
}

void Chain::run(Arrays inputs, const Array& output) const {
  if (!has_simd()) return run(inputs, output, 0, output.numel());
  parallel_for(ceil_div(output.numel(), tile_size), tile_size * cost_, [&](Index begin, Index end) {
    run(inputs, output, begin * tile_size, std::min(end * tile_size, output.numel()));
  });
}

// A link's gradient is wanted if that of an operand is.
std::vector<bool> Chain::with_links(std::vector<bool> wanted) const {
  for (const Link& link : links_) wanted.push_back(wanted[link.x] || wanted[link.y]);
  return wanted;
}

std::vector<bool> Chain::needs(const std::vector<bool>& wanted_inputs) const {
  const std::vector<bool> wanted = with_links(wanted_inputs);
  std::vector<bool> needed(wanted.size());
  for (std::size_t l = links_.size(); l-- > 0;) {
    const auto& [formula, x, y] = links_[l];
    const std::size_t result = inputs_.size() + l;
    if (formula.is(Binary::mul)) {
      needed[x] = needed[x] || wanted[y];
      needed[y] = needed[y] || wanted[x];
    } else if (wanted[result] && !formula.is(Binary::add) && !formula.is(Binary::sub)) {
      const Uses uses = formula.is_binary ? Uses::x : gradient_uses(static_cast<Unary>(formula.row));
      if (uses == Uses::x) needed[x] = needed[y] = true;
      if (uses == Uses::y) needed[result] = true;
    }
    if (needed[result]) needed[x] = needed[y] = true;
  }
  return needed;
}

// The elements are cut into parts by shape alone. Each part has its own sums for the inputs that repeat.
std::vector<Array> Chain::gradients(const std::vector<Array>& inputs, const Array& grad,
                                    const std::vector<bool>& wanted_inputs) const {
  if (!has_simd()) return reference::chain_gradients(links_, inputs_, inputs, grad, order_);
  const std::vector<bool> wanted = with_links(wanted_inputs);
  const std::vector<bool> needed = needs(wanted_inputs);
  const Index count = shape_.numel();
  const auto repeats = [&](std::size_t i) { return wanted[i] && inputs_[i].numel() < count; };
  Index parts = std::clamp<Index>(count / (4 * tile_size), 1, 64);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (repeats(i)) parts = std::min(parts, count / inputs_[i].numel());
  }

  std::vector<Array> saved(inputs.size());
  std::vector<Array> grads(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (needed[i]) saved[i] = arranged(i, inputs[i]);
    if (repeats(i)) grads[i] = Array::full({parts, inputs_[i].numel()}, 0, grad.dtype());
    if (wanted[i] && !repeats(i)) grads[i] = Array::empty({1, count}, grad.dtype());
  }
  const Array output_grad = grad.in_order(order_);
  dispatch_floating(grad.dtype(), [&]<class T>() {
    parallel_for(parts, count / parts * cost_, [&](Index first, Index last) {
      Pass<T> pass(*this, saved, 2 * links_.size() + 2);
      std::vector<T*> totals(inputs.size());
      for (Index part = first; part < last; ++part) {
        for (std::size_t i = 0; i < inputs.size(); ++i) {
          if (wanted[i]) totals[i] = grads[i].writable<T>() + (repeats(i) ? part * inputs_[i].numel() : 0);
        }
        for (Index begin = count * part / parts, end = count * (part + 1) / parts; begin < end;)
          pass.backward(output_grad.data<T>(), std::exchange(begin, pass.move_to(begin, end)), needed, wanted, totals);
      }
    });
  });

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!wanted[i]) continue;
    const Array total = repeats(i) ? reduce(Reduce::sum, grads[i], {0}) : grads[i];
    const Shape full = with_rank(inputs_[i], shape_.size());
    grads[i] = total.strided(full, dense_strides(full, order_)).reshape(inputs_[i]);
  }
  return grads;
}

}  // namespace tarn::core
