#include <tarn/core/file.hpp>
#include <tarn/core/os.hpp>

#ifndef _WIN32
#include <fcntl.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#endif

#include "support.hpp"

using namespace std::string_literals;

namespace {

std::string safetensors(const std::string& header, const std::string& data) {
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size());
  length[1] = static_cast<char>(header.size() >> 8U);
  return length + header + data;
}

}  // namespace

TEST_CASE("safetensors keeps every dtype, shape and layout") {
  const TemporaryFolder folder;
  const TensorMap tensors{{"planes", randn({2, 3, 4}).channels_last()},
                          {"double", randn({}, float64)},
                          {"none", zeros({0, 2})},
                          {"größe", arange(5)},
                          {"bytes", arange(3, uint8)},
                          {"flags", arange(3) > 0}};
  save_safetensors(folder.path / "a", tensors, {{"note", "é\n"}});
  Metadata metadata;
  const TensorMap loaded = load_safetensors(folder.path / "a", &metadata);
  CHECK(metadata == Metadata{{"note", "é\n"}});
  REQUIRE(loaded.size() == tensors.size());
  for (const auto& [name, tensor] : tensors) {
    CHECK(loaded.at(name).dtype() == tensor.dtype());
    CHECK_CLOSE(loaded.at(name), tensor, 0);
  }
  const std::string whole = core::read_file(folder.path / "a");
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_ERROR(parse_safetensors(whole.substr(0, size)), "cut off");
}

TEST_CASE("safetensors files from Python are read") {
  Metadata metadata;
  const TensorMap tensors = load_safetensors(sample_files / "dtypes.safetensors", &metadata);
  CHECK(metadata == Metadata{{"made by", "safetensors"}});
  CHECK(tensors.size() == 10);
  for (const auto& [name, value] : tensors) {
    if (name.starts_with("torch.")) CHECK(value.to_vector<int>() == std::vector{0, 1, 2});
  }
  CHECK_CLOSE(tensors.at("scalar"), tensor(7), 0);
  CHECK(tensors.at("empty").shape() == Shape{2, 0});
  CHECK_ERROR(load_safetensors(sample_files / "pickled.pt"), "pickled.pt", "torch.load");
  nn::Sequential model(nn::BatchNorm1d(2));
  model.load_state_dict(load_safetensors(sample_files / "data-parallel.safetensors"));
  CHECK_CLOSE(model.state_dict().at("0.running_mean"), tensor({1, 2}), 1e-6);
}

TEST_CASE("damaged safetensors files are refused") {
  const auto entry = [](const std::string& fields, const std::string& data) {
    return parse_safetensors(safetensors(R"({"w":{)" + fields + "}}", data));
  };
  CHECK(entry(R"("dtype":"BF16","shape":[],"data_offsets":[0,2])", "\xC0\xBF").at("w").item<float>() == -1.5);
  CHECK_ERROR(entry(R"("dtype":"U8","shape":[1],"data_offsets":[1,2])", "ab"), "\"w\"", "tile");
  CHECK_ERROR(entry(R"("dtype":"U8","shape":[1],"data_offsets":[0,1])", "ab"), "follow the last");
  CHECK_ERROR(entry(R"("dtype":"U8","shape":[9999999999],"data_offsets":[0,1])", "a"), "needs 9999999999 bytes");
  CHECK_ERROR(entry(R"("dtype":"U8","shape":[-1],"data_offsets":[0,1])", "a"), "-1");
  CHECK_ERROR(entry(R"("dtype":"C64","shape":[],"data_offsets":[0,1])", "a"), "C64");
  CHECK_ERROR(entry(R"("dtype":"U64","shape":[],"data_offsets":[0,8])", std::string(8, '\xFF')), "does not fit int64");
  CHECK_ERROR(entry(R"("dtype":"U8","dtype":"U8")", ""), "twice");
  CHECK_ERROR(parse_safetensors(safetensors(std::string(100, '['), "")), "64 deep");
  CHECK_ERROR(parse_safetensors("\0\0\0\x10\0\0\0\0{}"s), "100 MB");
  CHECK_ERROR(parse_safetensors("PK\x03\x04 and so on"), "torch.load");
  CHECK_ERROR(load_safetensors("no-such-file"), "no-such-file", "No such file");
  CHECK_ERROR(save_safetensors("no-such-folder/a", {}), "no-such-folder/a", "cannot write");
}

TEST_CASE("a write that fails leaves the old file, and nothing else") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.put("größe 大", "old");
  const auto give_up = [](const core::Write& write) {
    write("new");
    fail("gave up");
  };
  CHECK_ERROR(core::write_file(file, give_up), "gave up");
  CHECK(core::read_file(file) == "old");
  core::write_file(file, "a\r\n\x1A\n");
  CHECK(core::map_file(file)() == "a\r\n\x1A\n");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path), {}) == 1);
  CHECK_ERROR(core::read_file(folder.path), "試験", "Is a directory");
  CHECK_ERROR(core::write_file(folder.path, ""), "試験", "Is a directory");
}

TEST_CASE("what is spooled comes back whole, from memory or from a file") {
  for (const std::size_t pieces : {0U, 3U, 100U}) {
    std::string expected;
    const core::SharedBytes kept = core::spool("bytes", [&](const core::Write& write) {
      for (std::size_t i = 0; i < pieces; ++i) {
        const std::string piece(100'001, static_cast<char>(i));
        write(piece);
        expected += piece;
      }
    });
    core::release_pages(kept, kept().substr(expected.size() / 2));
    CHECK((kept() == expected));
    CHECK(core::part_of(kept, expected.size() / 3, 9)() == expected.substr(expected.size() / 3, 9));
  }
}

#ifdef __linux__
TEST_CASE("a file that is mounted, as Docker mounts one, is written") {
  const TemporaryFolder folder;
  const std::filesystem::path outside = folder.put("host", "old contents");
  const std::filesystem::path inside = folder.put("container/file", "");
  constexpr int may_not_mount = 77;
  for (const std::string& contents : {std::string(200'000, 'x'), "short"s}) {
    const pid_t child = fork();
    if (child == 0) {  // The mount is seen only by this process, and ends with it.
      const bool is_private = unshare(CLONE_NEWNS) == 0 && mount("none", "/", "", MS_REC | MS_PRIVATE, nullptr) == 0;
      if (!is_private || mount(outside.c_str(), inside.c_str(), "", MS_BIND, nullptr) != 0) _exit(may_not_mount);
      try {
        core::write_file(inside, contents);
      } catch (const Error&) {
        _exit(1);
      }
      _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    if (WEXITSTATUS(status) == may_not_mount) {
      WARN("not tried, as this user may not mount");
      return;
    }
    CHECK(status == 0);
    CHECK((core::read_file(outside) == contents));
    CHECK(std::distance(std::filesystem::directory_iterator(inside.parent_path()), {}) == 1);
  }
}
#endif

#ifdef _WIN32
TEST_CASE("a file that is read-only or in use is not replaced") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.put("kept", "a");
  {
    const core::SharedBytes in_use = core::map_file(file);
    CHECK_ERROR(core::write_file(file, "b"), "kept: cannot write", "another program");
  }
  std::filesystem::permissions(file, std::filesystem::perms(0444));
  CHECK(core::os::replaceable_target(file).empty());  // Not by a write, which Wine allows to root.
  std::filesystem::permissions(file, std::filesystem::perms::all);
  CHECK(core::read_file(file) == "a");
  CHECK_NOTHROW(core::write_file("NUL", "b"));
}
#else
TEST_CASE("saving treats links, long names and open files as an ordinary write does") {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  fs::create_symlink("not-yet", folder.path / "link");
  core::write_file(folder.path / "link", "a");
  CHECK(fs::is_symlink(folder.path / "link"));
  CHECK(core::read_file(folder.path / "not-yet") == "a");

  const fs::path long_name = folder.path / std::string(255, 'n');
  core::write_file(long_name, "b");
  fs::permissions(long_name, fs::perms(0640));
  core::write_file(long_name, [&](const core::Write& write) {
    for (const auto& entry : fs::directory_iterator(folder.path)) {
      if (entry.path().extension() == ".tmp") CHECK(entry.status().permissions() == fs::perms(0640));
    }
    write("c");
  });
  CHECK(core::read_file(long_name) == "c");

  const int log = open(folder.put("log", "").c_str(), O_WRONLY | O_APPEND);
  core::write_file(text("/dev/fd/", log), "d");
  CHECK(write(log, "e", 1) == 1);
  close(log);
  CHECK(core::read_file(folder.path / "log") == "de");
}

TEST_CASE("a read-only file is not replaced") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.put("kept", "a");
  std::filesystem::permissions(folder.path, std::filesystem::perms::all);
  std::filesystem::permissions(file, std::filesystem::perms(0444));
  const bool was_root = geteuid() == 0 && seteuid(65534) == 0;  // Root may write anything.
  CHECK_ERROR(core::write_file(file, "b"), "kept: cannot write", "Permission denied");
  if (was_root) REQUIRE(seteuid(0) == 0);
  CHECK(core::read_file(file) == "a");
}
#endif
