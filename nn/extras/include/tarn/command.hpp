// Link `tarn::command` for this header. It is the only part of tarn that is built with CLI11.
#pragma once

namespace tarn {

/// The whole `tarn` command, which knows the layers that the program has registered. It prints errors, and returns the
/// exit status.
int run_command(int argc, const char* const* argv);

}  // namespace tarn
