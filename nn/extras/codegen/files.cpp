// The text of a program's two files. Until the end, `@` stands for the prefix of its names, and `@@` for that in
// capitals.
#include <tarn/core/file.hpp>

#include <iomanip>

#include "program.hpp"

namespace tarn::codegen {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view banner = "/* Written by tarn";
constexpr std::size_t longest_string = 4095;  // That C99 promises.

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_letter_or_digit(char c) { return is_letter(c) || (c >= '0' && c <= '9'); }

// Text that is safe in a string and in a comment. `?` could start a trigraph, and `*` end the comment.
std::string escaped(const std::string& words) {
  std::string safe;
  for (const char c : words) {
    const bool is_plain = c >= ' ' && c <= '~' && std::string_view("\"\\?*@").find(c) == std::string_view::npos;
    safe += is_plain ? std::string(1, c) : text('\\', std::oct, std::setw(3), std::setfill('0'), c & 0xFF);
  }
  return safe;
}

std::string comment(const std::string& words) { return "/* " + escaped(words) + " */"; }

std::string prefix_for(const fs::path& path) {
  std::string prefix = path.stem().string();
  std::ranges::replace_if(prefix, std::not_fn(is_letter_or_digit), '_');
  return is_letter(prefix[0]) ? prefix : "model_" + prefix;
}

std::string with_prefix(const std::string& code, const std::string& prefix) {
  std::string capitals = prefix, result;
  for (char& c : capitals) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  result.reserve(code.size());
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] != '@') {
      result += code[at];
    } else if (code[at + 1] == '@') {
      result += capitals;
      ++at;
    } else {
      result += prefix;
    }
  }
  return result;
}

// Several lie one after another.
std::string macros_for(const std::string& kind, const std::vector<onnx::Port>& ports) {
  std::string lines;
  Index size = 0;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Shape shape = ports[i].shape.value_or(Shape());
    if (ports.size() > 1)
      lines += text("#define @@_", kind, '_', i, "_START ", size, ' ', comment(text(ports[i].name, ' ', shape)), '\n');
    size += shape.numel();
  }
  if (ports.size() == 1) lines = text("#define @@_", kind, "_SHAPE {", joined(ports[0].shape.value_or(Shape())), "}\n");
  return text("#define @@_", kind, "_SIZE ", size, '\n', lines);
}

std::string definition_of(const Buffer& constant) {
  constexpr std::size_t line_length = 104;
  const Symbol& symbol = *constant.symbol;
  std::string lines =
      text('\n', comment(text(symbol.name, symbol.name.empty() ? "" : " ", symbol.shape)), "\nstatic const ",
           name_in_c(constant.type), ' ', constant.name, '[', constant.count, "] = {");
  std::size_t line_start = 0;
  const auto append = [&](const std::string& number) {
    if (line_start == 0 || lines.size() - line_start > line_length) {
      lines += "\n ";
      line_start = lines.size();
    }
    lines.append(1, ' ').append(number).append(1, ',');
  };
  if (is_real(constant.type)) {
    for (const double value : constant.values.to_vector<double>()) append(literal(value, constant.type));
  } else {
    for (const Index value : constant.values.to_vector<Index>()) append(integer_literal(value));
  }
  return lines + "\n};\n";
}

std::string address_of(const Buffer& buffer) {
  if (buffer.place == Buffer::arena) return text('(', name_in_c(buffer.type), "*)(void*)(memory + ", buffer.start, ')');
  const Index floats = buffer.start / bytes_in(Type::f32);
  return text(buffer.place == Buffer::input ? "input" : "output", floats > 0 ? text(" + ", floats) : "");
}

std::vector<const Buffer*> arguments_of(const Function& function) {
  std::vector<const Buffer*> arguments;
  std::ranges::copy_if(function.buffers, std::back_inserter(arguments),
                       [](const Buffer* buffer) { return buffer->place != Buffer::flash; });
  return arguments;
}

}  // namespace

std::string Program::header(std::size_t class_count, const std::vector<std::string>& remarks) const {
  std::string file = text(banner, ". A trained model in C99, which needs no heap and keeps no state. */\n");
  for (const std::string& remark : remarks) file += comment(remark) + '\n';
  for (const std::string& note : notes_) file += comment("Note: " + note) + '\n';
  file += "#ifndef @@_H_INCLUDED\n#define @@_H_INCLUDED\n\n/* In floats, which lie in row-major order. */\n";
  file += macros_for("INPUT", inputs_) + macros_for("OUTPUT", outputs_);
  file += text("#define @@_ARENA_BYTES ", std::max<Index>(schedule_.arena_bytes, 8), '\n');
  file += text("#define @@_CLASS_COUNT ", class_count, "\n\n");
  return file + R"(#ifdef __cplusplus
extern "C" {
#endif

/* In UTF-8, with a null pointer after the last. */
extern const char* const @_class_names[@@_CLASS_COUNT + 1];

/* Runs the model on one sample. `arena` is scratch memory of @@_ARENA_BYTES bytes, aligned as a double is.
   The three must not overlap. Threads may call it at the same time, each with its own arena. */
void @_run(const float* input, float* output, void* arena);

#ifdef __cplusplus
}
#endif

#endif
)";
}

std::string Program::definition(Function& function, const std::string& name, Helpers& helpers) const {
  std::string code = "\n";
  std::set<std::string> named;
  for (const Symbol* symbol : function.symbols) {
    for (const std::string& layer : symbol->layers) {
      if (named.insert(layer).second) code += comment(describe(layer)) + '\n';
    }
  }
  std::vector<std::string> parameters;
  std::string unused;
  const std::string body = "  " + joined(lines_of(function.body, helpers), "\n  ");
  for (const Buffer* buffer : arguments_of(function)) {
    const bool is_written = buffer == function.result || buffer->is_scratch;
    parameters.push_back(text(is_written ? "" : "const ", name_in_c(buffer->type), "* ", buffer->name));
    if (body.find(buffer->name + '[') == std::string::npos) unused += "  (void)" + buffer->name + ";\n";
  }
  code += comment(text("Gives ", function.result->name, ", of shape ", function.result->symbol->shape, '.'));
  return text(code, "\nstatic void ", name, '(', joined(parameters), ") {\n", unused, body, "\n}\n");
}

std::string Program::source(const std::string& header_name, const std::vector<std::string>& classes) {
  std::string file = text(banner, ". The header says how to use it. */\n#include \"", header_name, "\"\n");
  file += R"(
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Channels are worked on a few at a time, each in a lane, so that their sums can stay in registers. */
#define @@_LANES(count) for (int lane = 0; lane < (count); ++lane)
#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8)
#define @@_UNROLLED _Pragma("GCC unroll 16")
#else
#define @@_UNROLLED
#endif

/* sums[lane] += a * b in each lane: in vectors of four where the compiler and the processor have them. */
#if defined(__GNUC__) && (defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__))
typedef float @_vector __attribute__((vector_size(16), aligned(4), may_alias));
#define @@_AT(place, x) __extension__({ const int lane = place; (void)lane; x; })
#define @@_FOUR(at, x) {@@_AT(at, x), @@_AT(at + 1, x), @@_AT(at + 2, x), @@_AT(at + 3, x)}
#define @@_ADD_FOUR(at, count, sums, a, b) \
  if (at < count) { \
    const @_vector first = @@_FOUR(at, a), second = @@_FOUR(at, b); \
    *(@_vector*)&sums[at % count] += first * second; \
  }
#define @@_MULTIPLY_ADD(count, sums, a, b) \
  @@_ADD_FOUR(0, count, sums, a, b) @@_ADD_FOUR(4, count, sums, a, b) \
  @@_ADD_FOUR(8, count, sums, a, b) @@_ADD_FOUR(12, count, sums, a, b) (void)0
#else
#define @@_MULTIPLY_ADD(count, sums, a, b) @@_UNROLLED @@_LANES(count) sums[lane] += (a) * (b)
#endif

const char* const @_class_names[@@_CLASS_COUNT + 1] = {)";
  for (const std::string& name : classes) {
    check(name.size() <= longest_string, "a class name has ", name.size(), " bytes, but a string of C may have ",
          longest_string);
    file += '"' + escaped(name) + "\", ";
  }
  file += "NULL};\n";
  for (auto buffer = schedule_.buffers.rbegin(); buffer != schedule_.buffers.rend(); ++buffer) {
    if (buffer->place == Buffer::flash) file += definition_of(*buffer);
  }
  Helpers helpers;
  std::string definitions, calls;
  int number = 0;
  for (Function& function : schedule_.functions) {
    const std::string name = text("@_step", ++number);
    definitions += definition(function, name, helpers);
    std::vector<std::string> addresses;
    std::ranges::transform(arguments_of(function), std::back_inserter(addresses),
                           [](const Buffer* buffer) { return address_of(*buffer); });
    calls += text("  ", name, '(', joined(addresses), ");\n");
  }
  file += helpers.definitions() + definitions;
  file += "\nvoid @_run(const float* input, float* output, void* arena) {\n";
  file += calls.find("memory") != std::string::npos ? "  unsigned char* const memory = (unsigned char*)arena;\n"
                                                    : "  (void)arena;\n";
  return file + (calls.find("input") == std::string::npos ? "  (void)input;\n" : "") + calls + "}\n";
}

void check_c_path(const fs::path& path) {
  const auto is_usual = [](char c) {
    return is_letter_or_digit(c) || std::string_view("_-. ").find(c) != std::string_view::npos;
  };
  check(path.extension() == ".c" && std::ranges::all_of(path.stem().string(), is_usual), path.string(),
        ": the name must end in .c, and have only English letters, digits, spaces, '_', '-' and '.', as C's names are "
        "made of it");
  for (const fs::path& file : {path, fs::path(path).replace_extension(".h")}) {
    std::error_code no_such_file;
    const bool is_empty = !is_regular_file(file, no_such_file) || fs::is_empty(file);
    check(!is_directory(file, no_such_file) && (is_empty || core::read_file(file, banner.size()) == banner),
          file.string(), ": it is there already, and tarn did not write it; choose another name, or remove it");
  }
}

void Program::save(const fs::path& path, const std::vector<std::string>& classes,
                   const std::vector<std::string>& remarks) {
  const fs::path header_path = fs::path(path).replace_extension(".h");
  const std::string code = with_prefix(source(header_path.filename().string(), classes), prefix_for(path));
  // The header is replaced only once the source is written, so that a full disk leaves the old pair.
  core::write_file(header_path, [&](const core::Write& write) {
    write(with_prefix(header(classes.size(), remarks), prefix_for(path)));
    core::write_file(path, code);
  });
}

}  // namespace tarn::codegen
