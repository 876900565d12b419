// As much of ZIP as NumPy writes. The directory is at the end, and numbers that do not fit 32 bits are in ZIP64 fields.
#include <tarn/core/formats.hpp>

#include <cstring>

#include "inflate.hpp"

namespace tarn::core {

std::string_view Npz::span(std::uint64_t at, std::uint64_t size) const {
  check(at <= bytes_.size() && size <= bytes_.size() - at, source_,
        ": the ZIP archive points past its end; the file is damaged or cut off");
  return std::string_view(bytes_).substr(at, size);
}

std::uint64_t Npz::number(std::uint64_t at, std::uint64_t size) const {
  std::uint64_t value = 0;
  std::memcpy(&value, span(at, size).data(), size);
  return value;
}

Npz::Npz(std::string source, std::string bytes) : source_(std::move(source)), bytes_(std::move(bytes)) {
  const std::size_t end = bytes_.rfind("PK\5\6");
  check(end != std::string::npos, source_,
        bytes_.starts_with("PK") ? ": the ZIP directory is missing; the file is cut off" : ": not an NPZ file");
  std::uint64_t count = number(end + 10, 2);
  std::uint64_t at = number(end + 16, 4);
  if (end >= 20 && span(end - 20, 4) == "PK\6\7") {
    const std::string_view wide_end = span(number(end - 12, 8), 56);
    std::memcpy(&count, wide_end.data() + 32, 8);
    std::memcpy(&at, wide_end.data() + 48, 8);
  }
  for (; count > 0; --count) {
    check(span(at, 4) == "PK\1\2", source_, ": the ZIP directory is damaged at byte ", at);
    const bool encrypted = number(at + 8, 2) % 2 == 1;
    Member member{encrypted ? 99 : number(at + 10, 2), number(at + 16, 4), number(at + 24, 4), number(at + 20, 4),
                  number(at + 42, 4)};
    const std::string_view name = span(at + 46, number(at + 28, 2));
    const std::uint64_t extra_end = at + 46 + name.size() + number(at + 30, 2);
    for (std::uint64_t field = at + 46 + name.size(); field + 4 <= extra_end; field += 4 + number(field + 2, 2)) {
      std::uint64_t next = field + 4;
      for (std::uint64_t* value : {&member.size, &member.packed_size, &member.offset}) {
        if (number(field, 2) == 1 && *value == 0xFFFFFFFF) *value = number(std::exchange(next, next + 8), 8);
      }
    }
    if (name.ends_with(".npy") && !name.starts_with("__MACOSX/"))
      members_[std::string(name.substr(0, name.size() - 4))] = member;
    at = extra_end + number(at + 32, 2);
  }
}

std::vector<std::string> Npz::names() const {
  std::vector<std::string> list;
  list.reserve(members_.size());
  for (const auto& entry : members_) list.push_back(entry.first);
  return list;
}

Array Npz::read(const std::string& name) const {
  check(members_.contains(name), source_, ": there is no array '", name, "'");
  const Member& member = members_.at(name);
  const std::string place = text(source_, ": array '", name, "'");
  check(span(member.offset, 4) == "PK\3\4" && member.size < 1ULL << 62U, place, ": its ZIP header is damaged");
  check(member.method == 0 || member.method == 8, place, ": it is encrypted, or packed by another method than deflate");
  std::string_view data =
      span(member.offset + 30 + number(member.offset + 26, 2) + number(member.offset + 28, 2), member.packed_size);
  std::string unpacked;
  if (member.method == 8)
    data = unpacked = Inflater(place, data, Inflater::Format::raw).read_last(static_cast<Index>(member.size));
  check(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()) == member.crc, place,
        ": its checksum is wrong; the file is damaged");
  return parse_npy(place, data);
}

}  // namespace tarn::core
