# The replacement for libcudart. Its own code is compiled once, and linked with each variant of the
# engine as lib/warpwise/VARIANT/libcudart.so.13.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS cudart/*.c)
if(NOT sources)
  set(sources "${PROJECT_BINARY_DIR}/empty.c")
endif()
add_library(ww_capture OBJECT ${sources} ${runtime_sources})
target_link_libraries(ww_capture PUBLIC ww_model ww_ptx ww::cuda_headers)

set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
foreach(variant IN LISTS WARPWISE_VARIANTS)
  add_library(cudart_${variant} SHARED)
  target_link_libraries(cudart_${variant} PRIVATE ww_capture ww_analysis_${variant})
  target_link_options(cudart_${variant} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(cudart_${variant} PROPERTIES LINK_DEPENDS "${exports}")
  add_dependencies(cudart_${variant} attach warpwise_mpi warpwise_nvtx)
  ww_guest_library(cudart_${variant} ${variant} cudart 13)
endforeach()

add_subdirectory(attach)
include(libraries.cmake)
