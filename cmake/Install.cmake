include(CMakePackageConfigHelpers)

add_library(tarn INTERFACE)
add_library(tarn::tarn ALIAS tarn)
target_link_libraries(tarn INTERFACE tarn_nn)

get_property(linked_packages GLOBAL PROPERTY TARN_LINKED_PACKAGES)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tarn)
install(TARGETS tarn tarn_nn tarn_autograd tarn_core EXPORT tarn-targets)
install(EXPORT tarn-targets NAMESPACE tarn:: DESTINATION ${package_dir})
configure_package_config_file(cmake/tarn-config.cmake.in tarn-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(tarn-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tarn-config.cmake ${PROJECT_BINARY_DIR}/tarn-config-version.cmake
        DESTINATION ${package_dir})

# <tarn/xtensor.hpp> needs xtensor's headers, so a copy that was fetched is installed with tarn.
foreach(name xtensor xtl)
  if(${name}_FETCHED)
    install(DIRECTORY ${${name}_FETCHED}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tarn/bundled)
    target_include_directories(tarn_core SYSTEM INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tarn/bundled>)
  endif()
endforeach()
