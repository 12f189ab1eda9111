package workspace_test

import (
	"fmt"
	"net"
	"testing"
)

func TestParallelTurnsHavePortsOfTheirOwnAndAreWrittenBack(t *testing.T) {
	s := newScene(t, nil)
	s.Pipe("meet")
	s.goal(`if [ $LOOPX_TODO_ID = two ]; then cat "$WORLD/meet"; else echo > "$WORLD/meet"; fi
printf %s "$PORT" > "port-$LOOPX_TODO_ID"`, `test "$PORT" -gt 0`, "--parallel", "2")
	s.addTodo("two")
	s.run(0)
	if one, two := s.Read("port-todo-1"), s.Read("port-two"); one == "" || two == "" || one == two {
		t.Errorf("the turns had the ports %q and %q", one, two)
	}
	s.wantCost(2, 2)
}

// server listens on a port while it runs a shell line.
const server = `import os, socket, sys
listener = socket.create_server(("127.0.0.1", %d))
os.system(sys.argv[1])
`

func TestACheckWaitsForAPortThatASiblingHolds(t *testing.T) {
	s := newScene(t, nil)
	s.needs("python3")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.Write("server.py", fmt.Sprintf(server, listener.Addr().(*net.TCPAddr).Port))
	s.check(listener.Close())
	s.Pipe("holds")
	goOn := s.Pipe("go")
	s.goal(`if [ $LOOPX_TODO_ID = two ]; then cat "$WORLD/holds"
else python3 server.py 'echo > "$WORLD/holds"; cat "$WORLD/go"'; fi
echo made > "$LOOPX_TODO_ID"`, "python3 server.py true", "--parallel", "2")
	s.addTodo("two")

	run := s.Start("run")
	run.Stderr.Await("waits for a port")
	goOn.Release()
	s.exits(0, run.Wait())
	s.wantOutcomes("accepted accepted")
	s.wantFiles(files{"todo-1": "made\n", "two": "made\n"})
}
