// A magic string, a version, the length of a header, the header as a Python dict, and the data.
#include <tarn/core/json.hpp>

#include <cctype>
#include <charconv>
#include <cstring>

#include "formats.hpp"

namespace tarn::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// The few Python literals that a header has differ from JSON only in their spelling.
std::string as_json(std::string_view python) {
  std::string out;
  for (std::size_t i = 0; i < python.size(); ++i) {
    const char c = python[i];
    const bool python2_long = c == 'L' && i > 0 && std::isdigit(static_cast<unsigned char>(python[i - 1])) != 0;
    if (c == ' ' || c == '\n' || python2_long) continue;
    if ((c == ')' || c == '}') && out.ends_with(',')) out.pop_back();
    const bool word = python.substr(i).starts_with("True") || python.substr(i).starts_with("False");
    out += c == '\'' ? '"' : c == '(' ? '[' : c == ')' ? ']' : word ? static_cast<char>(std::tolower(c)) : c;
  }
  return out;
}

// Also gives the length of strings.
std::pair<StoredType, Index> type_of(std::string_view source, const nlohmann::json& descr) {
  check(descr.is_string(), source, ": structured arrays are not supported; save each field as an array of its own");
  std::string code = descr.get<std::string>();
  const bool big_endian = code.starts_with('>');
  code.erase(0, code.find_first_not_of("<>|="));
  check(!code.starts_with('O'), source,
        ": object arrays are pickles, which are not supported; convert them with .astype('float32'), or labels with "
        ".astype(str)");
  if (code.starts_with('U') || code.starts_with('S')) {
    int length = 0;
    std::from_chars(code.data() + 1, code.data() + code.size(), length);
    if (length > 0) return {{StoredType::unsigned_integer, code[0] == 'U' ? 4 : 1, big_endian}, length};
  }
  const std::string_view known = " b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 ";
  if (code.size() != 2 || code[0] == ' ' || code[1] == ' ' || known.find(code) == std::string::npos)
    fail(source, ": the dtype ", core::excerpt(descr), " is not supported");
  return {{static_cast<StoredType::Kind>(std::string_view("biuf").find(code[0])), code[1] - '0', big_endian}, 0};
}

}  // namespace

StoredArray open_npy(const std::string& source, const SharedBytes& file) {
  const std::string_view bytes = file();
  check(magic.starts_with(bytes.substr(0, 6)), source, ": not an NPY file",
        bytes.starts_with("PK") ? ", but a ZIP archive such as .npz" : "");
  check(bytes.size() >= 12, source, ": the NPY header ends early; the file is cut off");
  check(bytes[6] >= 1 && bytes[6] <= 3, source, ": NPY version ", int{bytes[6]}, " is not supported, only 1 to 3");
  const std::size_t start = bytes[6] == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, start - 8);
  check(length <= bytes.size() - start, source, ": the NPY header ends early; the file is cut off");
  const nlohmann::json header = core::parse_json(text(source, ": NPY header"), as_json(bytes.substr(start, length)));
  check(header.is_object() && header.contains("descr") && header.value("fortran_order", nlohmann::json()).is_boolean(),
        source, ": the NPY header needs 'descr', 'fortran_order' and 'shape'");
  const auto [type, characters] = type_of(source, header["descr"]);
  StoredArray array{
      source,    file, start + length, core::read_sizes(source, header, "shape"), type, header["fortran_order"],
      characters};
  array.check_size();
  return array;
}

}  // namespace tarn::formats

namespace tarn {

Tensor load_npy(const std::filesystem::path& path) {
  return formats::open_npy(path.string(), core::hold(core::read_file(path))).read();
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const Array& array = tensor.array();
  constexpr std::array codes{"|b1", "|u1", "<i8", "<f4", "<f8"};
  std::string header =
      text("{'descr': '", codes.at(static_cast<std::size_t>(array.dtype())), "', 'fortran_order': False, 'shape': ",
           array.rank() == 1 ? text('(', array.size(0), ",)") : text(array.shape()), ", }");
  header += std::string(63 - (header.size() + 10) % 64, ' ') + '\n';
  core::write_file(path, [&](const core::Write& write) {
    write(text(formats::magic, '\1', '\0', static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U),
               header));
    write(core::bytes_of(array.contiguous()));
  });
}

}  // namespace tarn
