#ifdef __linux__
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#endif

#include "os/os.hpp"
#include "support.hpp"

TEST_CASE("one holder at a time has a folder's lock") {
  const TemporaryFolder folder;
  os::FolderLock first = os::lock_folder(folder.path);
  CHECK(first.granted);
  CHECK(!os::lock_folder(folder.path).granted);
  first = {};
  CHECK(os::lock_folder(folder.path).granted);
  CHECK(std::filesystem::is_empty(folder.path));
}

#ifdef __linux__
TEST_CASE("a folder's lock is on a regular file, which NFS shows to other machines") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.put(os::lock_name, "");  // As a killed run leaves it.
  const int other = open(file.c_str(), O_RDWR);
  REQUIRE(flock(other, LOCK_EX | LOCK_NB) == 0);
  CHECK(!os::lock_folder(folder.path).granted);
  REQUIRE(flock(other, LOCK_UN) == 0);
  const os::FolderLock ours = os::lock_folder(folder.path);
  CHECK(ours.granted);
  CHECK(flock(other, LOCK_EX | LOCK_NB) != 0);
  close(other);
}
#endif
