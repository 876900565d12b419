// A model as a C program: what it costs, and its two files.
#pragma once

#include <tarn/nn/c_export.hpp>

#include "../onnx/out/builder.hpp"
#include "printer.hpp"
#include "schedule.hpp"

namespace tarn::codegen {

class Program {
 public:
  /// `graph` is one that `onnx::graph_for_c` made of `model`.
  Program(const nn::Module& model, const onnx::Builder& graph);

  nn::CReport report() const;
  /// Writes the source at `path`, and the header beside it, which has the remarks as comments.
  void save(const std::filesystem::path& path, const std::vector<std::string>& classes,
            const std::vector<std::string>& remarks = {});

 private:
  std::string header(std::size_t class_count, const std::vector<std::string>& remarks) const;
  std::string source(const std::string& header_name, const std::vector<std::string>& classes);
  std::string definition(Function& function, const std::string& name, Helpers& helpers) const;
  std::string describe(const std::string& layer) const;

  std::map<std::string, std::string> descriptions_;  // Of the layers, by their keys.
  std::vector<onnx::Port> inputs_, outputs_;
  std::vector<std::string> notes_;
  bool is_quantized_;
  SymbolTable table_;
  Schedule schedule_;
};

/// Throws unless the name suits C and no file of someone else's would be replaced.
void check_c_path(const std::filesystem::path& path);

}  // namespace tarn::codegen
