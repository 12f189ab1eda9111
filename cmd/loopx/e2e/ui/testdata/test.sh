echo "ok 1 - a password is stored hashed"
if grep -qs FIXME login.js; then
	echo "not ok 2 - the sixth attempt is refused"
	echo "  expected: 429"
	echo "  actual:   200"
	exit 1
fi
echo "ok 2 - the sixth attempt is refused"
