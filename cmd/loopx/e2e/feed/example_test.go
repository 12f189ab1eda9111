package feed_test

import (
	"bufio"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/workers/host/runtimes"
)

// installExample returns the command that runs a copy of the Node example, beside its pinned packages.
func installExample(w *loopxtest.World) []string {
	w.T.Helper()
	source := func(name string) string {
		return w.Read(filepath.Join(loopxtest.Root(), "docs", "examples", "node", name))
	}
	userCache, err := os.UserCacheDir()
	check(w.T, err)
	cache := runtimes.Cache{Dir: filepath.Join(userCache, "loopx"), Env: os.Environ()}
	installed, err := cache.Ensure(w.T.Context(), runtimes.Bundle{
		Name: "test-subscriber", Manifest: []byte(source("package.json")), Lock: []byte(source("package-lock.json")),
	})
	check(w.T, err)
	for _, name := range []string{"package.json", "subscribe.js"} {
		w.Write(filepath.Join(w.Dir, name), source(name))
	}
	check(w.T, os.Symlink(filepath.Join(installed, "node_modules"), filepath.Join(w.Dir, "node_modules")))
	node, _ := cache.Node()
	return []string{node, filepath.Join(w.Dir, "subscribe.js")}
}

func TestTheNodeExampleSeesWhatLoopxDoes(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", w.Host(`echo 你好 > hello; result validated_progress '"todo_complete":true,"summary":"你好"'`)...)
	access := strings.Fields(strings.ReplaceAll(w.Must("events", "access"), "export ", ""))
	_, output := start(w.With(access...), append(installExample(w), "1")...)
	lines := bufio.NewReader(output)
	next := func() events.Event {
		line, err := lines.ReadString('\n')
		check(t, err)
		return parse(t, line)[0]
	}

	got := []events.Event{next()}
	killServer(w)
	w.Must("run", "--goal-id", "g")
	want := parse(t, w.Must("events", "--after", "1", "--format", "json"))
	for i := range want {
		if i > 0 {
			got = append(got, next())
		}
		if want[i].Time = events.At(want[i].Time.Std().Truncate(time.Millisecond)); !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("got  %+v\nwant %+v", got[i], want[i])
		}
	}
}
