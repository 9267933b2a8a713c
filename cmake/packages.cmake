# The manual's part of an installation, and the .deb and the tarball that CPack makes of the whole.
# The command finds its libraries from its own place, so any prefix will do, and can be moved.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(man_page "${PROJECT_BINARY_DIR}/warpwise.1")
  add_custom_command(OUTPUT "${man_page}" DEPENDS warpwise VERBATIM
    COMMAND warpwise manual > "${man_page}")
  add_custom_target(man_page ALL DEPENDS "${man_page}")
  install(FILES "${man_page}" DESTINATION share/man/man1)
endif()
install(FILES README.md LICENSE DESTINATION share/doc/warpwise)
install(DIRECTORY docs examples DESTINATION share/doc/warpwise)

set(CPACK_GENERATOR TGZ)
find_program(DPKG dpkg)
if(DPKG)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME "warpwise-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The warpwise project")
set(CPACK_PACKAGE_DESCRIPTION
  "warpwise runs an unmodified CUDA program, on a PTX emulator or on a GPU, and\n"
  "says line by line what to fix and what each fix is worth.\n"
  "`warpwise doctor --fetch-nvcc` gets NVIDIA's compiler.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${ww_debian_architecture})
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "binutils, g++")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0, python3-pip")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
if(CMAKE_CROSSCOMPILING)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.36)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
