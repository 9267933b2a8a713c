#compdef warpwise
_warpwise() {
    local -a lines
    lines=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    case $lines[1] in
    :files)
        compset -P '--[a-z-]##='
        _files
        ;;
    :programs) _alternative 'files:file:_files' 'commands:command:_command_names -e' ;;
    *)
        lines=(${${lines%$'\t'}//$'\t'/:})
        _describe warpwise lines
        ;;
    esac
}

# This is either loaded from fpath or sourced.
if [[ $funcstack[1] = _warpwise ]]; then
    _warpwise "$@"
else
    compdef _warpwise warpwise
fi
