function(tarn_program target)
  add_executable(${target} ${ARGN})
  tarn_strict(${target})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>) # The work is done in the library.
  target_link_libraries(${target} PRIVATE tarn::tarn)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS *.cpp ports/*.cpp)
foreach(path ${programs})
  get_filename_component(name ${path} NAME_WE)
  tarn_program(${name} ${path})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS classifier/*.cpp)
tarn_program(tarn_command ${sources})
target_include_directories(tarn_command SYSTEM PRIVATE ${TARN_CLI11_INCLUDE} ${TARN_nlohmann_json_INCLUDE})
target_compile_definitions(tarn_command PRIVATE TARN_VERSION="${PROJECT_VERSION}" ${TARN_IMAGE_DEFINITIONS})
set_target_properties(tarn_command PROPERTIES OUTPUT_NAME tarn UNITY_BUILD ${TARN_UNITY}
                      INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})

# Each ```cpp block of the manual is a whole program, so that none goes stale.
function(tarn_doc_programs name page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  set(number 0)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    file(CONFIGURE OUTPUT ${name}_${number}.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
    tarn_program(${name}_${number} ${CMAKE_CURRENT_BINARY_DIR}/${name}_${number}.cpp)
    add_test(NAME ${name}_${number} COMMAND ${name}_${number})
  endwhile()
endfunction()

if(BUILD_TESTING)
  tarn_doc_programs(tutorial ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
  tarn_doc_programs(readme ${PROJECT_SOURCE_DIR}/README.md)
endif()
