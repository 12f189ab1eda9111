package goals_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestASignalEndsACommandThatIsBlockedReading(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	file := filepath.Join(w.Dir, "goal.yaml")
	if err := syscall.Mkfifo(file, 0o600); err != nil {
		t.Fatal(err)
	}
	apply := w.Start("goal", "apply", "-f", file, "--format", "json")
	opened := make(chan *os.File, 1)
	go func() {
		writer, _ := os.OpenFile(file, os.O_WRONLY, 0) // it returns once loopx has opened the other end
		opened <- writer
	}()
	select {
	case writer := <-opened:
		defer writer.Close()
	case <-apply.Done():
		t.Fatalf("it never read the file: %+v", apply.Wait())
	}
	if result := apply.Stop(syscall.SIGTERM); result.Code != 1 || !strings.Contains(result.Stdout, `"interrupted"`) {
		t.Errorf("got %+v", result)
	}
}
