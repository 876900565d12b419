// libFuzzer's entry point. TARN_FUZZ names the target; `./run fuzz` sets it.
#include <tarn/tarn.hpp>

#include <cstdlib>

#include "targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = [] {
    const std::map<std::string, void (*)(std::string_view)> targets{{"idx", fuzz_idx},
                                                                    {"npy", fuzz_npy},
                                                                    {"npz", fuzz_npz},
                                                                    {"csv", fuzz_csv},
                                                                    {"safetensors", fuzz_safetensors},
                                                                    {"model", fuzz_model},
                                                                    {"onnx", fuzz_onnx},
                                                                    {"exif", fuzz_exif},
                                                                    {"image", fuzz_image},
                                                                    {"layout", fuzz_layout},
                                                                    {"pooling", fuzz_pooling},
                                                                    {"conv", fuzz_conv}};
    const char* name = std::getenv("TARN_FUZZ");
    tarn::check(name != nullptr && targets.contains(name), "fuzz: set TARN_FUZZ to a target of tests/fuzz/main.cpp");
    tarn::set_num_threads(1);  // Coverage must depend on the input alone.
    return targets.at(name);
  }();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const tarn::Error&) {
    return 0;  // A refusal is a right answer.
  }
  return 0;
}
