package proc

import "testing"

func TestProfilePutsTheNearestRuleLast(t *testing.T) {
	t.Parallel()
	rules := Rules{{Path: `/a "b"/copy`, Access: Write}, {Path: `/a "b"`, Access: None}, {Path: "/", Access: Read}, {Path: "/usr", Access: Read}}
	const want = `(version 1)
(allow default)
(allow file-read-data (subpath "/"))
(deny file-write* (subpath "/"))
(deny file-read-data (subpath "/a \"b\""))
(deny file-write* (subpath "/a \"b\""))
(allow file-read-data (subpath "/a \"b\"/copy"))
(allow file-write* (subpath "/a \"b\"/copy"))
`
	if got := rules.Profile(); got != want {
		t.Errorf("got:\n%s", got)
	}
}
