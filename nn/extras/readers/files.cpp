#include "files.hpp"

#include "../formats/archive.hpp"

namespace tarn::data {
namespace {

using Stored = formats::ArchiveReader::Member;

// From the archive's top, as tar takes it. Some programs on Windows store backslashes.
fs::path path_in_archive(std::string name) {
  std::replace(name.begin(), name.end(), '\\', '/');
  return fs::path(name).relative_path().lexically_normal();
}

bool leads_outside(const fs::path& name) { return name.has_root_path() || (!name.empty() && *name.begin() == ".."); }

}  // namespace

Strings Files::unpack(const fs::path& path, const core::SharedBytes& archive) {
  const std::string source = path.string();
  if (!is_in_archive(path)) allowance_ += formats::best_deflate_ratio * static_cast<Index>(archive().size());
  members_[source] = {};
  Strings outside;
  std::map<fs::path, fs::path> links;
  const Index room = core::spool_room();
  contents_.push_back(core::spool(source, [&](const core::Write& write) {
    formats::ArchiveReader reader(source, archive);
    Index offset = 0;
    while (const std::optional<Stored> stored = reader.next()) {
      const Index entry_cost = 512 + std::ssize(stored->name);
      check(stored->size <= allowance_ - entry_cost, source, ": with '", stored->name.substr(0, 200),
            "', the archive claims over ", formats::best_deflate_ratio,
            " times its own size; if that is right, unpack it first");
      allowance_ -= stored->size + entry_cost;
      check(stored->size <= room - offset, source, ": it unpacks to more than the ", room,
            " bytes that are free for temporary files; name another folder with TMPDIR, or unpack it first");

      const fs::path name = path_in_archive(stored->name);
      if (leads_outside(name)) {
        outside.push_back(stored->name);
      } else if (stored->kind == Stored::folder) {
        add(path, name, {});
      } else if (stored->kind == Stored::file) {
        const auto size = static_cast<std::size_t>(stored->size);
        const fs::path file =
            add(path, name, {fs::file_type::regular, contents_.size(), static_cast<std::size_t>(offset), size});
        links.erase(file);
        reader.unpack(file.string(), write);
        offset += stored->size;
      } else {
        const fs::path link = add(path, name, {fs::file_type::unknown});
        const fs::path from = stored->kind == Stored::hard_link ? fs::path() : name.parent_path();
        const fs::path target = (from / stored->target).lexically_normal();
        if (stored->kind != Stored::special && !leads_outside(target)) links[link] = path / target;
      }
    }
  }));
  follow_links(links);
  return outside;
}

// Adds the folders on the way too, which an archive need not list. Of two files with one name, the later counts.
fs::path Files::add(const fs::path& root, const fs::path& name, const Member& member) {
  check(std::distance(name.begin(), name.end()) <= 32, root.string(), ": folders are nested more than 32 deep");
  const auto refuse_clash = [](bool clashes, const fs::path& path) {
    check(!clashes, path.string(), ": the archive has both a file and a folder of this name");
  };
  fs::path path = root;
  for (const fs::path& step : name) {
    if (step.empty() || step == ".") continue;
    Member& folder = members_[path.string()];
    refuse_clash(folder.type != fs::file_type::directory, path);
    folder.names.insert(step.string());
    path /= step;
  }
  const auto [place, is_new] = members_.try_emplace(path.string(), member);
  const bool is_a_folder = member.type == fs::file_type::directory;
  refuse_clash(is_a_folder != (place->second.type == fs::file_type::directory), path);
  if (!is_new && !is_a_folder) place->second = member;
  return path;
}

// A link to a file in the same archive is that file. Any other stays of no known type.
void Files::follow_links(const std::map<fs::path, fs::path>& links) {
  constexpr int longest_chain = 8;
  for (int step = 0; step < longest_chain; ++step) {
    for (const auto& [link, target] : links) {
      const Member* member = find(target);
      if (member != nullptr && member->type == fs::file_type::regular) members_[link.string()] = *member;
    }
  }
}

const Files::Member* Files::find(const fs::path& path) const {
  const auto found = members_.find(path.string());
  return found == members_.end() ? nullptr : &found->second;
}

bool Files::is_in_archive(const fs::path& path) const {
  if (members_.empty()) return false;
  fs::path start;
  for (const fs::path& step : path) {
    if (find(start /= step) != nullptr) return true;
  }
  return find(path) != nullptr;
}

fs::file_type Files::type_of(const fs::path& path) const {
  const Member* member = find(path);
  std::error_code unknown;
  return member != nullptr ? member->type : fs::status(path, unknown).type();
}

std::vector<fs::path> Files::list(const fs::path& folder) const {
  Strings names;
  if (const Member* member = find(folder)) {
    names.assign(member->names.begin(), member->names.end());
  } else {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error))
      names.push_back(entry->path().filename().string());
    check(!error, folder.string(), ": cannot list the folder: ", error.message());
    std::sort(names.begin(), names.end());
  }
  std::vector<fs::path> entries;
  for (const std::string& name : names) entries.push_back(folder / name);
  return entries;
}

core::SharedBytes Files::map(const fs::path& path) const {
  if (!is_in_archive(path)) return core::map_file(path);
  const Member* member = find(path);
  check(member != nullptr && member->type == fs::file_type::regular, path.string(),
        ": cannot open: the archive has no such file");
  return core::part_of(contents_[member->archive], member->offset, member->size);
}

std::string Files::read(const fs::path& path, std::size_t most) const {
  if (!is_in_archive(path)) return core::read_file(path, most);
  const core::SharedBytes member = map(path);
  const std::string_view wanted = member().substr(0, most);
  std::string bytes(wanted);
  core::release_pages(member, wanted);
  return bytes;
}

}  // namespace tarn::data
