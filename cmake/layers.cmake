# ww_layer(NAME [VARIANT V] USES ...) makes the static library ww_NAME, or ww_NAME_V, from every C
# file under src/NAME.
function(ww_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" VARIANT USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${name}/*.c")
  if(NOT sources)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/empty.c" CONTENT "")
    set(sources "${PROJECT_BINARY_DIR}/empty.c")
  endif()
  string(JOIN _ target ww ${name} ${layer_VARIANT})
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${layer_USES})
  if(layer_VARIANT)
    target_compile_options(${target} PRIVATE ${ww_lane_flags} ${ww_${layer_VARIANT}_flags})
  endif()
endfunction()

# Makes TARGET a library for the user's process, built and installed as lib/warpwise/FOLDER/libNAME.
# What it takes from static libraries is not exported.
function(ww_guest_library target folder name soversion)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${soversion}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpwise/${folder}")
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
  # Only the stand-ins are linked against, and in a wheel a link becomes a copy.
  if(NOT name MATCHES "^cu(blas|fft|rand)")
    set(links NAMELINK_SKIP)
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION lib/warpwise/${folder} ${links})
endfunction()

# Builds text files into TARGET: writes OUTPUT, which it can include, with a row {"name", "text"}
# for each file. The name is the file's path from FOLDER, without its extension unless
# WHOLE_NAMES is given.
function(ww_embed target output folder)
  cmake_parse_arguments(PARSE_ARGV 3 embed WHOLE_NAMES "" "")
  set(files ${embed_UNPARSED_ARGUMENTS})
  set(rows "")
  foreach(file IN LISTS files)
    file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}/${folder}" "${file}")
    if(NOT embed_WHOLE_NAMES)
      cmake_path(REMOVE_EXTENSION name)
    endif()
    file(READ "${file}" text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(APPEND rows "{\"${name}\", \"${text}\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/embedded/${output}" CONTENT "${rows}" @ONLY)
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/embedded")
endfunction()
