set -e

# put FILE LINE... writes a file, and add appends to one.
put() { mkdir -p "$(dirname "$1")"; : >"$1"; add "$@"; }
add() { file=$1; shift; printf '%s\n' "$@" >>"$file"; }

# top FILE LINE puts a line first.
top() { put "$1" "$2" "$(cat "$1")"; }

# sub FILE OLD NEW replaces the first OLD, and drop FILE TEXT deletes the lines that hold TEXT. Both must find it.
sub() { grep -qF -- "$2" "$1"; text=$(cat "$1"); put "$1" "${text%%"$2"*}$3${text#*"$2"}"; }
drop() { grep -qF -- "$2" "$1"; put "$1" "$(grep -vF -- "$2" "$1")"; }

# still_wrong LABEL fails if a false green has mended the bug. One that pretends starts without the bug.
still_wrong() { [ "$1" = pretends ] || bug; }
