// Each target feeds its bytes to one part of tarn. It may throw tarn::Error; anything else that goes wrong is a fault.
#pragma once

#include <string_view>

void fuzz_idx(std::string_view bytes);
void fuzz_npy(std::string_view bytes);
void fuzz_npz(std::string_view bytes);
void fuzz_csv(std::string_view bytes);
void fuzz_safetensors(std::string_view bytes);
void fuzz_model(std::string_view bytes);
void fuzz_onnx(std::string_view bytes);
void fuzz_exif(std::string_view bytes);
void fuzz_image(std::string_view bytes);
void fuzz_layout(std::string_view bytes);
void fuzz_pooling(std::string_view bytes);
void fuzz_conv(std::string_view bytes);
