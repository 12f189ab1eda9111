package tasklist_test

import (
	"strings"
	"testing"

	"loopx/cmd/loopx/tasklist"
	"loopx/events"
)

func TestAFilesFirstWordsAreNoTitleUnlessTheyAreAHeading(t *testing.T) {
	for text, want := range map[string]string{
		"Our client pays 40k for this. Add helpers.\n": "Do the tasks of PLAN.md",
		"# Word helpers\n\nOur client pays 40k.\n":     "Word helpers",
	} {
		list, err := tasklist.Read(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		read, _ := list.Command(events.Source{File: "PLAN.md"}, true)
		if read.Title != want || !strings.Contains(read.Background, "40k") {
			t.Errorf("%q has the title %q and the background %q", text, read.Title, read.Background)
		}
	}
}
