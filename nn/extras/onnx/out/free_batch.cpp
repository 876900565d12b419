#include "free_batch.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>

namespace tarn::onnx {
namespace {

bool are_equal(const Tensor& a, const Tensor& b) {
  const Array left = a.array().contiguous(), right = b.array().contiguous();
  return a.shape() == b.shape() && core::bytes_of(left) == core::bytes_of(right);
}

// But for the values of tensors.
bool are_alike(const Node& a, const Node& b) {
  const auto same_attribute = [](const auto& left, const auto& right) {
    const auto same_value = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Tensor>) {
        return value.shape() == std::get<Tensor>(right.second).shape();
      } else {
        return value == std::get<T>(right.second);
      }
    };
    return left.first == right.first && std::visit(same_value, left.second);
  };
  return a.op == b.op && a.inputs == b.inputs && a.outputs == b.outputs &&
         std::equal(a.attributes.begin(), a.attributes.end(), b.attributes.begin(), b.attributes.end(), same_attribute);
}

const Tensor& value_of(const Node& constant) { return std::get<Tensor>(constant.attributes.at("value")); }

void free_sizes(Port& first, const Port& third) {
  Shape& shape = first.shape.value();
  const Shape& larger = third.shape.value();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == larger[axis]) continue;
    shape[axis] = shape[axis] == trial_batches[0] && larger[axis] == trial_batches[2] ? batch_size : -1;
  }
}

}  // namespace

void free_sizes_as_in(Model& first, const Model& other) {
  for (std::size_t n = 0; n < std::min(first.nodes.size(), other.nodes.size()); ++n) {
    const Node &a = first.nodes[n], &b = other.nodes[n];
    check(are_alike(a, b) && (a.op != "Constant" || are_equal(value_of(a), value_of(b))), a.name, " depends on them");
  }
  check(first.nodes.size() == other.nodes.size(), "the ops depend on them");
  for (const auto ports : {&Model::inputs, &Model::outputs}) {
    for (std::size_t i = 0; i < (first.*ports).size(); ++i) {
      Shape& shape = (first.*ports)[i].shape.value();
      for (int axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] != (other.*ports)[i].shape.value()[axis]) shape[axis] = -1;
      }
    }
  }
}

// The input is reshaped to the nearest smaller size that would do, which fails unless it has that size.
void refuse_other_sizes(Builder& graph, const Shape& example, Index step) {
  std::vector<Node> nodes = std::exchange(graph.model.nodes, {});
  const Port& port = graph.model.inputs[0];
  Ints steps{1, 1}, rests{0, 0};
  for (int axis = 2; axis < example.size(); ++axis) {
    steps.push_back(step);
    rests.push_back(example[axis] % step);
  }
  graph.layer = text("sizes in steps of ", step);
  const Wire input{&graph, port.name, port.dtype};
  const Wire sizes = input.into("Shape").known_as(int64);
  const Wire checked =
      input.into("Reshape", {sizes - (sizes - graph.integers(rests)).into("Mod", {graph.integers(steps)})});
  for (Node& node : nodes) {
    std::ranges::replace(node.inputs, port.name, checked.name);
    graph.model.nodes.push_back(std::move(node));
  }
}

void free_batch(Builder& first, const Model& second, const Model& third) {
  const std::vector<Node> nodes = std::exchange(first.model.nodes, {});
  std::set<std::string> reshapes;
  for (std::size_t n = 0; n < nodes.size(); ++n) {
    check(nodes.size() == second.nodes.size() && nodes.size() == third.nodes.size() &&
              are_alike(nodes[n], second.nodes[n]) && are_alike(nodes[n], third.nodes[n]),
          "the ops depend on it", nodes.size() == second.nodes.size() ? ", at " + nodes[n].name : "");
    if (nodes[n].op == "Reshape" && nodes[n].attributes.empty()) reshapes.insert(nodes[n].inputs[1]);
  }
  first.layer = "batch";
  const Wire batch =
      Wire{&first, first.model.inputs[0].name, int64}.into("Shape").into("Gather", {first.constant(tensor(Index{0}))});
  for (std::size_t n = 0; n < nodes.size(); ++n) {
    Node node = nodes[n];
    if (node.op == "Constant" && !(are_equal(value_of(node), value_of(second.nodes[n])) &&
                                   are_equal(value_of(node), value_of(third.nodes[n])))) {
      const Tensor value = value_of(node);
      check(value.dtype() >= int64, node.name, " depends on it");
      const Tensor slope = value_of(second.nodes[n]) - value;
      const Tensor start = value - slope * trial_batches[0];
      check(allclose(start + slope * trial_batches[2], value_of(third.nodes[n]), 1e-6, 0), node.name,
            " depends on it, and not in proportion");
      if (reshapes.contains(node.outputs[0]) && (slope != 0).sum().item<Index>() == 1) {
        node.attributes["value"] = where(slope != 0, -1, value);
      } else {
        const Wire made = batch.to(value.dtype()) * first.constant(slope) + first.constant(start);
        node = {"Identity", {made.name}, node.outputs, {}, node.name};
      }
    }
    first.model.nodes.push_back(std::move(node));
  }
  for (std::size_t i = 0; i < third.inputs.size(); ++i) free_sizes(first.model.inputs[i], third.inputs[i]);
  for (std::size_t i = 0; i < third.outputs.size(); ++i) free_sizes(first.model.outputs[i], third.outputs[i]);
  drop_unused(first.model);
}

}  // namespace tarn::onnx
