# Libraries are linked statically where the system has them in that form, so that they cannot clash
# with the user's own and one build can be copied to another machine. On Debian and Ubuntu, those
# that are not installed are unpacked into the build folder, since pip's users may not be root.
include(CheckCSourceCompiles)
include(CheckLanguage)
find_package(Threads REQUIRED)

option(WARPWISE_FETCH_LIBRARIES "Download missing libraries with apt into the build folder" ON)
set(ww_fetched "${PROJECT_BINARY_DIR}/libraries")
list(APPEND CMAKE_PREFIX_PATH "${ww_fetched}/usr")
string(REPLACE x86_64 amd64 ww_debian_architecture "${CMAKE_SYSTEM_PROCESSOR}")
string(REPLACE aarch64 arm64 ww_debian_architecture "${ww_debian_architecture}")

# Takes pairs of a header and the Debian packages that go with it.
function(ww_fetch_missing)
  set(missing "")
  while(ARGN)
    list(POP_FRONT ARGN header packages)
    find_path(folder ${header} NO_CACHE)
    if(NOT folder)
      separate_arguments(packages)
      list(APPEND missing ${packages})
    endif()
    unset(folder)
  endwhile()
  find_program(APT_GET apt-get)
  if(missing AND APT_GET AND WARPWISE_FETCH_LIBRARIES)
    message(STATUS "Downloading ${missing} into ${ww_fetched}")
    execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/fetch-libraries.sh"
      "${ww_fetched}" ${ww_debian_architecture} ${missing})
  endif()
endfunction()

# A package carries the licence of what is linked into it, where the system has that on file.
function(ww_install_licence package include_folder)
  file(REAL_PATH "${include_folder}/../share/doc/${package}/copyright" licence)
  if(EXISTS "${licence}")
    install(FILES "${licence}" DESTINATION share/doc/warpwise/licences RENAME ${package})
  endif()
endfunction()

# Defines the target ww::NAME. Some systems' static libraries cannot go into a shared one, which
# linking a call of FUNCTION shows.
function(ww_find_library name header function package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "The library ${name} was not found. Install one of these sets:\n"
      "  apt-get install libzstd-dev liblz4-dev libjson-c-dev libkissfft-dev\n"
      "  dnf install libzstd-devel lz4-devel json-c-devel kiss-fft-devel\n")
  endif()
  set(library "${${name}_LIBRARY}")
  if(function AND library MATCHES "\\.a$")
    set(CMAKE_REQUIRED_QUIET ON)
    set(CMAKE_REQUIRED_FLAGS -fPIC)
    set(CMAKE_REQUIRED_LINK_OPTIONS -shared -Wl,-Bsymbolic)
    set(CMAKE_REQUIRED_LIBRARIES "${library}")
    check_c_source_compiles("int ${function}(void); int main(void) { return ${function}(); }"
      ${function}_IS_SHAREABLE)
    if(NOT ${function}_IS_SHAREABLE)
      find_library(${name}_SHARED_LIBRARY NAMES lib${name}.so.1 REQUIRED)
      set(library "${${name}_SHARED_LIBRARY}")
    endif()
  endif()
  add_library(ww::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(ww::${name} PROPERTIES
    IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
  ww_install_licence(${package} "${${name}_INCLUDE_DIR}")
endfunction()

ww_fetch_missing(zstd.h libzstd-dev lz4.h liblz4-dev json-c/json.h libjson-c-dev
  kissfft/kissfft.hh libkissfft-dev)
ww_find_library(zstd zstd.h ZSTD_decompress libzstd-dev)
ww_find_library(lz4 lz4.h LZ4_decompress_safe liblz4-dev)
ww_find_library(json-c json-c/json.h "" libjson-c-dev)

# Names are demangled by the C++ runtime. Its static form comes only with a C++ compiler.
check_language(CXX)
find_path(kissfft_INCLUDE_DIR kissfft.hh PATH_SUFFIXES kissfft)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  set(ww_demangler -l:libsupc++.a)
else()
  set(ww_demangler -l:libstdc++.so.6)
endif()
if(CMAKE_CXX_COMPILER AND kissfft_INCLUDE_DIR)
  set(ww_has_kissfft ON)
  ww_install_licence(libkissfft-dev "${kissfft_INCLUDE_DIR}/..")
else()
  message(WARNING "The stand-in for cuFFT is left out: it needs KissFFT and a C++ compiler.")
endif()

# Only the toolkit's headers are needed to build: ww::cuda_headers. For pip, they are among the
# build's requirements, which serve when no toolkit is installed or it lacks CUPTI.
if(NOT EXISTS "${WARPWISE_TOOLKIT}/bin/nvcc")
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/find-toolkit.sh"
    OUTPUT_VARIABLE toolkit OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(WARPWISE_TOOLKIT "${toolkit}" CACHE PATH "The CUDA 13 toolkit, holding bin/nvcc" FORCE)
endif()
set(header_folders "")
if(WARPWISE_TOOLKIT)
  file(GLOB header_folders "${WARPWISE_TOOLKIT}/targets/*-linux/include")
  list(PREPEND header_folders "${WARPWISE_TOOLKIT}/include")
  list(APPEND header_folders "${WARPWISE_TOOLKIT}/extras/CUPTI/include")
endif()
if(SKBUILD)
  execute_process(OUTPUT_VARIABLE wheels OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND
    "${Python_EXECUTABLE}" -c "import nvidia.cu13 as wheels; print(*wheels.__path__, sep=';')")
  list(TRANSFORM wheels APPEND /include)
  list(APPEND header_folders ${wheels})
endif()
find_path(cuda_headers cuda_runtime_api.h
  NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH PATHS ${header_folders})
if(NOT cuda_headers)
  message(FATAL_ERROR "No CUDA 13 toolkit was found. `make setup` fetches one into .toolkit/.")
endif()
add_library(ww::cuda_headers INTERFACE IMPORTED GLOBAL)
target_include_directories(ww::cuda_headers INTERFACE "${cuda_headers}")

# Without these the GPU backend is not built: ww::cupti_headers.
find_path(cupti_headers cupti.h
  NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH PATHS ${header_folders})
if(cupti_headers)
  add_library(ww::cupti_headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(ww::cupti_headers INTERFACE "${cupti_headers}")
else()
  message(WARNING "${WARPWISE_TOOLKIT} has no cupti.h, so the GPU backend is left out.")
endif()
