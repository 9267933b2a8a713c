# Completion of warpwise for fish.
function __warpwise_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    for line in ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
        switch $line
            case :files :programs
                # An unknown command gets fish's own choice of paths.
                complete -C "__warpwise_paths $typed"
                test $line = :programs; and complete -C "$typed"
            case '*'
                printf '%s\n' $line
        end
    end
end
complete -c warpwise -f -a '(__warpwise_complete)'
