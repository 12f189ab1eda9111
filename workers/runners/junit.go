package runners

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/htmlindex"
)

func init() { register(func() runner { return junit{} }) }

// junit reads the JUnit XML files that the person's globs name.
type junit struct{}

func (junit) attach(*Probe) error { return nil }

func (junit) report(p *Probe) (Report, error) {
	var files []string
	for _, glob := range p.globs {
		root, pattern := p.dir, filepath.Clean(glob)
		if !filepath.IsLocal(pattern) {
			root, pattern = doublestar.SplitPattern(pattern)
		}
		if !filepath.IsAbs(root) {
			root = filepath.Join(p.dir, root)
		}
		matches, err := doublestar.Glob(os.DirFS(root), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		if err != nil {
			return Report{}, fmt.Errorf("--test-report %q: %w", glob, err)
		}
		for _, match := range matches {
			files = append(files, filepath.Join(root, match))
		}
	}
	return p.readReports("junit", files), nil
}

// readReports reads those of the files that this run wrote and that no other runner has read.
func (p *Probe) readReports(runner string, files []string) Report {
	var report Report
	slices.Sort(files)
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil || !info.Mode().IsRegular() || info.ModTime().Before(p.began) || p.read[file] {
			continue
		}
		p.read[file] = true
		tests, err := readJUnit(file)
		if err != nil {
			name := strings.TrimPrefix(file, p.dir+"/")
			output := "cannot read it as JUnit XML: " + err.Error()
			tests = append(tests, Test{Name: name, Status: Failed, Broken: true, Output: output})
		}
		report.Runners = []string{runner}
		for _, test := range tests {
			test.Name = strings.ReplaceAll(test.Name, p.dir+"/", "")
			report.Tests = append(report.Tests, test)
		}
	}
	return report
}

type junitCase struct {
	Name     string      `xml:"name,attr"`
	Class    string      `xml:"classname,attr"`
	Failures []junitNote `xml:"failure"`
	Errors   []junitNote `xml:"error"`
	Skips    []junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func readJUnit(path string) ([]Test, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		encoding, err := htmlindex.Get(name)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	var tests []Test
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return tests, nil
		}
		if err != nil {
			return tests, err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "testcase" {
			var c junitCase
			if err := decoder.DecodeElement(&c, &start); err != nil {
				return tests, err
			}
			tests = append(tests, c.test())
		}
	}
}

func (c junitCase) test() Test {
	test := Test{Name: cmp.Or(strings.Trim(c.Class+"."+c.Name, "."), "unnamed"), Status: Passed}
	notes := slices.Concat(c.Failures, c.Errors)
	if len(notes) > 0 {
		test.Status = Failed
	} else if len(c.Skips) > 0 {
		test.Status = Skipped
		notes = c.Skips
	}
	var output excerpt
	for _, note := range notes {
		if !strings.Contains(note.Text, note.Message) {
			note.Text = note.Message + "\n" + note.Text
		}
		output.add(clean(note.Text) + "\n")
	}
	test.Output = clean(output.String())
	return test
}
