package forgetest

import "testing"

// GitHub returns a new repository on a mock of GitHub.
func GitHub(tb testing.TB) *Repo {
	tb.Skip("the mock of GitHub is not written yet")
	return nil
}
