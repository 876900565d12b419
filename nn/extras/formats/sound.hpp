#pragma once

#include <tarn/autograd/sounds.hpp>

namespace tarn::formats {

/// Whether the bytes start as those of a sound file do.
bool looks_like_sound(std::string_view bytes);

/// Errors name `source`.
Sound decode_sound(std::string_view source, std::string_view bytes, const SoundOptions& wanted = {});

}  // namespace tarn::formats
