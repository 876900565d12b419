#pragma once

namespace tarn::training {

/// While one exists, Ctrl-C, SIGTERM and a terminal or pipe that closes only ask runs to stop, and a file size limit is
/// an error like a full disk. A second Ctrl-C or SIGTERM ends the program. The last one puts the program's own
/// handlers back.
class StopRequests {
 public:
  StopRequests();
  StopRequests(const StopRequests&) = delete;
  StopRequests& operator=(const StopRequests&) = delete;
  ~StopRequests();

  /// The signal that asked, or 0.
  static int signal();
};

}  // namespace tarn::training
