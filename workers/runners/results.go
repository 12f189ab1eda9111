package runners

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// resultsVariable names the file to which injected scripts append a result as one line of JSON, in one write:
//
//	{"runner": "pytest", "name": "a.py::test_b", "status": "passed|failed|skipped", "output": "..."}
//
// A line with only a runner says that it ran.
const resultsVariable = "LOOPX_TEST_RESULTS"

// results reads that file for all the runners that inject a script, whose own reports may then be empty.
type results struct {
	path string
}

func newResults() runner { return &results{} }

func (r *results) attach(p *Probe) error {
	r.path = filepath.Join(p.scratch, "results.jsonl")
	p.setenv(resultsVariable, r.path)
	return nil
}

func (r *results) report(*Probe) (Report, error) {
	var report Report
	ran := map[string]bool{}
	err := readLines(r.path, func(text string) {
		var line struct {
			Runner string
			Test
		}
		if json.Unmarshal([]byte(text), &line) != nil {
			return // a process that is killed may leave half a line
		}
		if !ran[line.Runner] {
			ran[line.Runner] = true
			report.Runners = append(report.Runners, line.Runner)
		}
		if line.Name != "" {
			if line.Status == "broken" {
				line.Status = Failed
				line.Broken = true
			}
			line.Output = clean(line.Output)
			report.Tests = append(report.Tests, line.Test)
		}
	})
	return report, err
}

// maxRecord is the length at which readLines cuts a line into pieces.
const maxRecord = 16 << 20

// readLines calls each for every line of a file, with its newline. A missing file has none.
func readLines(path string, each func(text string)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	scanner := bufio.NewScanner(file)
	scanner.Buffer(nil, maxRecord)
	scanner.Split(func(data []byte, ended bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i+1], nil
		}
		if len(data) >= maxRecord || ended && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for scanner.Scan() {
		each(scanner.Text())
	}
	return scanner.Err()
}
