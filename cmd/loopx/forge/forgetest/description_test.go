package forgetest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// complaints stands for a test that the mock is to fail.
type complaints struct {
	testing.TB
	said chan string
}

func (c complaints) Errorf(format string, args ...any) { c.said <- fmt.Sprintf(format, args...) }

func TestMockFailsWhatGitHubDoesNotDescribe(t *testing.T) {
	t.Parallel()
	tb := complaints{t, make(chan string, 1)}
	mock := GitHub(tb).Actions.(*Mock)
	mock.FileIssue("Title", "")
	mock.AddJob("abc", Job{Name: "test", Conclusion: "exploded"})
	for _, c := range []struct{ method, path, body, want string }{
		{"GET", "/issues/1", "", ""},
		{"POST", "/issues/1/comments", `{"body":"Hello"}`, ""},
		{"GET", "/tickets", "", "has no GET"},
		{"GET", "/issues/one", "", "parameter issue_number"},
		{"GET", "/pulls?state=merged", "", "parameter state"},
		{"GET", "/pulls?limit=5", "", "unknown parameters [limit]"},
		{"GET", "/pulls", "{}", "no body"},
		{"POST", "/pulls", `{"head":"a"}`, "missing property 'base'"},
		{"POST", "/pulls", `{"head":"a","base":"b","draft":"yes"}`, "want boolean"},
		{"POST", "/pulls", `{"head":"a","base":"b","description":""}`, "unknown field description"},
		{"GET", "/commits/abc/check-runs", "", "/check_runs/0/conclusion"},
	} {
		request, err := http.NewRequest(c.method, mock.url+"/api/v3/repos/acme/shop"+c.path, strings.NewReader(c.body))
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+botToken)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		response.Body.Close()
		var said string
		if len(tb.said) > 0 {
			said = <-tb.said
		}
		if !strings.Contains(said, c.want) || c.want == "" && said != "" {
			t.Errorf("%s %s %s: the mock said %q, want %q", c.method, c.path, c.body, said, c.want)
		}
	}
	if _, err := mock.api.operation("GET /repos/{owner}/{repo}/tickets"); err == nil {
		t.Error("a route that GitHub lacks passed")
	}
}
