#include "model.hpp"

namespace tarn::onnx {

std::vector<Branch> branches_of(const Node& node) {
  std::vector<Branch> branches;
  for (const auto& [name, value] : node.attributes) {
    if (const Branch* branch = std::get_if<Branch>(&value)) branches.push_back(*branch);
  }
  return branches;
}

bool reads_values(const Node& node, std::size_t input) {
  return !is_one_of(node, {"Shape", "Size"}) && !(node.op == "CastLike" && input == 1);
}

Flow::Flow(const Model& model) {
  for (const Port& input : model.inputs) varying_.insert(input.name);
  for (const Node& node : model.nodes) {
    if (!data_of(node).empty()) varying_.insert(node.outputs.begin(), node.outputs.end());
    varying_.erase("");
  }
}

std::vector<std::string> Flow::data_of(const Node& node) const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (varying_.contains(node.inputs[i]) && reads_values(node, i)) names.push_back(node.inputs[i]);
  }
  return names;
}

bool Flow::is_layer(const Node& node) const {
  return is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"}) &&
         varying_.contains(node.inputs[0]) != varying_.contains(node.inputs[1]);
}

Index code_of(DType dtype) {
  constexpr std::array codes{9, 2, 7, 1, 11};
  return codes.at(static_cast<std::size_t>(dtype));
}

std::optional<core::StoredType> stored_type(Index code) {
  using Type = core::StoredType;
  static const std::map<Index, Type> types{
      {1, {Type::floating, 4}},         {2, {Type::unsigned_integer, 1}},  {3, {Type::signed_integer, 1}},
      {4, {Type::unsigned_integer, 2}}, {5, {Type::signed_integer, 2}},    {6, {Type::signed_integer, 4}},
      {7, {Type::signed_integer, 8}},   {9, {Type::boolean, 1}},           {10, {Type::floating, 2}},
      {11, {Type::floating, 8}},        {12, {Type::unsigned_integer, 4}}, {13, {Type::unsigned_integer, 8}},
      {16, {Type::brain_float, 2}}};
  return types.contains(code) ? std::optional(types.at(code)) : std::nullopt;
}

DType widened(core::StoredType type) { return core::decode("onnx", "", {0}, type).dtype(); }

void sort_nodes(Model& model) {
  constexpr std::size_t given = std::string::npos;
  std::map<std::string, std::size_t> makers;
  const auto note = [&](const std::string& name, std::size_t maker) {
    check(name.empty() || makers.emplace(name, maker).second, model.source, ": the graph makes '", name, "' twice");
  };
  const auto maker_of = [&](const std::string& name) {
    check(makers.contains(name), model.source, ": the graph uses '", name, "', which nothing makes");
    return makers.at(name);
  };
  const std::size_t count = model.nodes.size();
  for (const Port& input : model.inputs) note(input.name, given);
  for (const Initializer& tensor : model.initializers) note(tensor.name, given);
  for (std::size_t n = 0; n < count; ++n) {
    for (const std::string& name : model.nodes[n].outputs) note(name, n);
  }
  for (const Port& output : model.outputs) maker_of(output.name);

  std::vector<std::vector<std::size_t>> users(count);
  std::vector<std::size_t> awaited(count);
  std::set<std::size_t> ready;  // The earliest goes first, so a file that is in order stays so.
  for (std::size_t n = 0; n < count; ++n) {
    for (const std::string& name : model.nodes[n].inputs) {
      if (name.empty() || maker_of(name) == given) continue;
      users[maker_of(name)].push_back(n);
      ++awaited[n];
    }
    if (awaited[n] == 0) ready.insert(n);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const std::size_t next = ready.extract(ready.begin()).value();
    sorted.push_back(std::move(model.nodes[next]));
    for (const std::size_t user : users[next]) {
      if (--awaited[user] == 0) ready.insert(user);
    }
  }
  for (std::size_t n = 0; n < count; ++n) {
    check(awaited[n] == 0, model.source, ": the graph has a cycle, so its ", model.nodes[n].op, " node '",
          name_of(model.nodes[n]), "' can never run");
  }
  model.nodes = std::move(sorted);
}

void drop_unused(Model& model) {
  std::set<std::string> needed;
  for (const Port& output : model.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  const auto is_used = [&](const Node& node) {
    return std::any_of(node.outputs.begin(), node.outputs.end(), is_needed);
  };
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (is_used(*node)) needed.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(model.nodes, std::not_fn(is_used));
  std::erase_if(model.initializers, [&](const Initializer& tensor) { return !is_needed(tensor.name); });
}

}  // namespace tarn::onnx
