#compdef resv
# The words come from --help, so they are always those of the installed resv.
local -a choices
if ((CURRENT == 2)); then
    choices=(${(f)"$($words[1] --help | sed -nE 's/^  ([a-z-]+)  +([a-z].*)/\1:\2/p')"})
elif [[ $PREFIX == -* ]]; then
    choices=(${(f)"$($words[1] $words[2] --help 2>/dev/null | sed -zE 's/\n {20,}/ /g' | sed -nE 's/^  (--[a-z-]+)( [^ ]+)?  +(.*)/\1:\3/p')"})
elif ((CURRENT == 3)) && [[ $($words[1] $words[2] --help 2>/dev/null) == usage:\ resv\ $words[2]\ ID* ]]; then
    choices=(${(f)"$($words[1] list 2>/dev/null | sed -nE 's/^([RSMJ][0-9]+\.[A-Za-z0-9_-]+) .*/\1/p')"})
fi
_describe resv choices || _files
