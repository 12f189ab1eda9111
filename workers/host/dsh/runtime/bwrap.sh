#!/bin/sh
# Runs bubblewrap, and after its "--tmpfs /tmp" binds the build caches and TMPDIR back in.
previous=
for argument do
	shift
	set -- "$@" "$argument"
	if [ "$previous $argument" = "--tmpfs /tmp" ]; then
		set -- "$@" --bind "$LOOPX_BWRAP_CACHE" "$LOOPX_BWRAP_CACHE" --bind "$LOOPX_BWRAP_TEMP" "$LOOPX_BWRAP_TEMP"
	fi
	previous=$argument
done
exec "$LOOPX_BWRAP" "$@"
