function(tarn_program target)
  add_executable(${target} ${ARGN})
  tarn_strict(${target})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>) # The work is done in the library.
  target_link_libraries(${target} PRIVATE tarn::tarn)
endfunction()

tarn_program(quickstart quickstart.cpp)

file(GLOB sources CONFIGURE_DEPENDS classifier/*.cpp)
tarn_program(tarn_command ${sources})
target_include_directories(tarn_command SYSTEM PRIVATE ${TARN_CLI11_INCLUDE} ${TARN_nlohmann_json_INCLUDE})
target_compile_definitions(tarn_command PRIVATE TARN_VERSION="${PROJECT_VERSION}")
set_target_properties(tarn_command PROPERTIES OUTPUT_NAME tarn INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
install(TARGETS tarn_command)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/tarn)
