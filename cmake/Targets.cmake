get_directory_property(inherited_options COMPILE_OPTIONS)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(TARN_SANITIZED OFF)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${inherited_options}" MATCHES "-fsanitize=")
  set(TARN_SANITIZED ON)
endif()

# The compiler is asked, since a 32-bit system can run on a 64-bit processor, and a Mac builds for either kind.
include(CheckCXXSymbolExists)
set(TARN_PROCESSOR other)
foreach(processor x86_64 aarch64)
  check_cxx_symbol_exists(__${processor}__ "" TARN_FOR_${processor})
  if(TARN_FOR_${processor})
    set(TARN_PROCESSOR ${processor})
  endif()
endforeach()

# Where an installed program or library looks for tarn's shared libraries.
set(TARN_ORIGIN $ORIGIN)
if(APPLE)
  set(TARN_ORIGIN @loader_path)
endif()

# Has the linker leave out of a program the functions that it never calls.
if(APPLE)
  set(TARN_DROP_UNUSED LINKER:-dead_strip)
elseif(NOT WIN32)
  set(TARN_DROP_UNUSED LINKER:--gc-sections)
  set(TARN_OWN_SECTIONS -ffunction-sections -fdata-sections)
endif()

# Private flags as GCC spells them, which clang-cl takes after a prefix.
function(tarn_flags target)
  if(MSVC)
    list(TRANSFORM ARGN REPLACE "(^|>:)-" "\\1/clang:-")
  endif()
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

# Settings for every target of tarn's own. All flags are private, so users' code is compiled as they choose.
function(tarn_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF UNITY_BUILD_BATCH_SIZE 0)
  # Fused multiply-add is used only where it is asked for, so that a result does not depend on how a loop was compiled.
  tarn_flags(${target} -Wall -Wextra -ffp-contract=off -fno-fast-math)
  if(MINGW) # A unity file has more sections than a plain object file of Windows can hold.
    tarn_flags(${target} -Wa,-mbig-obj)
  endif()
endfunction()

function(tarn_strict target)
  tarn_configure(${target})
  tarn_flags(${target} -Wshadow $<$<BOOL:${TARN_WERROR}>:-Werror>)
  if(CMAKE_SIZEOF_VOID_P EQUAL 8) # With fewer, each Index that is added to an iterator would be named.
    tarn_flags(${target} -Wconversion)
  endif()
endfunction()

# One of the three layers, or the extras or the command on top of them. It exports only its own include/, so a lower
# layer cannot reach a higher one.
function(tarn_layer name)
  add_library(tarn_${name} ${ARGN})
  add_library(tarn::${name} ALIAS tarn_${name})
  tarn_strict(tarn_${name})
  set_target_properties(tarn_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                        UNITY_BUILD ${TARN_UNITY} OPTIMIZE_DEPENDENCIES ON CXX_VISIBILITY_PRESET default
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        INSTALL_RPATH ${TARN_ORIGIN})
  target_include_directories(tarn_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(tarn_${name} PRIVATE src)
  target_include_directories(tarn_${name} SYSTEM PRIVATE ${TARN_nlohmann_json_INCLUDE})
  # -O3 would only add build time and size.
  tarn_flags(tarn_${name} $<$<CONFIG:Release>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  tarn_flags(tarn_${name} ${TARN_OWN_SECTIONS})
endfunction()

# Makes one unity file of the sources in each of these folders. A program links only the unity files that it calls, and
# so needs only their libraries.
function(tarn_unity_groups)
  foreach(folder ${ARGN})
    file(GLOB group ${folder}/*.cpp)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${group} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
