# shellcheck shell=bash
# Bash completion for pairbench. Commands, workloads and options come from the program itself.

# Adds to COMPREPLY each line of standard input that begins with the prefix $1.
_pairbench_add_matches() {
    local candidate
    while read -r candidate; do
        if [[ $candidate == "$1"* ]]; then
            COMPREPLY+=("$candidate")
        fi
    done
}

_pairbench() {
    local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} workload=()
    COMPREPLY=()
    # Bash splits --option=value into three words.
    if [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if [[ $command =~ ^(bench|run)$ && $COMP_CWORD -gt 2 && ${COMP_WORDS[2]} != -* ]]; then
        workload=("${COMP_WORDS[2]}")
    fi
    _pairbench_add_matches "$word" < <(
        exec 2>/dev/null
        if ((COMP_CWORD == 1)); then
            "$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
            printf '%s\n' --help --version
        elif [[ $word == -* ]]; then
            "$program" "$command" "${workload[@]}" --help | sed -n 's/^  \(--[^ ]*\).*/\1/p'
        else
            case $previous in
            --cache) printf '%s\n' cold retained ;;
            --judge) printf '%s\n' whole api cpu memory kernel device-memory energy step first-step ;;
            --stdout) printf '%s\n' bytes json ;;
            --format) printf '%s\n' table markdown csv json html junit ;;
            --variant | --baseline | --current)
                "$program" list | awk -v name="${workload[0]}" \
                    'found { for (i = 2; i <= NF; i++) if ($i != "(GPU)") print $i } { found = $1 == name }'
                ;;
            bench | run) "$program" list | sed -n 's/^\([^ ]\+\) .*/\1/p' ;;
            esac
        fi
    )
}

complete -o default -F _pairbench pairbench
