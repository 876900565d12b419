#include "printer.hpp"

namespace tarn::codegen {
namespace {

// Whether an expression binds as tightly as a name does. Patterns have spaces around their operators.
bool is_primary(const std::string& expression) {
  int depth = 0;
  for (const char c : expression) {
    depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
    if (depth == 0 && (c == ' ' || c == '-')) return false;
  }
  return true;
}

// Whether the pattern has brackets or the like around the characters from `first` to `end`.
bool is_set_apart(std::string_view pattern, std::size_t first, std::size_t end) {
  const std::string_view before = pattern.substr(0, first);
  const auto ends_with = [&](const char* mark) { return before.ends_with(mark); };
  return (before.empty() || std::ranges::any_of(std::array{"(", "[", ", ", " = ", "+= "}, ends_with)) &&
         (end == pattern.size() || std::string_view(")],;").find(pattern[end]) != std::string_view::npos);
}

std::string in_each_lane(Index lanes, const std::string& statement) {
  return lanes == 0 ? statement : text("@@_LANES(", lanes, ") ", statement);
}

class Printer {
 public:
  Printer(Term* statement, Helpers& helpers) : helpers_(helpers) { survey(statement, statement->scope); }

  // Adds the lines that the term needs to their scopes, and gives what stands for it.
  std::string print(Term* term) {
    if (const auto known = printed_.find(term); known != printed_.end()) return known->second;
    for (Term* statement : term->after) print(statement);
    std::string result;
    if (term->body != nullptr) {
      result = print_loops(*term);
    } else {
      result = filled(term->pattern, term->arguments, term->type);
      if (needs_variable(*term)) result = declare(*term, result);
    }
    return printed_[term] = result;
  }

 private:
  struct Uses {
    int count = 0;
    bool is_in_loop = false;  // A use lies in a loop that the term is outside of.
  };

  void survey(Term* term, const Scope* user) {
    Uses& uses = uses_[term];
    uses.is_in_loop |= user->trips > term->scope->trips;
    if (uses.count++ > 0) return;
    const auto survey_pattern = [&](const std::string& pattern, const Terms& arguments, const Scope* scope) {
      for (std::size_t at = 0; (at = pattern.find('$', at)) != std::string::npos;)
        survey(arguments.at(std::strtoul(&pattern[++at], nullptr, 10)), scope);
    };
    survey_pattern(term->pattern, term->arguments, term->body != nullptr ? term->body : term->scope);
    for (const Scope* loop = term->body; loop != nullptr && loop != term->scope; loop = loop->parent)
      survey_pattern(loop->header, loop->arguments, loop->parent);
    for (Term* statement : term->after) survey(statement, term->scope);
    if (term->initial != nullptr) survey(term->initial, term->scope);
  }

  bool needs_variable(const Term& term) const {
    const Uses& uses = uses_.at(&term);
    const Term* inner = &term;
    while (inner->pattern == "$0") inner = inner->arguments[0];
    const bool is_name = inner->arguments.empty() || inner->initial != nullptr;
    return !is_name && !inner->is_read && (uses.count > 1 || uses.is_in_loop);
  }

  std::string declare(const Term& term, const std::string& value) {
    std::string name = text(term.initial != nullptr ? "total" : "v", ++variables_);
    std::vector<std::string>& lines = term.scope->lines;
    if (term.lanes == 0) {
      lines.push_back(
          text(term.initial != nullptr ? "" : "const ", name_in_c(term.type), ' ', name, " = ", value, ';'));
      return name;
    }
    lines.push_back(text(name_in_c(term.type), ' ', name, '[', term.lanes, "];"));
    lines.push_back(in_each_lane(term.lanes, text(name, "[lane] = ", value, ';')));
    return name + "[lane]";
  }

  std::string print_loops(const Term& term) {
    const bool suits_vectors =
        term.pattern == multiply_add && term.type == Type::f32 && term.lanes > 0 && term.lanes % 4 == 0;
    std::string statement = filled(suits_vectors ? "($0, $1)" : term.pattern, term.arguments, term.type);
    std::string total = term.initial != nullptr ? declare(term, print(term.initial)) : "";
    for (std::size_t at = 0; (at = statement.find('~', at)) != std::string::npos;) statement.replace(at, 1, total);
    if (suits_vectors) {
      term.body->lines.push_back(
          text("@@_MULTIPLY_ADD(", term.lanes, ", ", total.substr(0, total.find('[')), ", ", statement.substr(1), ';'));
    } else if (!statement.empty()) {
      const bool unrolls = term.lanes > 0 && term.initial != nullptr;
      term.body->lines.push_back((unrolls ? "@@_UNROLLED " : "") + in_each_lane(term.lanes, statement + ';'));
    }
    for (Scope* loop = term.body; loop != term.scope; loop = loop->parent) {
      const bool has_braces = !loop->header.empty();
      const std::string header = filled(loop->header, loop->arguments, Type::i32);
      std::vector<std::string>& outside = loop->parent->lines;
      if (has_braces) outside.push_back(header + " {");
      for (const std::string& line : loop->lines) outside.push_back(has_braces ? "  " + line : line);
      if (has_braces) outside.emplace_back("}");
    }
    return total;
  }

  std::string filled(const std::string& pattern, const Terms& arguments, Type type) {
    std::string result;
    for (std::size_t at = 0, end = 0; at < pattern.size(); at = end) {
      end = at + 1;
      if (pattern[at] == '$') {
        end = std::min(pattern.find_first_not_of("0123456789", end), pattern.size());
        const std::string argument = print(arguments.at(std::strtoul(&pattern[at + 1], nullptr, 10)));
        result += is_primary(argument) || is_set_apart(pattern, at, end) ? argument : '(' + argument + ')';
      } else if (pattern[at] == '@' && pattern[end] != '_') {
        end = pattern.find('(', at);
        result += "@_" + helpers_.use(pattern.substr(at + 1, end - at - 1), arguments.at(0)->type);
      } else if (pattern[at] == '#') {
        result += type == Type::f32 ? "f" : "";
      } else {
        result += pattern[at];
      }
    }
    return result;
  }

  Helpers& helpers_;
  std::map<const Term*, Uses> uses_;
  std::map<const Term*, std::string> printed_;
  int variables_ = 0;
};

}  // namespace

std::vector<std::string> lines_of(Term* statement, Helpers& helpers) {
  Printer(statement, helpers).print(statement);
  return std::move(statement->scope->lines);
}

}  // namespace tarn::codegen
