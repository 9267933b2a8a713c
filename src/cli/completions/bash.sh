# Completion of warpwise for bash.
_warpwise() {
    local line
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
        :files) compopt -o default ;;
        :programs)
            compopt -o filenames
            mapfile -t COMPREPLY < <(compgen -c -f -- "$2")
            ;;
        ?*) COMPREPLY+=("${line%%$'\t'*}") ;;
        esac
    done < <("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -F _warpwise warpwise
