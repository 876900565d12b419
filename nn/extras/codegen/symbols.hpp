// The tensors of a C program. Each only says how one of its elements follows from elements of others. Which of them are
// kept in memory is left to schedule.cpp.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/windows.hpp>

#include <functional>

#include "code.hpp"

namespace tarn::codegen {

struct Symbol;
class Step;
using Symbols = std::vector<Symbol*>;

/// All symbols of a program, each after those that it reads.
struct SymbolTable {
  std::deque<Symbol> symbols;
  std::vector<std::string> layers;  ///< Those that new symbols belong to.
};

/// Someone needs an element of a symbol.
struct Request {
  Step* step;
  Position at;
  Term* term;        ///< It is blank until the symbol is scheduled.
  bool is_repeated;  ///< An inner loop reads it, which should find it in memory.
  int whole_axes;    ///< If there are any, it wants the address of the last so many axes.
  int depth;         ///< How many symbols lie between it and the one that the step stores.
};

struct Symbol {
  enum Kind {
    input,
    constant,
    view,       ///< It costs no more than reading, so it is not stored.
    formula,    ///< It is stored if elements would else be computed twice.
    copy,       ///< A formula that is stored in row-major order.
    joined,     ///< It is stored, a part at a time.
    procedure,  ///< A function makes its last axes at once. Its element is the call, less the output's address.
  };
  int rank() const { return shape.size(); }

  SymbolTable* table = nullptr;
  Kind kind;
  Shape shape;
  Type type;
  std::function<Term*(Step& step, const Position& at)> element{};
  int inner_axis = -1;         ///< The one that is best cut into lanes, and innermost in memory.
  bool needs_lanes = false;    ///< Its loops are slow or wrong unless the lanes lie along that axis.
  bool follows_lanes = false;  ///< It, or a symbol that it reads, needs them.
  bool is_raw = false;         ///< It only normalises the program's input, which takes no room in the arena.
  int whole_axes = 0;          ///< Of a procedure.
  Symbols parts{};             ///< Of one that is joined, along `axis`.
  int axis = 0;
  Tensor values{};                 ///< Of a constant.
  std::string name{};              ///< Of a weight.
  std::optional<Index> port_at{};  ///< Where it lies in the program's input or output.
  std::vector<std::string> layers{};
  Index multiply_adds = 0;
  std::vector<Request> requests{};
};

/// The loops that store one symbol, with all that is computed on the way.
class Step : public Code {
 public:
  explicit Step(Symbol* stored) : result(stored) {}

  /// The same element gives the same term.
  Term* read(Symbol* symbol, const Position& at, bool is_repeated = false, int whole_axes = 0);
  /// The same for a symbol that is broadcast to the position's shape.
  Term* read_broadcast(Symbol* symbol, const Position& at, bool is_repeated = false);

  Symbol* result;
  const Request* serving = nullptr;  ///< The one for which an element is being worked out.

 private:
  std::map<std::tuple<Symbol*, Position, int>, std::size_t> asked_;
};

Type type_for(DType dtype);
Symbol* add_symbol(SymbolTable& table, Symbol symbol);
Symbol* constant(SymbolTable& table, const Tensor& values, Type type, const std::string& name = "");
/// A constant of the other's type.
Symbol* number(const Symbol* like, double value);

/// A pattern, as a Term has, for each element of inputs that broadcast. By default it has the type of the first.
Symbol* map(const std::string& pattern, const Symbols& inputs, std::optional<Type> type = {});
/// For a formula that is as cheap as reading its result would be.
inline Symbol* as_view(Symbol* formula) {
  formula->kind = Symbol::view;
  return formula;
}
Symbol* cast(Symbol* x, Type type);
/// The positions along an axis.
Symbol* counting(const Symbol* like, int axis);

/// One whose elements lie at `source(at)` in x.
Symbol* view(Symbol* x, const Shape& shape, int inner_axis, std::function<Position(Step&, const Position&)> source);
Symbol* reshape(Symbol* x, const Shape& shape);
Symbol* permute(Symbol* x, const Shape& axes);
Symbol* expand(Symbol* x, const Shape& shape);
Symbol* slice(Symbol* x, int axis, Index start, Index count, Index step = 1);
Symbol* pad(Symbol* x, const Shape& before, const Shape& shape, double fill);
Symbol* concat(const Symbols& parts, int axis);
/// ONNX's Gather and GatherElements. Positions outside the axis take its ends.
Symbol* gather_slices(Symbol* x, int axis, Symbol* positions);
Symbol* gather(Symbol* x, int axis, Symbol* positions);

enum class Reduction { sum, max, min };
/// What a fold starts with, and its pattern for one more element.
std::pair<Term*, std::string> fold_for(Step& step, Reduction reduction, Type type);
/// The axes stay, with size 1.
Symbol* reduce(Symbol* x, Reduction reduction, const Shape& axes);

/// A call of `@name`, with the addresses of the inputs' last `whole_axes` axes, that of the output's, and the numbers.
/// The axes before those broadcast.
Symbol* procedure(const std::string& name, const Symbols& inputs, const Shape& shape, Type type, int whole_axes,
                  const std::vector<Index>& numbers);
/// x as floats, at so many from the start of the program's output.
void add_output(Symbol* x, Index at);

// products.cpp has the rest. A bias may be null.

using WindowAxes = std::vector<core::Axis>;  ///< One for each spatial axis.
Symbol* convolve(Symbol* x, Symbol* weight, Symbol* bias, const WindowAxes& axes, Index groups);
/// The axes are those of the convolution that it undoes.
Symbol* convolve_transposed(Symbol* x, Symbol* weight, const WindowAxes& axes, Index groups);
/// A convolution whose filters are the window times cosines and then sines, by the fast Fourier transform.
Symbol* short_time_fourier(Symbol* x, const Tensor& window, const core::Axis& axis);
Symbol* multiply_matrices(Symbol* x, Symbol* y, Symbol* bias);
Symbol* pool(Symbol* x, Reduction reduction, const WindowAxes& axes);
/// The first place in each window that holds its maximum, counted through all of x.
Symbol* places_of_maxima(Symbol* x, Symbol* maxima, const WindowAxes& axes);

}  // namespace tarn::codegen
