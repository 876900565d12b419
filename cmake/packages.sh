# The packages that tarn needs, for `run` and the checks to source. These are Debian's.
library_packages=(g++ make cmake git libxsimd-dev libxtensor-dev nlohmann-json3-dev libcli11-dev catch2 zlib1g-dev
  libarchive-dev libutf8proc-dev libprotozero-dev libfast-float-dev libpng-dev libjpeg-dev libtiff-dev libwebp-dev libstb-dev
  libsndfile1-dev)

# Installs those of its arguments that are missing. Without apt it does nothing.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with apt: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; trying with those that are here."
  local known=()
  for package in "${missing[@]}"; do
    if apt-cache show "$package" >/dev/null 2>&1; then known+=("$package"); else echo "apt has no $package; going on without it."; fi
  done
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${known[@]}"
}

# Without apt: names the command that installs the tools and the libraries for images and sounds. CMake fetches the other libraries.
say_what_to_install() {
  local how="a C++20 compiler (GCC or Clang), CMake, git and, to read images and sounds, libpng, libjpeg, libtiff, libwebp, stb and libsndfile"
  if [[ $(uname) == Darwin ]]; then
    how="xcode-select --install; brew install cmake libpng jpeg-turbo libtiff webp libsndfile"
  elif [[ -n ${MSYSTEM:-} ]]; then
    how="pacman -S git ${MINGW_PACKAGE_PREFIX:-mingw-w64-ucrt-x86_64}-{gcc,cmake,ninja,libpng,libjpeg-turbo,libtiff,libwebp,stb,libsndfile}"
  elif command -v dnf >/dev/null; then
    how="sudo dnf install gcc-c++ make cmake git {libpng,libjpeg-turbo,libtiff,libwebp,stb_image,libsndfile}-devel"
  elif command -v pacman >/dev/null; then
    how="sudo pacman -S gcc make cmake git libpng libjpeg-turbo libtiff libwebp stb libsndfile"
  fi
  printf '%s\n' "There is no apt here. Install these yourself, and CMake will fetch the other libraries:" "  $how" >&2
}
