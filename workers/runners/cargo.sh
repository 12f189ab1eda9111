# Cargo starts each program through this script, and takes it for rustdoc, which runs the doc tests.
case $1 in
*/deps/* | */examples/*-????????????????)
	label=${1##*/}
	label=${label%-*}
	;;
/* | [!-]*/*) exec "$@" ;;
*)
	label=doc
	# Cargo hands rustdoc this script as a runner, with which merged doc tests would share one process.
	drop=
	for word; do
		shift
		[ -n "$drop" ] && { drop=; continue; }
		[ "$word" = --test-runtool ] && [ "$1" = "$0" ] && { drop=1; continue; }
		set -- "$@" "$word"
	done
	set -- "${rustdoc:-rustdoc}" "$@"
	case " $* " in *" --test "*) ;; *) exec "$@" ;; esac
	;;
esac
case " $* " in *" --list "* | *" --bench "* | *" --format"*) exec "$@" ;; esac
[ -n "$LOOPX_TEST_RESULTS" ] || exec "$@"
restore
quiet=
for word; do
	shift
	case $word in -q | --quiet) quiet=1 word=--format=pretty ;; esac # dots name no tests
	set -- "$@" "$word"
done
record "$CARGO_PKG_NAME/$label" "$@"
[ -z "$quiet" ] && { cat "$log"; exit "$status"; }
LC_ALL=C awk '
/^test .* \.\.\. ok$/ { printf "."; dots = 1; next }
/^test .* \.\.\. ignored/ { printf "i"; dots = 1; next }
{ if (dots && $0 != "") print ""; dots = 0; print }
' "$log"
exit "$status"
