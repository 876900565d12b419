#include <tarn/nn/containers.hpp>

#include <iomanip>

#include "shared_state.hpp"

namespace tarn::nn {
namespace {

void print_tree(std::ostream& out, const Module& module, const std::string& indent) {
  out << module.describe();
  if (module.children().empty()) return;
  out << "(\n";
  for (const auto& [name, child] : module.children()) {
    out << indent << "  (" << name << "): ";
    print_tree(out, *child, indent + "  ");
    out << '\n';
  }
  out << indent << ')';
}

std::string count_elements(const std::vector<Tensor>& tensors) {
  Index count = 0;
  for (const Tensor& tensor : tensors) count += tensor.numel();
  return with_commas(count);
}

// The path through a Sequential is known, so its layers need not run. Any other has to be heard calling its own.
Shape follow(const Layer& layer, Shape shape, const DryRun::Listener& add_row) {
  if (typeid(layer) == typeid(Sequential)) {
    for (const Layer& next : static_cast<const Sequential&>(layer)) shape = follow(next, shape, add_row);
    return shape;
  }
  with_key_in_errors(layer, [&] { shape = layer.output_shape(shape); });
  add_row(layer, shape);
  return shape;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Module& module) {
  print_tree(out, module, "");
  return out;
}

std::string with_commas(Index count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

void LayerTable::add(const std::string& layer, const Shape& output, const std::vector<Tensor>& parameters) {
  std::vector<Tensor> own;
  for (const Tensor& tensor : parameters) {
    if (counted_.emplace(&tensor.array(), tensor).second) own.push_back(tensor);
  }
  rows_.push_back({layer, text(output), count_elements(own)});
}

std::string LayerTable::finish(const std::vector<Tensor>& parameters) {
  rows_.push_back({"total", "", count_elements(parameters)});
  std::array<int, 3> widths{};
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < 3; ++i) widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
  }
  std::string table;
  for (const auto& row : rows_) {
    table += text(std::left, std::setw(widths[0] + 2), row[0], std::setw(widths[1] + 2), row[1], std::right,
                  std::setw(widths[2]), row[2], '\n');
  }
  return table;
}

std::string summary(const Layer& model, const Shape& input) {
  std::map<const void*, std::string> keys;  // A copy of a module is known by its scope.
  for (const auto& [key, module] : model.named_modules()) {
    keys[module] = key;
    keys.emplace(&module->scope(), key);
  }
  std::set<const Array*> listed;
  for (const Tensor& tensor : model.parameters()) listed.insert(&tensor.array());
  LayerTable table(input);
  std::string footnote;
  const auto add_row = [&](const Layer& layer, const Shape& output) {
    if (typeid(layer) == typeid(Sequential)) return;
    const auto key = keys.contains(&layer) ? keys.find(&layer) : keys.find(&layer.scope());
    const std::vector<Tensor> parameters = layer.parameters();
    const auto is_listed = [&](const Tensor& tensor) { return listed.contains(&tensor.array()); };
    const bool is_outside = key == keys.end() || !std::ranges::all_of(parameters, is_listed);
    if (is_outside)
      footnote = "? is not registered with add(), so the model does not train it, save it or set its mode\n";
    table.add(text(std::left, std::setw(3), is_outside ? "?" : key->second, ' ', layer.describe()), output, parameters);
  };
  const DryRun dry_run(add_row);
  follow(model, input, add_row);
  return table.finish(model.parameters()) + footnote;
}

}  // namespace tarn::nn
