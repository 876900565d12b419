// Two zero bytes, a type code and the rank; then each size in 4 bytes, and the data. All is big-endian.
#include <optional>

#include "inflate.hpp"

namespace tarn::formats {
namespace {

std::optional<StoredType> type_of(char code) {
  switch (code) {
    case 0x08: return {{StoredType::unsigned_integer, 1, true}};
    case 0x09: return {{StoredType::signed_integer, 1, true}};
    case 0x0B: return {{StoredType::signed_integer, 2, true}};
    case 0x0C: return {{StoredType::signed_integer, 4, true}};
    case 0x0D: return {{StoredType::floating, 4, true}};
    case 0x0E: return {{StoredType::floating, 8, true}};
    default: return std::nullopt;
  }
}

}  // namespace

StoredArray open_idx(const std::string& source, const SharedBytes& file) {
  std::string_view bytes = file();
  std::optional<Inflater> packed;
  if (is_gzip(bytes)) packed.emplace(source, bytes);
  const auto header = [&](Index count) {
    std::string part = packed ? packed->read(count) : std::string(bytes.substr(0, static_cast<std::size_t>(count)));
    check(std::ssize(part) == count, source, ": the IDX header ends early; the file is cut off");
    if (!packed) bytes.remove_prefix(part.size());
    return part;
  };
  const std::string magic = header(4);
  const std::optional<StoredType> type = type_of(magic[2]);
  check(magic[0] == 0 && magic[1] == 0 && type.has_value(), source,
        ": not an IDX file, which starts with two zero bytes and a type code");
  const Index rank = static_cast<unsigned char>(magic[3]);
  check(rank <= max_rank, source, ": the rank is limited to ", max_rank, ", got ", rank);
  const Array sizes = core::decode(source, header(4 * rank), {rank}, {StoredType::unsigned_integer, 4, true});
  const Shape shape(sizes.data<Index>(), sizes.data<Index>() + rank);
  StoredArray array{source, packed ? core::hold(packed->read_last(core::stored_size(source, shape, *type))) : file,
                    packed ? 0 : static_cast<std::size_t>(4 + 4 * rank), shape, *type};
  array.check_size();
  return array;
}

}  // namespace tarn::formats

tarn::Tensor tarn::load_idx(const std::filesystem::path& path) {
  return formats::open_idx(path.string(), core::hold(core::read_file(path))).read();
}
