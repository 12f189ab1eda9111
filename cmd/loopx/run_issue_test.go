package main

import (
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/forge/forgetest"
	"loopx/cmd/loopx/tasklist"
)

func TestStrangersCommentsOnAnIssueAreLeftOut(t *testing.T) {
	t.Parallel()
	issue := forge.Issue{Author: "ann", Comments: []forge.Comment{
		{Author: forgetest.Stranger, Body: "a"}, {Author: "ann", Body: "b"}, {Author: forgetest.Writer, Body: "c"}, {Body: "d"},
	}}
	kept, notes := heededComments(t.Context(), forgetest.GitHub(t).Forge(), issue)
	want := []tasklist.Comment{{Author: "ann", Body: "b"}, {Author: forgetest.Writer, Body: "c"}}
	if !slices.Equal(kept, want) || len(notes) != 1 || !strings.HasSuffix(notes[0], forgetest.Stranger) {
		t.Errorf("%v, %q", kept, notes)
	}
}
