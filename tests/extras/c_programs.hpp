// Saves models as C, compiles them into one program with sanitizers, and runs them.
#pragma once

#include <tarn/core/file.hpp>
#include <tarn/core/stored.hpp>

#include "support.hpp"

class CPrograms {
 public:
  /// `expect` is given the outputs for each of `runs`, which are flat inputs in rows.
  template <class Model>
  nn::CReport add(const std::string& name, Model&& model, const std::vector<Tensor>& examples, const Tensor& runs,
                  std::function<void(const Tensor&)> expect, const nn::COptions& options = {}) {
    INFO(name);
    const std::string stem = text('m', cases_.size()), macro = text('M', cases_.size());
    nn::CReport report = nn::save_c(folder.path / (stem + ".c"), model, examples, options);
    includes_ += text("#include \"", stem, ".c\"\n");
    calls_ += text("  run(", stem, "_run, ", runs.size(0), ", ", macro, "_INPUT_SIZE, ", macro, "_OUTPUT_SIZE, ", macro,
                   "_ARENA_BYTES);\n");
    inputs_ += core::bytes_of(runs.to(float32).contiguous().array());
    cases_.push_back({name, runs.size(0), std::move(expect)});
    return report;
  }

  /// For one input, and an output that is known.
  nn::CReport add(const std::string& name, const nn::Layer& model, const Tensor& x, const Tensor& y, double tolerance) {
    const Tensor flat = y.reshape({1, y.numel()}).to(float32);
    return add(name, model, {x}, x.reshape({1, x.numel()}),
               [=](const Tensor& got) { CHECK_CLOSE(got, flat, tolerance, 1); });
  }

  /// Runs the compiler in the folder, and fails on a warning.
  void compile(const std::string& flags) const {
    const std::string command = text("cd '", folder.path.string(), "' && ", TARN_C_COMPILER,
                                     " -Wall -Wextra -pedantic -Werror ", flags, " >errors 2>&1");
    const int status = std::system(command.c_str());
    INFO(command << '\n' << core::read_file(folder.path / "errors", 3000));
    REQUIRE(status == 0);
  }

  void run(const std::string& optimization) const {
    folder.put("inputs", inputs_);
    folder.put("all.c", includes_ + driver + calls_ + "  return 0;\n}\n");
    compile("-x c++ -std=c++11 -fsyntax-only all.c");
    compile("-x c -std=c99 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all " + optimization +
            " all.c -lm -o all >errors 2>&1 && ./all inputs outputs");
    const std::string bytes = core::read_file(folder.path / "outputs");
    const Tensor all(core::decode("outputs", bytes, {std::ssize(bytes) / 4}, {core::StoredType::floating, 4}));
    Index at = 0;
    for (const Case& each : cases_) {
      INFO(each.name);
      const Index size = all[at++].item<Index>();
      each.expect(all.slice(0, at, at + each.runs * size).reshape({each.runs, size}));
      at += each.runs * size;
    }
  }

  TemporaryFolder folder;

 private:
  struct Case {
    std::string name;
    Index runs;
    std::function<void(const Tensor&)> expect;
  };

  // Each block has exactly its size, and the arena starts out as NaN.
  static constexpr const char* driver = R"(#include <stdio.h>
#include <stdlib.h>
static FILE *inputs, *outputs;
static void run(void (*model)(const float*, float*, void*), int runs, size_t in, size_t out, size_t bytes) {
  float *x = (float*)malloc(in * sizeof(float)), *y = (float*)malloc(out * sizeof(float)), size = (float)out;
  void* arena = malloc(bytes);
  fwrite(&size, sizeof size, 1, outputs);
  for (int i = 0; i < runs && fread(x, sizeof(float), in, inputs) == in; ++i) {
    model(x, y, memset(arena, 255, bytes));
    fwrite(y, sizeof(float), out, outputs);
  }
  free(x), free(y), free(arena);
}
int main(int count, char** words) {
  inputs = fopen(words[count - 2], "rb");
  outputs = fopen(words[count - 1], "wb");
)";

  std::vector<Case> cases_;
  std::string includes_, calls_, inputs_;
};
