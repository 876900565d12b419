# Debian's packages, for `run` and the checks to source.
library_packages=(g++ make cmake git libxsimd-dev libxtensor-dev nlohmann-json3-dev libcli11-dev catch2 zlib1g-dev
  libzip-dev libutf8proc-dev libprotozero-dev libfast-float-dev libpng-dev libjpeg-dev libtiff-dev libwebp-dev libstb-dev)

# Installs those of its arguments that are missing. On a system without apt, CMake finds or fetches the libraries.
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
