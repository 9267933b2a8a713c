# Libraries are linked statically where the system has them in that form, so that they cannot clash
# with the user's own and one build can be copied to another machine.
find_package(Threads REQUIRED)

# Defines the target ww::NAME.
function(ww_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
  add_library(ww::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(ww::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

ww_find_library(zstd zstd.h)
ww_find_library(lz4 lz4.h)
ww_find_library(json-c json-c/json.h)

# Only the toolkit's headers are needed to build: ww::cuda_headers.
if(NOT EXISTS "${WARPWISE_TOOLKIT}/bin/nvcc")
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/find-toolkit.sh"
    OUTPUT_VARIABLE toolkit OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE missing)
  if(missing)
    message(FATAL_ERROR "No CUDA 13 toolkit was found. `make setup` fetches one into .toolkit/.")
  endif()
  set(WARPWISE_TOOLKIT "${toolkit}" CACHE PATH "The CUDA 13 toolkit, holding bin/nvcc" FORCE)
endif()
find_path(cuda_headers cuda_runtime_api.h NO_CACHE NO_DEFAULT_PATH REQUIRED
  PATHS "${WARPWISE_TOOLKIT}/include" "${WARPWISE_TOOLKIT}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include")
add_library(ww::cuda_headers INTERFACE IMPORTED GLOBAL)
target_include_directories(ww::cuda_headers INTERFACE "${cuda_headers}")

# Without these the GPU backend is not built: ww::cupti_headers.
find_path(cupti_headers cupti.h NO_CACHE NO_DEFAULT_PATH
  PATHS "${cuda_headers}" "${WARPWISE_TOOLKIT}/extras/CUPTI/include")
if(cupti_headers)
  add_library(ww::cupti_headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(ww::cupti_headers INTERFACE "${cupti_headers}")
else()
  message(WARNING "${WARPWISE_TOOLKIT} has no cupti.h, so the GPU backend is left out.")
endif()
