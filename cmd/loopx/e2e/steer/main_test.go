// Package steer_test shows, on the real program, that what people and earlier turns say reaches later ones.
package steer_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/workers/host"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// prelude numbers each call as $n, and keeps its request. `say KIND FIELDS` ends the turn.
const prelude = `echo call >> "$WORLD/calls"; n=$(grep -c call "$WORLD/calls")
cat > "$WORLD/request-$n"
say() { result "$@"; exit; }
`

type scene struct{ *loopxtest.World }

func newScene(t *testing.T) scene {
	t.Parallel()
	return scene{loopxtest.New(t)}
}

// agent completes its todo, unless the script says otherwise.
func (s scene) agent(script string, flags ...string) []string {
	return slices.Concat(s.Host(prelude+script+"\nsay validated_completion"), flags)
}

// twoTodos makes the goal g, and runs it to its end.
func (s scene) twoTodos(script string, flags ...string) {
	s.T.Helper()
	s.Goal("g", s.agent(script, flags...)...)
	s.Must("todo", "add", "--text", "Do more")
	s.Must("run")
}

func (s scene) request(call int) string {
	return s.Read(filepath.Join(s.Dir, fmt.Sprint("request-", call)))
}

// prompt returns what a model would be told in a call.
func (s scene) prompt(call int) string {
	s.T.Helper()
	request, err := host.Verify([]byte(s.request(call)))
	if err != nil {
		s.T.Fatalf("call %d: %v", call, err)
	}
	return request.Prompt()
}

// exits wants an exit status of a command, and returns all that it printed.
func (s scene) exits(want int, args ...string) string {
	s.T.Helper()
	result := s.Run(args...)
	printed := result.Stderr + result.Stdout
	if result.Code != want {
		s.T.Fatalf("loopx %v exited with %d, not %d:\n%s", args, result.Code, want, printed)
	}
	return printed
}

// has wants the parts in text, in their order.
func (s scene) has(text string, parts ...string) {
	s.T.Helper()
	rest := text
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		if !found {
			s.T.Fatalf("%q is missing, or out of order, in:\n%s", part, text)
		}
		rest = after
	}
}

func (s scene) lacks(text, part string) {
	s.T.Helper()
	if strings.Contains(text, part) {
		s.T.Errorf("%q is in:\n%s", part, text)
	}
}
