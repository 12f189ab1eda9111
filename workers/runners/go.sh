# go test and go run start each program through this script. Only go test passes -test.paniconexit0.
cross=go_${GOOS}_${GOARCH}_exec
command -v "$cross" >/dev/null && exec "$cross" "$@"
case " $* " in
*" -test.list="*) exec "$@" ;;
*" -test.paniconexit0 "*) [ -n "$LOOPX_TEST_RESULTS" ] || exec "$@" ;;
*) exec "$@" ;;
esac
restore
program=$1
LC_ALL=C grep -q test2json "$program" || exec "$@" # before Go 1.20
shift
style=quiet
for word; do
	shift
	case $word in
	-test.v=test2json) style=json ;;
	-test.v | -test.v=true) style=verbose ;;
	-test.v=false) ;;
	*) set -- "$@" "$word" ;;
	esac
done
# With this flag the testing package starts its own lines with ^V, which tells them from what a test prints.
record "$(pwd -P)" "$program" -test.v=test2json "$@"
[ $style = json ] && { cat "$log"; exit "$status"; }
# Print what the program would have printed with the person's flags.
LC_ALL=C awk -v style=$style '
function keep(name, text) { held[name, ++count[name]] = text }
function plain(text) {
	if (style == "quiet" && test != "" && text ~ /^    /) keep(test, text)
	else print text
}
{
	gsub(/[\016\017]/, "")
	at = index($0, "\026")
	if (!at) { plain($0); next }
	if (at > 1) plain(substr($0, 1, at - 1))
	$0 = substr($0, at + 1)
}
style == "verbose" { if ($0 !~ /^=== NAME/) print; next }
$1 == "===" { test = $3; running[test] = 1; next }
$1 != "---" { test = ""; print; next }
{
	name = parent = $3
	test = ""
	delete running[name]
	nested = 0
	while (!nested && sub(/\/[^\/]*$/, "", parent)) nested = parent in running
	held[name, 0] = $0
	for (i = 0; i <= count[name]; i++) {
		if ($2 == "FAIL:" && nested) keep(parent, "    " held[name, i])
		else if ($2 == "FAIL:") print held[name, i]
		delete held[name, i]
	}
	delete count[name]
}
END { for (name in count) for (i = 1; i <= count[name]; i++) print held[name, i] }
' "$log"
exit "$status"
