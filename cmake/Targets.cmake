# Settings for every target of tarn's own. All are private, so users' code is compiled as they choose.
function(tarn_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # Fused multiply-add is used only where it is asked for, so that a result does not depend on how a loop was compiled.
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off)
endfunction()

function(tarn_strict target)
  tarn_configure(${target})
  target_compile_options(${target} PRIVATE -Wconversion -Wshadow $<$<BOOL:${TARN_WERROR}>:-Werror>)
endfunction()

# One of the three layers. It exports only its own include/, so a lower layer cannot reach a higher one.
function(tarn_layer name)
  add_library(tarn_${name} ${ARGN})
  add_library(tarn::${name} ALIAS tarn_${name})
  tarn_strict(tarn_${name})
  set_target_properties(tarn_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
  target_include_directories(tarn_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(tarn_${name} SYSTEM PRIVATE ${TARN_nlohmann_json_INCLUDE})
  # Only the kernels gain from -O3; elsewhere it costs build time and size.
  target_compile_options(tarn_${name} PRIVATE $<$<CONFIG:Release>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} PATTERN core/json.hpp EXCLUDE)
endfunction()
