# Defines tarn_found::NAME if that library and its header are installed. It is for libraries whose packages have no
# CMake files, or ones that fail without programs that tarn does not need.
function(tarn_find_library name header)
  find_path(TARN_${name}_HEADERS ${header})
  find_library(TARN_${name}_LIBRARY ${name})
  if(TARN_${name}_HEADERS AND TARN_${name}_LIBRARY AND NOT TARGET tarn_found::${name})
    add_library(tarn_found::${name} UNKNOWN IMPORTED)
    set_target_properties(tarn_found::${name} PROPERTIES IMPORTED_LOCATION ${TARN_${name}_LIBRARY}
                                                         INTERFACE_INCLUDE_DIRECTORIES ${TARN_${name}_HEADERS})
  endif()
endfunction()
