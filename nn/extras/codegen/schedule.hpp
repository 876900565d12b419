// Decides which symbols are kept in memory, and where.
#pragma once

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
  Index start = 0;          ///< In bytes from the start of its place.
  Tensor values{};          ///< In flash, in the order of memory.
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
  /// If it fills its result from front to back: how far, in elements, it has come at most while its loops are at a
  /// pixel.
  std::optional<Offset> written;
  /// For each buffer that it reads, how many bytes before that one the result must start to never overtake the reading.
  std::map<const Buffer*, Index> leads;
  Index live_bytes = 0;  ///< Those of the arena that are in use while it runs.
};

struct Schedule {
  std::deque<Function> functions;  ///< In the order in which they run.
  std::deque<Buffer> buffers;
  Index arena_bytes = 0;
  Index peak_bytes = 0;  ///< The most that the arena's buffers which are alive at one time add up to.
};

/// The buffers in the arena have no places yet.
void schedule(SymbolTable& table, Schedule& result);
/// Gives them places, such that no byte is overwritten before its last use.
void plan_arena(Schedule& schedule);

}  // namespace tarn::codegen
