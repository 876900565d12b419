// The C of one step, before it is text: loops, and terms that each lie in the outermost loop where they are known.
//
// One axis of a loop nest is cut into short blocks. A term that depends on the place in a block, its lane, is worked
// out for the whole block in a loop of fixed length, which a compiler turns into vectors or keeps in registers.
#pragma once

#include <tarn/core/dtype.hpp>

#include <deque>
#include <map>

namespace tarn::codegen {

enum class Type { u8, i8, i16, i32, i64, f32, f64 };

const char* name_in_c(Type type);
Index bytes_in(Type type);
inline bool is_real(Type type) { return type >= Type::f32; }
/// A number as C spells it.
std::string literal(double value, Type type);
std::string integer_literal(Index value);

struct Term;
using Terms = std::vector<Term*>;

/// The body of a loop or of an `if`.
struct Scope {
  Scope* parent = nullptr;
  int depth = 0;
  double trips = 1;      ///< How often it runs in all, at most.
  std::string header{};  ///< A pattern, as a term has. Without one there are no braces.
  Terms arguments{};
  std::vector<std::string> lines{};
};

/// An expression or a statement.
struct Term {
  Type type = Type::i32;
  /// `$0` is the first argument, `@name` a function of helpers.cpp for that argument's type, and `#` the `f` that ends
  /// the names of math.h for floats. In a fold, `~` is the total.
  std::string pattern{};
  Terms arguments{};
  Scope* scope = nullptr;
  Index lanes = 0;            ///< 0 if it is the same in all.
  Index least = 0, most = 0;  ///< Of one that is part of a position.
  bool is_read = false;       ///< It only reads memory, so a variable would save nothing.
  Terms after{};              ///< Statements that must have run before.
  Scope* body = nullptr;      ///< For a statement or a fold: the innermost of its own loops, or else `scope`.
  Term* initial = nullptr;    ///< For a fold.
  std::size_t number = 0;     ///< In the order of their making.
};

/// The pattern of the fold that has most of a model's work.
constexpr const char* multiply_add = "~ += $0 * $1";

/// A position along an axis or in memory: a sum of terms, each times a whole number.
struct Offset {
  Offset(Index value = 0) : constant(value) {}
  Offset(Term* term) : parts{{term->number, {term, 1}}} {}

  Index least() const;
  Index most() const;
  bool has_lanes() const;
  Terms terms() const;
  bool operator==(const Offset&) const = default;
  bool operator<(const Offset& other) const {
    return std::tie(constant, parts) < std::tie(other.constant, other.parts);
  }

  Index constant = 0;
  std::map<std::size_t, std::pair<Term*, Index>> parts;  ///< Terms and their factors, by the terms' numbers.
};

Offset operator+(Offset a, const Offset& b);
Offset operator*(Offset a, Index factor);
inline Offset operator-(const Offset& a, const Offset& b) { return a + b * -1; }

using Position = std::vector<Offset>;
Offset offset_of(const Position& at, const Shape& strides);

class Code {
 public:
  Code() { scopes_.emplace_back(); }
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  Scope* root() { return &scopes_.front(); }
  /// The innermost scope that the position depends on.
  Scope* scope_of(const Position& at);

  /// The same pattern and arguments give the same term.
  Term* term(Type type, const std::string& pattern, const Terms& arguments = {});
  Term* term(const Offset& offset);
  /// One whose pattern is yet to come, and which depends on the position.
  Term* blank(Type type, const Position& at);
  /// The same as `term`, for an int that is known to lie within bounds.
  Offset bounded(const std::string& pattern, const Terms& arguments, Index least, Index most);
  /// For an offset that is never negative when the code runs.
  std::pair<Offset, Offset> quotient_and_remainder(const Offset& offset, Index divisor);

  // Each of these makes a scope inside `scope`, and then points `scope` at it.

  /// Counts from 0 to `count`.
  Offset loop(Scope*& scope, Index count);
  /// Counts from `first` to `end`, which lie within those bounds.
  Offset loop(Scope*& scope, Index count, const Offset& first, const Offset& end);
  /// Counts through so many blocks of lanes.
  Offset loop_in_lanes(Scope*& scope, Index blocks, Index lanes);
  void condition(Scope*& scope, const std::string& pattern, const Terms& arguments);

  /// Runs in `body`, whose loops start in `scope`.
  Term* statement(Scope* scope, Scope* body, const std::string& pattern, const Terms& arguments);
  /// A total at a position, which starts as `initial` and is changed by such a statement.
  Term* fold(const Position& at, Term* initial, Scope* body, const std::string& pattern, const Terms& arguments);

 private:
  Term* add(Type type, const std::string& pattern, const Terms& arguments);
  Scope* enter(Scope* parent, Index count, const std::string& header, const Terms& arguments);
  Term* counter(Scope* scope, const std::string& name, Index count);

  std::deque<Scope> scopes_;
  std::deque<Term> terms_;
  std::map<std::tuple<Type, std::string, Terms>, Term*> known_;
};

}  // namespace tarn::codegen
