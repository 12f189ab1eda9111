package goalspec_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"loopx/cmd/loopx/goalspec"
	"loopx/events"
	"loopx/workers"
)

const clean = `goal_id: g
objective: Make the café 通过
validate: make check
max_turns: 20
todos:
  - id: a
    text: |
      Two
      lines
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"clean":        clean,
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":          "\ufeff" + clean,
		"UTF-16":       utf16,
		"stray spaces": strings.Replace(clean, "\n", "  \n", 4),
		"other keys":   strings.NewReplacer("goal_id", "Goal-ID", "max_turns", "max-turns").Replace(clean),
	} {
		path := filepath.Join(t.TempDir(), "goal.yaml")
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		file, err := goalspec.ReadFile(path)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		settings, err := file.Settings(events.Runner{}, &workers.Machine{})
		if err != nil || file.GoalID != "g" || file.Objective != "Make the café 通过" ||
			settings.Budget.MaxTurns != 20 ||
			settings.Runner.Validator.Command.Shell != "make check" ||
			!reflect.DeepEqual(file.Todos, []events.TodoSpec{{TodoID: "a", Text: "Two\nlines"}}) {
			t.Errorf("%s: %+v, %+v, %v", name, file, settings, err)
		}
	}
}
