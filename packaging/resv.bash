# shellcheck shell=bash
# The words come from --help, so they are always those of the installed resv.
_resv() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=
    if ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -nE 's/^  ([a-z-]+)  +[a-z].*/\1/p')
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -nE 's/^  (--[a-z-]+).*/\1/p')
    elif ((COMP_CWORD == 2)) && "$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -q '^usage: resv [a-z]* ID'; then
        choices=$("$1" list 2>/dev/null | sed -nE 's/^([RSMJ][0-9]+\.[A-Za-z0-9_-]+) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _resv resv
