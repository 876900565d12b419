// Step 3: the tape. Read chapter 2.
#include <algorithm>
#include <map>
#include <set>

#include "pond/pond.hpp"

namespace pond {

Tensor record(const Array& value, const std::vector<Tensor>& inputs, const Backward& backward) {
  if (std::ranges::none_of(inputs, &Node::requires_grad)) return constant(value);
  return std::make_shared<Node>(Node{.value = value, .requires_grad = true, .inputs = inputs, .backward = backward});
}

namespace {

// Lists each node after its inputs.
void visit(Node* node, std::set<Node*>& seen, std::vector<Node*>& order) {
  if (!node->requires_grad || !seen.insert(node).second) return;
  for (const Tensor& input : node->inputs) visit(input.get(), seen, order);
  order.push_back(node);
}

// Never in place, since an op may hand the same array to both of its inputs.
void accumulate(Array& total, const Array& share) { total = total.data == nullptr ? share : total + share; }

}  // namespace

void backward(const Tensor& result, const Array& seed) {
  std::set<Node*> seen;
  std::vector<Node*> order;
  visit(result.get(), seen, order);
  std::ranges::reverse(order);
  std::map<Node*, Array> sums{{result.get(), seed}};
  for (Node* node : order) {
    const Array grad = sums.extract(node).mapped();
    if (node->inputs.empty()) {
      accumulate(node->grad, grad);
      continue;
    }
    const std::vector<Array> shares = node->backward(grad);
    for (Index i = 0; i < std::ssize(node->inputs); ++i) {
      if (node->inputs[i]->requires_grad) accumulate(sums[node->inputs[i].get()], shares[i]);
    }
  }
}

// This op is given, as a pattern for the others. `[=]` lets the function keep a and b.
Tensor add(const Tensor& a, const Tensor& b) {
  return record(a->value + b->value, {a, b}, [=](const Array& grad) {
    return std::vector{sum_to(grad, a->value.shape), sum_to(grad, b->value.shape)};
  });
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  return record(a->value * b->value, {a, b}, [=](const Array& grad) {
    return std::vector{sum_to(grad * b->value, a->value.shape), sum_to(grad * a->value, b->value.shape)};
  });
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  return record(matmul_kernel(a->value, b->value), {a, b}, [=](const Array& grad) {
    return std::vector{matmul_kernel(grad, transpose(b->value)), matmul_kernel(transpose(a->value), grad)};
  });
}

Tensor relu(const Tensor& x) {
  const Array slopes = map(x->value, [](float value) { return value > 0 ? 1.0F : 0.0F; });
  return record(x->value * slopes, {x}, [=](const Array& grad) { return std::vector{grad * slopes}; });
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return record(reshape(x->value, shape), {x},
                [=](const Array& grad) { return std::vector{reshape(grad, x->value.shape)}; });
}

}  // namespace pond
