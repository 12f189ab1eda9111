package forge

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A check's output has so many bytes of its description, and so many of its log.
const longestReport, longestLog = 8 << 10, 8 << 10

func head(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// logEnd returns the end of a job's log, without the time on each line and the cleaning up after its last error.
func logEnd(log string) string {
	if at := strings.LastIndex(log, "##[error]"); at >= 0 {
		line, _, _ := strings.Cut(log[at:], "\n")
		log = log[:at] + line
	}
	var plain strings.Builder
	for line := range strings.Lines(log[max(0, len(log)-8*longestLog):]) {
		stamp, rest, _ := strings.Cut(line, " ")
		if _, err := time.Parse(time.RFC3339, stamp); err == nil {
			line = rest
		}
		plain.WriteString(line)
	}
	return strings.ToValidUTF8(plain.String()[max(0, plain.Len()-longestLog):], "")
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// statusCheck takes a commit status, which is alike on both forges.
func statusCheck(name, url, state, description string) Check {
	check := Check{Name: name, URL: url, State: Passed}
	switch state {
	case "pending":
		check.State = Pending
	case "failure", "error":
		check.State = Failed
		check.Output = head(description, longestReport)
	}
	return check
}

// Each kind of comment has numbers of its own.
func commentID(id int64) string { return fmt.Sprint("comment-", id) }
func reviewID(id int64) string  { return fmt.Sprint("review-", id) }
func lineID(id int64) string    { return fmt.Sprint("line-", id) }

func oldestFirst(comments []Comment) []Comment {
	slices.SortStableFunc(comments, func(a, b Comment) int { return a.Created.Compare(b.Created) })
	return comments
}
