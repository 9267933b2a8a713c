# The command.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(warpwise ${sources})
target_link_libraries(warpwise PRIVATE ww_report ww_toolchain ww_calibrate ww_tune)
target_compile_definitions(warpwise PRIVATE WW_VERSION="${PROJECT_VERSION}")
set_target_properties(warpwise PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
install(TARGETS warpwise RUNTIME DESTINATION bin)

file(GLOB completions CONFIGURE_DEPENDS completions/*)
ww_embed(warpwise completions.inc src/cli/completions ${completions})
install(FILES completions/bash.sh DESTINATION share/bash-completion/completions RENAME warpwise)
install(FILES completions/zsh.sh DESTINATION share/zsh/site-functions RENAME _warpwise)
install(FILES completions/fish.fish DESTINATION share/fish/vendor_completions.d RENAME warpwise.fish)
add_dependencies(warpwise divert)
