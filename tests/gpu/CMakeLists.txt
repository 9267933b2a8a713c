# A mock of the driver and CUPTI, the program that plays tapes through it, and the library that
# records tapes on a GPU. All are in tests/gpu of the build folder.
if(NOT TARGET ww::cupti_headers)
  return()
endif()
add_library(mock_driver SHARED mock_driver.c mock_cupti.c)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default)
add_executable(play_tape play_tape.c)
add_library(record_tape MODULE record_tape.c)
set_target_properties(record_tape PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(play_tape PRIVATE mock_driver)
foreach(target mock_driver play_tape record_tape)
  target_link_libraries(${target} PRIVATE ww_base ww::cuda_headers ww::cupti_headers)
endforeach()
