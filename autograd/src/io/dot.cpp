#include <map>

#include "node.hpp"

namespace tarn {
namespace {

// Graphviz reads backslashes and HTML entities even inside quotes.
std::string escaped(std::string_view name) {
  std::string out;
  for (const char c : name) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '&' ? "&amp;" : static_cast<unsigned char>(c) < ' ' ? " " : std::string(1, c);
  }
  return out;
}

}  // namespace

std::string to_dot(const Tensor& output, const NamedTensors& names) {
  check(output.requires_grad(), "to_dot: the tensor of shape ", output.shape(), " has no history");
  std::map<const Node*, std::string> labels;
  for (const auto& [name, tensor] : names) labels[tensor.node().get()] = name;
  std::vector<const Node*> nodes{output.node().get()};
  std::map<const Node*, std::size_t> numbers{{nodes[0], 0}};
  std::map<std::pair<std::uint64_t, std::string>, std::vector<std::string>> groups;
  std::string dot = "digraph tape {\n";
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    const std::string name = !labels.contains(&node) ? node.name
                             : node.is_leaf()        ? labels[&node]
                                                     : labels[&node] + " = " + node.name;
    dot += text("  n", i, " [label=\"", escaped(name), "\\n", node.shape,
                "\", shape=", node.is_leaf() ? "ellipse" : "box", "];\n");
    if (node.group.number != 0) groups[{node.group.number, node.group.name.data()}].push_back(text('n', i));
    for (const auto& input : node.inputs) {
      if (input == nullptr) continue;
      if (numbers.emplace(input.get(), nodes.size()).second) nodes.push_back(input.get());
      dot += text("  n", numbers[input.get()], " -> n", i, ";\n");
    }
  }
  for (const auto& [group, members] : groups) {
    if (members.size() < 2) continue;
    dot += text("  subgraph cluster_", members[0], " { label=\"", escaped(group.second), "\"; ", joined(members, "; "),
                "; }\n");
  }
  return dot + "}\n";
}

}  // namespace tarn
