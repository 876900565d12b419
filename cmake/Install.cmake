# What `cmake --install` and `cpack` put in a prefix, which may then be moved.
include(CMakePackageConfigHelpers)

install(TARGETS tarn tarn_nn tarn_autograd tarn_core EXPORT tarn-targets)
install(DIRECTORY core/include/ autograd/include/ nn/include/ TYPE INCLUDE PATTERN core/json.hpp EXCLUDE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(TARN_BUILD_EXAMPLES)
  install(TARGETS tarn_command)
  install(DIRECTORY examples/models DESTINATION ${CMAKE_INSTALL_DATADIR}/tarn)
endif()

# <tarn/xtensor.hpp> needs xtensor's headers, so a copy that was fetched is installed with tarn.
foreach(name xtensor xtl)
  if(${name}_FETCHED)
    install(DIRECTORY ${${name}_FETCHED}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tarn/bundled)
    target_include_directories(tarn_core SYSTEM INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tarn/bundled>)
  endif()
endforeach()

get_property(linked_packages GLOBAL PROPERTY TARN_LINKED_PACKAGES)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tarn)
install(EXPORT tarn-targets NAMESPACE tarn:: DESTINATION ${package_dir})
configure_package_config_file(cmake/tarn-config.cmake.in tarn-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(tarn-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tarn-config.cmake ${PROJECT_BINARY_DIR}/tarn-config-version.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "The tarn project")
  set(CPACK_PACKAGE_VENDOR "The tarn project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libstdc++6, zlib1g-dev, libpng-dev, libjpeg-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libxtensor-dev)
  include(CPack)
endif()
