# Each library comes from an installed package if there is one, and from its pinned tag if not.
include(FetchContent)

include(cmake/FindLibrary.cmake)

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

# The same for one that may come without a CMake package.
macro(tarn_find_header name header repository tag)
  find_path(TARN_${name}_HEADERS ${header})
  set(TARN_${name}_INCLUDE ${TARN_${name}_HEADERS})
  if(NOT TARN_${name}_HEADERS)
    message(STATUS "tarn: ${name} is not installed; fetching ${tag}")
    tarn_fetch(${name} ${repository} ${tag})
    set(TARN_${name}_INCLUDE ${${name}_FETCHED}/include)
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
tarn_find_header(protozero protozero/pbf_reader.hpp mapbox/protozero v1.7.1)
tarn_find_header(fast_float fast_float/fast_float.h fastfloat/fast_float v8.0.2)
if(TARN_BUILD_COMMAND)
  tarn_find_headers(CLI11 CLI11::CLI11 2.1 CLIUtils/CLI11 v2.7.2)
endif()

# Each of these two links a library to a layer, and leaves the installed package the line that finds it again.
function(tarn_link_package layer package)
  target_link_libraries(tarn_${layer} PRIVATE ${package}::${package})
  set_property(GLOBAL APPEND_STRING PROPERTY TARN_FIND_AGAIN "  find_dependency(${package})\n")
endfunction()

function(tarn_link_library layer name header)
  target_link_libraries(tarn_${layer} PRIVATE tarn_found::${name})
  set_property(GLOBAL APPEND_STRING PROPERTY TARN_FIND_AGAIN "  tarn_find_library(${name} ${header})\n")
endfunction()

# Builds a fetched library by its own CMake project. Its objects become part of the layer, so that an installed tarn
# needs nothing beside it. The further arguments are that project's options to turn off.
function(tarn_embed layer target sources)
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  set(CMAKE_BUILD_TYPE Release) # Given none, libarchive would choose one for the whole of the user's project.
  foreach(option BUILD_SHARED_LIBS ${ARGN})
    set(${option} OFF)
  endforeach()
  set(binaries ${PROJECT_BINARY_DIR}/fetched/${target})
  add_subdirectory(${sources} ${binaries} EXCLUDE_FROM_ALL)
  tarn_flags(${target} -O2 -w)
  add_dependencies(tarn_${layer} ${target})
  target_sources(tarn_${layer} PRIVATE $<TARGET_OBJECTS:${target}>)
  target_include_directories(tarn_${layer} SYSTEM PRIVATE ${binaries} ${sources})
endfunction()

find_package(Threads REQUIRED)
find_package(Iconv) # Only some compilers for Windows lack it.
set(ZLIB_VERSION 1.2) # Older CMake's FindZLIB does not set it.
tarn_find_or_fetch(ZLIB 1.2 madler/zlib v1.3.1)
tarn_find_library(archive archive.h)
if(NOT TARGET tarn_found::archive)
  message(STATUS "tarn: libarchive is not installed; fetching it")
  tarn_fetch(archive libarchive/libarchive v3.7.7)
endif()
tarn_find_library(utf8proc utf8proc.h)
if(NOT TARGET tarn_found::utf8proc)
  message(STATUS "tarn: utf8proc is not installed; fetching it")
  tarn_fetch(utf8proc JuliaStrings/utf8proc v2.9.0)
endif()

# The image libraries are optional, and never fetched.
set(TARN_IMAGE_DEFINITIONS "")
if(TARN_IMAGES)
  find_package(PNG QUIET)
  find_package(JPEG QUIET)
  find_package(TIFF 4.5 QUIET)
  find_path(TARN_stb_HEADERS stb_image.h PATH_SUFFIXES stb)
  tarn_find_library(webp webp/decode.h)
  tarn_find_library(webpdemux webp/demux.h)
  set(STB_FOUND ${TARN_stb_HEADERS})
  if(TARGET tarn_found::webp AND TARGET tarn_found::webpdemux)
    set(WEBP_FOUND ON)
  endif()
endif()
foreach(library PNG JPEG TIFF WEBP STB)
  if(TARN_IMAGES AND ${library}_FOUND AND NOT TARN_WITHOUT_${library})
    list(APPEND TARN_IMAGE_DEFINITIONS TARN_HAS_${library})
  else()
    message(STATUS "tarn: building without the image library for ${library}")
  endif()
endforeach()
