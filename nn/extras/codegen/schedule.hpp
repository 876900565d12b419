// Decides which symbols are kept in memory, and where.
#pragma once

#include <set>

#include "symbols.hpp"

namespace tarn::codegen {

/// An array of the C file.
struct Buffer {
  enum Place { arena, flash, input, output };
  Index bytes() const { return count * bytes_in(type); }

  Place place;
  std::string name;  ///< As a pattern has it.
  Type type;
  Index count;
  const Symbol* symbol;
  Index start = 0;  ///< In bytes from the start of its place.
  Tensor values{};  ///< In flash, in the order of memory.
  bool is_scratch = false;  ///< One function fills it anew in each trip of a loop.
};

/// A function of the C file.
struct Function {
  explicit Function(Symbol* stored) : step(stored) {}

  Step step;
  Term* body = nullptr;
  Buffer* result = nullptr;
  std::vector<const Symbol*> symbols;  ///< Those that it computes, in order.
  std::vector<Buffer*> buffers;        ///< Those that it reads or writes.
  /// Those of which it reads an element only to make the one at the same place in its result, which may replace it.
  std::set<const Buffer*> replaceable;
  Index live_bytes = 0;  ///< Those of the arena that are in use while it runs.
};

struct Schedule {
  std::deque<Function> functions;  ///< In the order in which they run.
  std::deque<Buffer> buffers;
  Index arena_bytes = 0;
};

/// The buffers in the arena have no places yet.
void schedule(SymbolTable& table, Schedule& result);
/// Gives them places, such that two share bytes only if no function needs both.
void plan_arena(Schedule& schedule);

}  // namespace tarn::codegen
