// Einstein summation: the operands are multiplied from left to right, each pair by one matmul.
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>

#include <map>

namespace tarn {
namespace {

// Each axis has a label: its letter, or a digit if an ellipsis stands for it. Those count from its end, as they
// broadcast.
constexpr std::string_view ellipsis_labels = "76543210";

bool has_label(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

// Those of `labels` that are among `others`, or that are not.
std::string filtered(std::string labels, std::string_view others, bool among) {
  std::erase_if(labels, [&](char label) { return has_label(others, label) != among; });
  return labels;
}

struct Labelled {
  Index axis(char label) const { return static_cast<Index>(labels.find(label)); }
  Shape axes(std::string_view some) const {
    Shape found;
    for (const char label : some) found.push_back(axis(label));
    return found;
  }
  Shape sizes(std::string_view some) const {
    Shape found = axes(some);
    for (Index& each : found) each = x.size(each);
    return found;
  }
  // As a batch of matrices.
  Tensor grouped(const std::string& batch, const std::string& rows, const std::string& columns) const {
    const Shape shape{sizes(batch).numel(), sizes(rows).numel(), sizes(columns).numel()};
    return x.permute(axes(batch + rows + columns)).reshape(shape);
  }
  // Summed over all other axes.
  Labelled keeping(std::string_view wanted) const {
    const Shape others = axes(filtered(labels, wanted, false));
    return {others.empty() ? x : x.sum(others), filtered(labels, wanted, true)};
  }

  Tensor x;
  std::string labels;
};

// The labels of one term of the equation, in which an ellipsis stands for `unnamed` axes.
std::string labels_of(std::string term, std::size_t unnamed, std::string_view equation) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  check(std::ranges::all_of(term, is_letter), "einsum: a term may have letters and one '...', got \"", equation, '"');
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels.substr(max_rank - unnamed));
}

// A repeated label takes the diagonal, whose elements lie n + 1 apart in a square of n by n.
Labelled without_repeats(const Labelled& operand) {
  for (const char label : operand.labels) {
    const std::size_t first = operand.labels.find(label), last = operand.labels.rfind(label);
    if (first == last) continue;
    Shape order;
    std::string labels;
    for (std::size_t i = 0; i < operand.labels.size(); ++i) {
      if (i == first || i == last) continue;
      order.push_back(static_cast<Index>(i));
      labels += operand.labels[i];
    }
    for (const std::size_t i : {first, last}) order.push_back(static_cast<Index>(i));
    const Tensor squares = operand.x.permute(order);
    const Index n = squares.size(-1);
    check(squares.size(-2) == n, "einsum: the axes that '", label, "' names in an operand of shape ", operand.x.shape(),
          " must have one size");
    return without_repeats({squares.flatten(-2).slice(-1, 0, n * n, n + 1), labels + label});
  }
  return operand;
}

// An axis of size 1 that broadcasts is the same as none.
void drop_broadcast_axes(std::vector<Labelled>& operands, std::string_view equation) {
  std::map<char, Index> sizes;
  for (const Labelled& operand : operands) {
    for (const char label : operand.labels) {
      const Index size = operand.x.size(operand.axis(label));
      if (size == 1) continue;
      const Index known = sizes.emplace(label, size).first->second;
      check(size == known, "einsum: in \"", equation, "\", an axis of ",
            has_label(ellipsis_labels, label) ? "..." : std::string(1, label), " has the sizes ", known, " and ", size,
            ", which do not broadcast");
    }
  }
  for (Labelled& operand : operands) {
    for (const char label : std::string(operand.labels)) {
      if (sizes.contains(label) && operand.x.size(operand.axis(label)) == 1)
        operand = {operand.x.squeeze(operand.axis(label)), filtered(operand.labels, {&label, 1}, false)};
    }
  }
}

// The product of two operands, summed over all labels that are not `wanted`.
Labelled contracted(const Labelled& left, const Labelled& right, const std::string& wanted,
                    const std::function<void(const Shape&)>& check_room) {
  const Labelled a = left.keeping(wanted + right.labels), b = right.keeping(wanted + left.labels);
  const std::string common = filtered(a.labels, b.labels, true);
  const std::string batch = filtered(common, wanted, true), summed = filtered(common, wanted, false);
  const std::string rows = filtered(a.labels, common, false), columns = filtered(b.labels, common, false);
  Shape shape = a.sizes(batch + rows);
  for (const Index size : b.sizes(columns)) shape.push_back(size);
  if (check_room) check_room(shape);
  check(summed.empty() || (is_floating(a.x.dtype()) && a.x.dtype() == b.x.dtype()),
        "einsum: a sum of products needs operands of one floating dtype, got ", a.x.dtype(), " and ", b.x.dtype());
  const Tensor first = a.grouped(batch, rows, summed), second = b.grouped(batch, summed, columns);
  // For matmul, each of many dot products would be a task of its own.
  const Tensor product = summed.empty()             ? first * second
                         : (rows + columns).empty() ? (first * second.transpose(1, 2)).sum(2)
                                                    : matmul(first, second);
  return {product.reshape(shape), batch + rows + columns};
}

// Without an arrow, the output has the ellipsis, and then the letters that come once, in the order of the alphabet.
std::string implicit_output(const std::string& inputs) {
  std::string once = inputs;
  std::erase_if(once, [&](char c) { return c == ',' || c == '.' || inputs.find(c) != inputs.rfind(c); });
  std::ranges::sort(once);
  return "..." + once;
}

}  // namespace

Tensor detail::einsum(std::string_view equation, const std::vector<Tensor>& tensors,
                      const std::function<void(const Shape&)>& check_room) {
  std::string terms(equation);
  std::erase(terms, ' ');
  const std::size_t arrow = terms.find("->");
  const std::string inputs = terms.substr(0, arrow);
  const Index count = std::ranges::count(inputs, ',') + 1;
  check(count == std::ssize(tensors), "einsum: \"", equation, "\" has ", count, " operands, got ", tensors.size());

  std::vector<Labelled> operands;
  std::size_t start = 0, most_unnamed = 0;
  for (const Tensor& x : tensors) {
    const std::string term = inputs.substr(start, inputs.find(',', start) - start);
    start += term.size() + 1;
    const auto rank = static_cast<std::size_t>(x.dim());
    const std::size_t unnamed = rank - std::min(labels_of(term, 0, equation).size(), rank);
    const std::string labels = labels_of(term, unnamed, equation);
    check(labels.size() == rank, "einsum: the term \"", term, "\" does not fit an operand of shape ", x.shape());
    most_unnamed = std::max(most_unnamed, unnamed);
    operands.push_back(without_repeats({x, labels}));
  }
  const std::string output =
      labels_of(arrow == std::string::npos ? implicit_output(inputs) : terms.substr(arrow + 2), most_unnamed, equation);
  for (const char label : filtered(output, ellipsis_labels, false)) {
    check(has_label(inputs, label) && output.find(label) == output.rfind(label), "einsum: in \"", equation,
          "\", the output's '", label, "' must come once, and be in an operand");
  }
  drop_broadcast_axes(operands, equation);

  // What each product must keep, for the output or for the operands after it.
  std::vector<std::string> wanted(operands.size(), output);
  for (std::size_t i = operands.size() - 1; i > 0; --i)
    wanted[i - 1] = wanted[i] + filtered(operands[i].labels, wanted[i], false);
  Labelled product = operands[0].keeping(wanted[0]);
  for (std::size_t i = 1; i < operands.size(); ++i) product = contracted(product, operands[i], wanted[i], check_room);
  return product.x.permute(product.axes(output));
}

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return detail::einsum(equation, operands, {});
}

}  // namespace tarn
