# The replacement for libcudart. Its own code is compiled once, and linked with each variant of the
# engine as lib/warpwise/VARIANT/libcudart.so.13. It shares ww_capture with the GPU backend.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS cudart/*.c)
list(FILTER sources EXCLUDE REGEX "/(cuda12|refuse)\\.c$")
add_library(ww_capture OBJECT ${sources})
add_library(ww_runtime OBJECT ${runtime_sources} cuda12.c refuse.c)
foreach(target ww_capture ww_runtime)
  target_link_libraries(${target} PUBLIC ww_model ww_ptx ww::cuda_headers)
endforeach()

set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
foreach(variant IN LISTS WARPWISE_VARIANTS)
  add_library(cudart_${variant} SHARED)
  target_link_libraries(cudart_${variant} PRIVATE ww_runtime ww_capture ww_analysis_${variant})
  target_link_options(cudart_${variant} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(cudart_${variant} PROPERTIES LINK_DEPENDS "${exports}")
  add_dependencies(cudart_${variant} attach warpwise_mpi warpwise_nvtx)
  ww_guest_library(cudart_${variant} ${variant} cudart 13)
endforeach()

add_subdirectory(attach)
add_subdirectory(cupti)
include(libraries.cmake)
