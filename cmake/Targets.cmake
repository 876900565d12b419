get_directory_property(inherited_options COMPILE_OPTIONS)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(TARN_SANITIZED OFF)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${inherited_options}" MATCHES "-fsanitize=")
  set(TARN_SANITIZED ON)
endif()

# Settings for every target of tarn's own. All flags are private, so users' code is compiled as they choose.
function(tarn_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF UNITY_BUILD_BATCH_SIZE 0)
  # Fused multiply-add is used only where it is asked for, so that a result does not depend on how a loop was compiled.
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off -fno-fast-math)
endfunction()

function(tarn_strict target)
  tarn_configure(${target})
  target_compile_options(${target} PRIVATE -Wconversion -Wshadow $<$<BOOL:${TARN_WERROR}>:-Werror>)
endfunction()

# One of the three layers, or the command on top of them. It exports only its own include/, so a lower layer cannot reach a higher one.
function(tarn_layer name)
  add_library(tarn_${name} ${ARGN})
  add_library(tarn::${name} ALIAS tarn_${name})
  tarn_strict(tarn_${name})
  set_target_properties(tarn_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                        UNITY_BUILD ${TARN_UNITY} OPTIMIZE_DEPENDENCIES ON CXX_VISIBILITY_PRESET default
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        INSTALL_RPATH $ORIGIN)
  target_include_directories(tarn_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(tarn_${name} PRIVATE src)
  target_include_directories(tarn_${name} SYSTEM PRIVATE ${TARN_nlohmann_json_INCLUDE})
  # -O3 would only add build time and size.
  target_compile_options(tarn_${name} PRIVATE $<$<CONFIG:Release>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
endfunction()
