#include <tarn/nn/containers.hpp>

#include <iomanip>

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

std::string count_parameters(const Module& module) {
  Index count = 0;
  for (const Tensor& parameter : module.parameters()) count += parameter.numel();
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

using Row = std::array<std::string, 3>;

// A Sequential is listed as its layers. The path through any other module, a subclass too, is known only to its
// `forward`.
Shape add_rows(const Layer& layer, const std::string& name, Shape shape, std::vector<Row>& rows) {
  if (typeid(layer) == typeid(Sequential)) {
    const auto& chain = static_cast<const Sequential&>(layer);
    for (Index i = 0; i < chain.size(); ++i)
      shape = add_rows(chain[i], text(name, name.empty() ? "" : ".", i), shape, rows);
    return shape;
  }
  try {
    shape = layer.output_shape(shape);
  } catch (const Error& error) {
    if (name.empty()) throw;
    fail("layer ", name, ", ", layer.describe(), ": ", error.what());
  }
  rows.push_back({text(std::left, std::setw(3), name, ' ', layer.describe()), text(shape), count_parameters(layer)});
  return shape;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Module& module) {
  print_tree(out, module, "");
  return out;
}

std::string summary(const Layer& model, const Shape& input) {
  std::vector<Row> rows{{"layer", "output", "parameters"}, {"    input", text(input), ""}};
  add_rows(model, "", input, rows);
  rows.push_back({"total", "", count_parameters(model)});
  std::array<int, 3> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < 3; ++i) widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
  }
  std::string table;
  for (const Row& row : rows) {
    table += text(std::left, std::setw(widths[0] + 2), row[0], std::setw(widths[1] + 2), row[1], std::right,
                  std::setw(widths[2]), row[2], '\n');
  }
  return table;
}

}  // namespace tarn::nn
