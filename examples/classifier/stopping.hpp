#pragma once

namespace classifier {

/// From now on, a terminal or pipe that closes asks the run to stop, and a file size limit is an error like a full
/// disk.
void survive_lost_output();

/// Whether Ctrl-C and SIGTERM ask the run to stop, or end the program at once. A second one always ends it.
void catch_interrupts(bool on);

/// The signal that asked the run to stop, or 0.
int stop_signal();

}  // namespace classifier
