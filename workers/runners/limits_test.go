package runners

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"
)

func TestAHugeFailureKeepsEveryResultAndBoundsTheOutput(t *testing.T) {
	t.Parallel()
	output := "start" + strings.Repeat(".", maxOutput) + "end"
	tests := make([]Test, 2*maxOutputs/maxOutput)
	for i := range tests {
		tests[i] = Test{Name: fmt.Sprint(i), Status: Failed, Output: output}
	}
	size := 0
	for _, test := range tidy(tests) {
		size += len(test.Output)
		if test.Status != Failed || !strings.HasPrefix(test.Output, "start") || !strings.HasSuffix(test.Output, "end") {
			t.Fatalf("got %.100v", test)
		}
	}
	if size > maxOutputs {
		t.Errorf("%d bytes are kept", size)
	}
}

func TestAPipeInPlaceOfAProjectsFileIsNotRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	pipe := filepath.Join(dir, "go.mod")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	if mentions(pipe, "a") || importPath(dir) != dir {
		t.Errorf("the package is %q", importPath(dir))
	}
}

// The same text is given as a command's output, and as each file that a runner reads.
func FuzzReport(f *testing.F) {
	f.Add("\x16=== RUN   A\nout\n\x16--- FAIL: A (0s)\n\x16--- FAIL: Example (0s)\ngot\n\x16FAIL\nFAIL\tp [build failed]\n")
	f.Add("running 2 tests\ntest a ... ok\ntest b ... x\nFAILED\nfailures:\n---- b stdout ----\nc\ntest result: FAILED\n")
	f.Add(`{"runner":"pytest","name":"a","status":"broken","output":"\u001b[1mb"}` + "\n" + `{"name":"a"}`)
	f.Add(`<s><testcase name="a"><failure message="b">c</failure></testcase><testcase name="a (2)"/><testcase name="a"/></s>`)
	f.Add("[ERROR] Failed to execute goal a:compile (b) on project c: d\nerror: could not compile `e`\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Attach(t.TempDir(), nil, []string{"report.xml"})
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		for file, content := range map[string]string{
			p.scratch + "/go.index": "log\t/p\n", p.scratch + "/cargo.index": "log\tp\n",
			p.scratch + "/log": text, p.scratch + "/results.jsonl": text, p.dir + "/report.xml": text,
		} {
			if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		var printed strings.Builder
		output := p.Output(&printed)
		for _, half := range []string{text[:len(text)/2], text[len(text)/2:]} {
			if _, err := io.WriteString(output, half); err != nil {
				t.Fatal(err)
			}
		}
		report, err := p.Report()
		if err != nil || printed.String() != text {
			t.Fatalf("printed %q, %v", printed.String(), err)
		}
		for i, test := range report.Tests {
			ordered := i == 0 || report.Tests[i-1].Name < test.Name
			if !ordered || len(test.Output) > maxOutput || !utf8.ValidString(test.Name) || !utf8.ValidString(test.Output) {
				t.Fatalf("test %d of %+v", i, report.Tests)
			}
		}
	})
}
