#include "program.hpp"

#include <tarn/nn/inspect.hpp>

#include "../onnx/out/rewriting.hpp"
#include "../train/results.hpp"
#include "operators.hpp"

namespace tarn::codegen {

Program::Program(const nn::Module& model, const onnx::Builder& graph)
    : descriptions_{{"", printable(model.describe())}, {onnx::normalization_key, "preparing the input"}},
      inputs_(graph.model.inputs),
      outputs_(graph.model.outputs),
      notes_(graph.notes.begin(), graph.notes.end()),
      is_quantized_(std::ranges::count(graph.model.nodes, "QuantizeLinear", &onnx::Node::op) > 0) {
  for (const auto& [key, module] : model.named_modules()) descriptions_[printable(key)] = printable(module->describe());
  const std::vector<Shape> shapes = translate(graph.model, table_);
  for (std::size_t i = 0; i < shapes.size(); ++i) outputs_[i].shape = shapes[i];
  schedule(table_, schedule_);
  plan_arena(schedule_);
}

std::string Program::describe(const std::string& layer) const {
  const std::string description = descriptions_.contains(layer) ? descriptions_.at(layer) : "";
  return layer.empty() ? description : layer + ": " + description;
}

nn::CReport Program::report() const {
  nn::CReport report{.notes = notes_,
                     .arena_bytes = schedule_.arena_bytes,
                     .peak_bytes = schedule_.peak_bytes,
                     .is_quantized = is_quantized_};
  std::map<std::string, std::size_t> rows;
  std::set<const Symbol*> counted;
  const auto row_of = [&](const std::string& layer) -> nn::CLayerCost& {
    const auto [row, is_new] = rows.try_emplace(layer, report.layers.size());
    if (is_new) report.layers.push_back({describe(layer)});
    return report.layers[row->second];
  };
  for (const Symbol& symbol : table_.symbols) {
    for (const std::string& layer : symbol.layers) row_of(layer);
  }
  for (const Function& function : schedule_.functions) {
    for (const Symbol* symbol : function.symbols) {
      for (const std::string& layer : symbol->layers) {
        nn::CLayerCost& row = row_of(layer);
        row.ram_bytes = std::max(row.ram_bytes, function.live_bytes);
        row.uses_floats |= is_real(symbol->type) && symbol->kind != Symbol::view;
      }
      if (symbol->layers.empty() || !counted.insert(symbol).second) continue;
      row_of(symbol->layers[0]).multiply_adds += symbol->multiply_adds;
      report.multiply_adds += symbol->multiply_adds;
    }
  }
  for (const Buffer& buffer : schedule_.buffers) {
    if (buffer.place != Buffer::flash) continue;
    report.flash_bytes += buffer.bytes();
    if (!buffer.symbol->layers.empty()) row_of(buffer.symbol->layers[0]).flash_bytes += buffer.bytes();
  }
  return report;
}

}  // namespace tarn::codegen

namespace tarn::nn {

std::string CReport::table() const {
  std::vector<training::Strings> rows{{"flash", "RAM", "multiply-adds", "in", "layer"}};
  const auto add = [&](const CLayerCost& cost, const char* numbers) {
    rows.push_back({with_commas(cost.flash_bytes), with_commas(cost.ram_bytes), with_commas(cost.multiply_adds),
                    numbers, cost.layer});
  };
  for (const CLayerCost& cost : layers)
    add(cost, cost.uses_floats ? "floats" : cost.ram_bytes > 0 && is_quantized ? "integers" : "");
  add({"total", flash_bytes, arena_bytes, multiply_adds}, "");
  for (training::Strings& row : rows) {
    if (!is_quantized) row.erase(row.begin() + 3);
  }
  return training::in_columns(rows, std::right);
}

CReport save_c(const std::filesystem::path& path, const Module& model, const Forward& forward,
               const std::vector<Tensor>& examples, const COptions& options) {
  try {
    codegen::check_c_path(path);
    codegen::Program program(
        model, onnx::graph_for_c(model, forward, examples,
                                 {.normalization = options.normalization, .int8_data = options.int8_data}));
    program.save(path, options.classes);
    return program.report();
  } catch (const Error& error) {
    fail("save_c: ", error.what());
  }
}

}  // namespace tarn::nn
