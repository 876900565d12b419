function(tarn_program target)
  add_executable(${target} ${ARGN})
  tarn_strict(${target})
  tarn_flags(${target} $<$<CONFIG:Release>:-O1>) # The work is done in the library.
  target_link_libraries(${target} PRIVATE tarn::tarn)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS *.cpp ports/*.cpp)
foreach(path ${programs})
  get_filename_component(name ${path} NAME_WE)
  tarn_program(${name} ${path})
endforeach()

tarn_program(tarn_command command/main.cpp)
target_link_libraries(tarn_command PRIVATE tarn::command)
set_target_properties(tarn_command PROPERTIES OUTPUT_NAME tarn INSTALL_RPATH ${TARN_ORIGIN}/../${CMAKE_INSTALL_LIBDIR})

# Each ```cpp block of the manual is a whole program, so that none goes stale. The test also compares its output.
function(tarn_doc_programs name page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  set(number 0)
  string(REPLACE "```" "\r" rest "${rest}") # One character for a fence, as a comment may have backticks too.
  while(rest MATCHES "\rcpp\n([^\r]*)\r(.*)")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    file(CONFIGURE OUTPUT ${name}_${number}.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
    tarn_program(${name}_${number} ${CMAKE_CURRENT_BINARY_DIR}/${name}_${number}.cpp)
    target_include_directories(${name}_${number} PRIVATE ${PROJECT_SOURCE_DIR}/examples/course)
    target_include_directories(${name}_${number} SYSTEM PRIVATE ${TARN_xsimd_INCLUDE})
    if(CMAKE_MATCH_1 MATCHES "<chrono>") # It times loops of its own.
      tarn_flags(${name}_${number} $<$<CONFIG:Release>:-O2>)
    endif()
    add_test(NAME ${name}_${number} COMMAND bash ${PROJECT_SOURCE_DIR}/tests/course.sh
                                            $<TARGET_FILE_DIR:${name}_${number}> output ${name}_${number} ${page} ${number})
  endwhile()
endfunction()

if(TARN_NATIVE_LINUX)
  tarn_doc_programs(tutorial ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
  tarn_doc_programs(training ${PROJECT_SOURCE_DIR}/docs/training.md)
  tarn_doc_programs(compile ${PROJECT_SOURCE_DIR}/docs/compile.md)
  tarn_doc_programs(own_op ${PROJECT_SOURCE_DIR}/docs/ops.md)
  tarn_doc_programs(readme ${PROJECT_SOURCE_DIR}/README.md)
  add_test(NAME links COMMAND bash ${PROJECT_SOURCE_DIR}/tests/course.sh . links)
endif()
add_subdirectory(course)
