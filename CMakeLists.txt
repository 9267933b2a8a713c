# One static library for each folder of src/, the command, and the runtime that it preloads.
# The build folder has the layout of an installation: bin/warpwise and lib/warpwise/.
cmake_minimum_required(VERSION 3.22)
project(warpwise VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Says why a CUDA program is slow or wrong, with or without a GPU")

option(WARPWISE_WERROR "Treat compiler warnings as errors" OFF)
option(WARPWISE_TESTS "Build the unit tests" ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_variants avx2 avx512 portable)
else()
  set(all_variants portable)
endif()
set(WARPWISE_VARIANTS "${all_variants}" CACHE STRING "Builds of the engine: any of avx512, avx2, portable")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
include(cmake/sanitizers.cmake)

ww_layer(base USES Threads::Threads m ${CMAKE_DL_LIBS} ${ww_demangler})
ww_layer(hardware USES ww_base)
ww_layer(ptx USES ww_base ww::zstd ww::lz4)
ww_layer(record USES ww_base ww::json-c)
ww_layer(model USES ww_record ww_hardware)
ww_layer(rules USES ww_model)
# Rules work out strides from whatever addresses a program made, and those may wrap.
target_compile_options(ww_rules PRIVATE -fwrapv)
ww_layer(recipes USES ww_base)
ww_layer(report USES ww_recipes ww_rules ww::cuda_headers)
ww_layer(toolchain USES ww_ptx ww_hardware)
ww_layer(calibrate USES ww_toolchain)
ww_layer(tune USES ww_report ww_toolchain)
foreach(variant IN LISTS WARPWISE_VARIANTS)
  ww_layer(engine VARIANT ${variant} USES ww_ptx)
  ww_layer(analysis VARIANT ${variant} USES ww_engine_${variant} ww_hardware)
endforeach()

file(GLOB_RECURSE descriptions CONFIGURE_DEPENDS src/hardware/gpus/*.gpu)
ww_embed(ww_hardware descriptions.inc src/hardware/gpus ${descriptions})
file(GLOB recipes CONFIGURE_DEPENDS recipes/*.cu recipes/*.cuh recipes/rungs.tsv)
ww_embed(ww_recipes recipes.inc recipes WHOLE_NAMES ${recipes})
ww_embed(ww_toolchain headers.inc src/toolchain "${PROJECT_SOURCE_DIR}/src/toolchain/legacy.cuh"
  "${PROJECT_SOURCE_DIR}/src/toolchain/driver.cuh")
ww_embed(ww_toolchain requirements.inc scripts
  "${PROJECT_SOURCE_DIR}/scripts/requirements-toolkit.txt")
file(GLOB benchmarks CONFIGURE_DEPENDS src/calibrate/program/*.cu* src/hardware/properties.def)
ww_embed(ww_calibrate benchmarks.inc src WHOLE_NAMES ${benchmarks})
file(GLOB page CONFIGURE_DEPENDS src/report/formats/html/*)
ww_embed(ww_report html.inc src/report/formats/html WHOLE_NAMES ${page})
target_compile_definitions(ww_report PRIVATE WW_VERSION="${PROJECT_VERSION}")
set_source_files_properties(src/toolchain/toolkit.c PROPERTIES
  COMPILE_DEFINITIONS WW_BUILD_TOOLKIT="${WARPWISE_TOOLKIT}")

add_subdirectory(src/capture)
add_subdirectory(src/divert)
add_subdirectory(src/cli)
include(cmake/packages.cmake)

if(WARPWISE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/gpu)
  add_subdirectory(tests/fuzz/readers)
  # bench/run.py builds these with flags of its own; this keeps them compiling, and linted.
  add_library(bench_runners OBJECT bench/scalar.c bench/opencl.c)
endif()
