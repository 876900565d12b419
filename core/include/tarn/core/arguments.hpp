#pragma once

#include <string>
#include <vector>

namespace tarn {

/// The arguments of `main` in UTF-8, which is what tarn takes every string for. On Windows, whose `argv` loses most of
/// the world's letters, this asks the system for them again, and has the console show UTF-8 until the program ends.
std::vector<std::string> utf8_arguments(int argc, const char* const* argv);

}  // namespace tarn
