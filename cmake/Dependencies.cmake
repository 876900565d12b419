# Each library comes from an installed package if there is one, and from its pinned tag if not.
include(FetchContent)

# Sets <name>_FETCHED to the folder of the sources.
macro(tarn_fetch name repository tag)
  FetchContent_Declare(tarn_${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW TRUE SOURCE_SUBDIR only-download)
  FetchContent_MakeAvailable(tarn_${name})
  FetchContent_GetProperties(tarn_${name} SOURCE_DIR ${name}_FETCHED)
endmacro()

# No version is asked of find_package, as some packages refuse newer majors.
macro(tarn_find_or_fetch name least repository tag)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND OR ${name}_VERSION VERSION_LESS ${least})
    message(STATUS "tarn: ${name} ${least} or newer is not installed; fetching ${tag}")
    tarn_fetch(${name} ${repository} ${tag})
  endif()
endmacro()

# Header-only libraries are used by their include folder alone, so none of their flags or targets reach tarn's users.
macro(tarn_find_headers name target least repository tag)
  tarn_find_or_fetch(${name} ${least} ${repository} ${tag})
  if(${name}_FETCHED)
    set(TARN_${name}_INCLUDE ${${name}_FETCHED}/include)
  else()
    get_target_property(TARN_${name}_INCLUDE ${target} INTERFACE_INCLUDE_DIRECTORIES)
  endif()
endmacro()

tarn_find_headers(xsimd xsimd 8.1 xtensor-stack/xsimd 13.2.0)
tarn_find_headers(xtensor xtensor 0.24 xtensor-stack/xtensor 0.27.1)
if(xtensor_FETCHED)
  tarn_find_headers(xtl xtl 0.8 xtensor-stack/xtl 0.8.2)
else()
  get_target_property(TARN_xtl_INCLUDE xtl INTERFACE_INCLUDE_DIRECTORIES)
endif()
tarn_find_headers(nlohmann_json nlohmann_json::nlohmann_json 3.10 nlohmann/json v3.12.0)
find_package(Threads REQUIRED)
