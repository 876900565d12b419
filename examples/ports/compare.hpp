// What the ports share: running one beside its PyTorch twin in tests/reference/port_cases.py.
#pragma once

#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;

/// The program's argument is a safetensors file with the twin's `state_dict`, and an `input` and its `output` in eval
/// mode. This loads the weights, and gives the exit status: 0 if `run` gives that output too.
inline int compare(int argc, char** argv, nn::Module& model, const std::function<Tensor(const Tensor&)>& run) try {
  tarn::check(argc == 2, "usage: ", argv[0], " FILE, such as that of the same name in tests/reference/ports/");
  const std::string file = tarn::utf8_arguments(argc, argv)[1];
  tarn::TensorMap state = tarn::load_safetensors(file);
  tarn::check(state.contains("input") && state.contains("output"), file, ": needs an input and an output");
  const Tensor input = state.extract("input").mapped();
  const Tensor expected = state.extract("output").mapped();
  model.load_state_dict(state);
  model.eval();

  const Tensor output = run(input).detach();
  std::cout << input.shape() << " -> " << output.shape() << ", at most "
            << tarn::abs(output - expected).amax().item<float>() << " from PyTorch's output\n";
  return output.shape() == expected.shape() && tarn::allclose(output, expected, 1e-4, 1e-5) ? 0 : 1;
} catch (const tarn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
