#include "code.hpp"

#include <charconv>
#include <cmath>

namespace tarn::codegen {

const char* name_in_c(Type type) {
  constexpr std::array names{"uint8_t", "int8_t", "int16_t", "int32_t", "int64_t", "float", "double"};
  return names.at(static_cast<std::size_t>(type));
}

Index bytes_in(Type type) {
  constexpr std::array sizes{1, 1, 2, 4, 8, 4, 8};
  return sizes.at(static_cast<std::size_t>(type));
}

std::string integer_literal(Index value) { return value == INT64_MIN ? "INT64_MIN" : std::to_string(value); }

std::string literal(double value, Type type) {
  if (!is_real(type)) return integer_literal(static_cast<Index>(value));
  const double rounded = type == Type::f32 ? static_cast<float>(value) : value;
  if (std::isnan(rounded)) return "NAN";
  if (std::isinf(rounded)) return value > 0 ? "INFINITY" : "-INFINITY";
  std::array<char, 32> digits{};
  char* const first = digits.data();
  char* const end = type == Type::f32 ? std::to_chars(first, first + digits.size(), static_cast<float>(value)).ptr
                                      : std::to_chars(first, first + digits.size(), value).ptr;
  std::string number(first, end);
  if (number.find_first_of(".e") == std::string::npos) number += ".0";
  return type == Type::f32 ? number + 'f' : number;
}

Index Offset::least() const {
  Index sum = constant;
  for (const auto& [number, part] : parts)
    sum += part.second * (part.second > 0 ? part.first->least : part.first->most);
  return sum;
}

Index Offset::most() const { return -(*this * -1).least(); }

bool Offset::has_lanes() const {
  return std::ranges::any_of(terms(), [](const Term* term) { return term->lanes > 0; });
}

Terms Offset::terms() const {
  Terms all;
  for (const auto& [number, part] : parts) all.push_back(part.first);
  return all;
}

Offset operator+(Offset a, const Offset& b) {
  a.constant += b.constant;
  for (const auto& [number, part] : b.parts) {
    Index& factor = a.parts.try_emplace(number, part.first, 0).first->second.second;
    factor += part.second;
    if (factor == 0) a.parts.erase(number);
  }
  return a;
}

Offset operator*(Offset a, Index factor) {
  if (factor == 0) return {};
  a.constant *= factor;
  for (auto& [number, part] : a.parts) part.second *= factor;
  return a;
}

Offset offset_of(const Position& at, const Shape& strides) {
  Offset sum;
  for (int axis = 0; axis < strides.size(); ++axis) sum = sum + at.data()[axis] * strides[axis];
  return sum;
}

Term* Code::add(Type type, const std::string& pattern, const Terms& arguments) {
  Term& made = terms_.emplace_back(Term{type, pattern, arguments, root()});
  made.number = terms_.size();
  for (const Term* argument : arguments) {
    if (argument->scope->depth > made.scope->depth) made.scope = argument->scope;
    made.lanes = std::max(made.lanes, argument->lanes);
  }
  return &made;
}

Term* Code::term(Type type, const std::string& pattern, const Terms& arguments) {
  Term*& known = known_[{type, pattern, arguments}];
  if (known == nullptr) known = add(type, pattern, arguments);
  return known;
}

Term* Code::term(const Offset& offset) {
  std::string sum;
  const auto append = [&](Index factor, const std::string& what) {
    sum += sum.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    sum += what;
  };
  std::vector<std::pair<Term*, Index>> parts;
  for (const auto& [number, part] : offset.parts) parts.push_back(part);
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return std::abs(part.second); });
  Terms arguments;
  for (const auto& [part, factor] : parts) {
    append(factor, text('$', arguments.size(), std::abs(factor) == 1 ? "" : text(" * ", std::abs(factor))));
    arguments.push_back(part);
  }
  if (sum == "$0" && offset.constant == 0) return arguments[0];
  if (sum.empty() || offset.constant != 0) append(offset.constant, text(std::abs(offset.constant)));
  Term* const made = term(Type::i32, sum, arguments);
  made->is_read = true;  // A compiler takes such sums out of loops by itself.
  return made;
}

Term* Code::blank(Type type, const Position& at) {
  Terms all;
  for (const Offset& offset : at) std::ranges::copy(offset.terms(), std::back_inserter(all));
  return add(type, "", all);
}

Scope* Code::scope_of(const Position& at) {
  Scope* innermost = root();
  for (const Offset& offset : at) {
    for (const Term* part : offset.terms()) innermost = part->scope->depth > innermost->depth ? part->scope : innermost;
  }
  return innermost;
}

Offset Code::bounded(const std::string& pattern, const Terms& arguments, Index least, Index most) {
  Term* const made = term(Type::i32, pattern, arguments);
  made->least = least;
  made->most = most;
  return made;
}

// Whole multiples of the divisor are taken out first, after which most divisions turn out to be needless.
std::pair<Offset, Offset> Code::quotient_and_remainder(const Offset& offset, Index divisor) {
  Offset quotient, rest = offset;
  for (const auto& [number, part] : offset.parts) {
    if (part.second % divisor != 0) continue;
    quotient = quotient + Offset(part.first) * (part.second / divisor);
    rest.parts.erase(number);
  }
  const Index wholes = core::floor_div(rest.least(), divisor);
  quotient = quotient + wholes;
  rest = rest - wholes * divisor;
  if (rest.most() < divisor) return {quotient, rest};
  return {quotient + bounded(text("$0 / ", divisor), {term(rest)}, 0, rest.most() / divisor),
          bounded(text("$0 % ", divisor), {term(rest)}, 0, divisor - 1)};
}

Scope* Code::enter(Scope* parent, Index count, const std::string& header, const Terms& arguments) {
  const double trips = parent->trips * static_cast<double>(count);
  return &scopes_.emplace_back(Scope{parent, parent->depth + 1, trips, header, arguments});
}

Term* Code::counter(Scope* scope, const std::string& name, Index count) {
  Term* const made = add(Type::i32, name, {});
  made->scope = scope;
  made->most = std::max<Index>(count - 1, 0);
  return made;
}

Offset Code::loop(Scope*& scope, Index count) { return count == 1 ? Offset() : loop(scope, count, {}, count); }

Offset Code::loop(Scope*& scope, Index count, const Offset& first, const Offset& end) {
  const std::string name = text('i', scope->depth);
  scope =
      enter(scope, count, text("for (int ", name, " = $0; ", name, " < $1; ++", name, ')'), {term(first), term(end)});
  return counter(scope, name, count);
}

Offset Code::loop_in_lanes(Scope*& scope, Index blocks, Index lanes) {
  if (blocks == 1) scope = enter(scope, 1, "", {});
  const Offset block = loop(scope, blocks);
  Term* const lane = counter(scope, "lane", lanes);
  lane->lanes = lanes;
  return block * lanes + lane;
}

void Code::condition(Scope*& scope, const std::string& pattern, const Terms& arguments) {
  scope = enter(scope, 1, "if (" + pattern + ')', arguments);
}

Term* Code::statement(Scope* scope, Scope* body, const std::string& pattern, const Terms& arguments) {
  Term* const made = add(Type::i32, pattern, arguments);
  made->scope = scope;
  made->body = body;
  return made;
}

Term* Code::fold(const Position& at, Term* initial, Scope* body, const std::string& pattern, const Terms& arguments) {
  Term* const made = blank(initial->type, at);
  made->pattern = pattern;
  made->arguments = arguments;
  made->body = body;
  made->initial = initial;
  return made;
}

}  // namespace tarn::codegen
