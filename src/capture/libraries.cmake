# The stand-ins for NVIDIA's maths libraries, in lib/warpwise/libraries under NVIDIA's own sonames,
# and the two small libraries for MPI and NVTX beside them.

add_library(ww_bridge STATIC library/connect.c library/library.c)
target_link_libraries(ww_bridge PUBLIC ww_base ww::cuda_headers)

# The code of one stand-in, compiled once for all of its sonames.
function(ww_stand_in_code name)
  add_library(ww_${name} OBJECT ${ARGN})
  target_link_libraries(ww_${name} PUBLIC ww_bridge)
  target_compile_options(ww_${name} PRIVATE -ffp-contract=off)
endfunction()

# libNAME.so.MAJOR, answering for RELEASE, with the functions of TABLE and the code that follows.
# The first of each name also gets the link libNAME.so, by which programs are built.
function(ww_stand_in name release table)
  string(REGEX MATCH "^[0-9]+" major ${release})
  string(REPLACE . , parts ${release})
  set(target ${name}_${major})
  set(exports "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  file(CONFIGURE OUTPUT "${exports}"
    CONTENT "lib${name}.so.${major} { global: ${name}*; local: *; };\n")
  add_library(${target} SHARED library/release.c)
  target_compile_definitions(${target} PRIVATE
    WW_LIBRARY_RELEASE=${parts} WW_LIBRARY_TABLE="capture/${table}")
  target_link_libraries(${target} PRIVATE ${ARGN})
  # Queued work points into the library, so it is never unloaded.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete
    LINKER:--no-undefined $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>)
  ww_guest_library(${target} libraries ${name} ${major})
  if(name IN_LIST linked)
    set_property(TARGET ${target} PROPERTY SOVERSION)
    set_property(TARGET ${target} PROPERTY SUFFIX .so.${major})
  endif()
  set(linked ${linked} ${name} PARENT_SCOPE)
  add_dependencies(stand_ins ${target})
endfunction()

add_custom_target(stand_ins)
ww_stand_in_code(blas_shared cublas/common.c cublas/element.c cublas/job.c cublas/openblas.c)
ww_stand_in_code(blas cublas/call.c cublas/helpers.c cublas/legacy.c cublas/level1.c
  cublas/level2.c cublas/level3.c cublas/lu.c)
ww_stand_in_code(blas_lt cublas/lt_descriptors.c cublas/lt_matmul.c)
ww_stand_in_code(random curand/generate.c curand/generators.c curand/pseudo.c curand/sobol.c)

# CUDA 13.0, then CUDA 12.9. cuRAND has one soname for both.
ww_stand_in(cublas 13.1.0 cublas/functions.def ww_blas ww_blas_shared)
ww_stand_in(cublas 12.9.1 cublas/functions.def ww_blas ww_blas_shared)
ww_stand_in(cublasLt 13.1.0 cublas/lt_functions.def ww_blas_lt ww_blas_shared)
ww_stand_in(cublasLt 12.9.1 cublas/lt_functions.def ww_blas_lt ww_blas_shared)
ww_stand_in(curand 10.4.0 curand/functions.def ww_random)
if(ww_has_kissfft)
  ww_stand_in_code(fft cufft/kiss.cpp cufft/line.c cufft/plans.c cufft/transform.c)
  target_include_directories(ww_fft SYSTEM PRIVATE "${kissfft_INCLUDE_DIR}")
  ww_stand_in(cufft 12.0.0 cufft/functions.def ww_fft)
  ww_stand_in(cufft 11.4.1 cufft/functions.def ww_fft)
  set_target_properties(cufft_12 cufft_11 PROPERTIES LINKER_LANGUAGE CXX)
endif()

add_library(warpwise_mpi SHARED mpi/interpose.c)
add_library(warpwise_nvtx SHARED nvtx/injection.c)
foreach(name mpi nvtx)
  target_link_libraries(warpwise_${name} PRIVATE ww_bridge)
  ww_guest_library(warpwise_${name} libraries warpwise-${name} 1)
  add_dependencies(stand_ins warpwise_${name})
endforeach()
