// Turns the terms of code.hpp into lines of C.
#pragma once

#include <set>

#include "code.hpp"

namespace tarn::codegen {

/// The small functions that a file's steps call. helpers.cpp has their text.
class Helpers {
 public:
  /// The name by which to call one, without the file's prefix.
  std::string use(const std::string& name, Type type);
  /// The definitions of those in use.
  std::string definitions() const;

 private:
  std::set<std::pair<std::string, Type>> used_;
};

/// The body of a function that runs the statement. `@` stands for the file's prefix there, and `@@` for that in
/// capitals.
std::vector<std::string> lines_of(Term* statement, Helpers& helpers);

}  // namespace tarn::codegen
