# The GPU backend, linked with each variant of the engine as
# lib/warpwise/VARIANT/libwarpwise-gpu.so.1. It needs CUPTI's headers; the driver and CUPTI itself
# are opened at run time.
if(NOT TARGET ww::cupti_headers)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ww_cupti OBJECT ${sources} ../nvtx/injection.c)
target_link_libraries(ww_cupti PUBLIC ww_model ww_ptx ww::cuda_headers ww::cupti_headers)

foreach(variant IN LISTS WARPWISE_VARIANTS)
  add_library(gpu_${variant} SHARED)
  target_link_libraries(gpu_${variant} PRIVATE ww_cupti ww_capture ww_analysis_${variant})
  # Its threads and its exit handler outlive whoever opened it.
  target_link_options(gpu_${variant} PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
  ww_guest_library(gpu_${variant} ${variant} warpwise-gpu 1)
endforeach()
