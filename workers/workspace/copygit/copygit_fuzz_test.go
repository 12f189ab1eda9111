package copygit

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

func FuzzIndex(f *testing.F) {
	f.Add("a\x00b/c\x00" + strings.Repeat("d", longPath+1))
	f.Fuzz(func(t *testing.T, names string) {
		files := strings.Split(names, "\x00")
		var entries []entry
		for i, file := range files {
			entries = append(entries, newEntry(file, gitstore.Node{Mode: gitstore.File}, []*unix.Stat_t{nil, {}}[i%2]))
		}
		same := func(e entry, file string) bool { return string(e.path()) == file }
		if got := decodeIndex(encodeIndex(entries, nil)); !slices.EqualFunc(got, files, same) {
			t.Fatalf("got %q", got)
		}
	})
}

// A remote's password never reaches a copy, and its address adds no line to the configuration.
func FuzzRemote(f *testing.F) {
	f.Add("https", "user", "host/path?a#b")
	f.Add("ssh", "git", "[::1]:22/a\n[core]")
	f.Fuzz(func(t *testing.T, scheme, user, rest string) {
		const password = "Zq7Wx93kLm20Pv"
		if strings.ContainsAny(scheme+user, "/?#") || strings.Contains(scheme+user+rest, password) {
			return
		}
		text := settings{{"remote.origin.url", scheme + "://" + user + ":" + password + "@" + rest}}.forCopy()
		if strings.Contains(text, password) || strings.Count(text, "\n") != strings.Count(ownConfig, "\n")+3 {
			t.Fatalf("got %q", strings.TrimPrefix(text, ownConfig))
		}
	})
}
