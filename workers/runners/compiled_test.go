package runners

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func layOut(t *testing.T, program string, files map[string]string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// expectTests runs a shell line under a probe, and returns what it printed and its status. Each line of want is a
// test's "name status", and then what its output must hold, after a bar.
func expectTests(t *testing.T, dir, line, want string, env, globs []string) (string, int) {
	t.Helper()
	p, err := Attach(dir, append(os.Environ(), env...), globs)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	var printed bytes.Buffer
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir = dir
	cmd.Env = p.Env()
	cmd.Stdout = p.Output(&printed)
	cmd.Stderr = cmd.Stdout
	_ = cmd.Run()
	report, err := p.Report()
	wanted := strings.Split(want, "\n")
	if err != nil || len(report.Tests) != len(wanted) || len(report.Runners) != 1 {
		t.Fatalf("%s: %+v, %v\n%s", line, report, err, &printed)
	}
	for i, test := range report.Tests {
		head, output, _ := strings.Cut(wanted[i], "|")
		if test.Name+" "+string(test.Status) != head || !strings.Contains(test.Output, output) {
			t.Errorf("%s: got %+v, want %s", line, test, wanted[i])
		}
	}
	return printed.String(), cmd.ProcessState.ExitCode()
}

func TestGo(t *testing.T) {
	dir := layOut(t, "go", map[string]string{
		"go.mod":   "module m\ngo 1.22\n",
		"settings": "GOFLAGS=-tags=mine\n",
		"a/a_test.go": `//go:build mine

package a
import ("os"; "os/exec"; "testing")
func TestSub(t *testing.T) {
	t.Run("ok", func(t *testing.T) { t.Log("hidden") })
	t.Run("bad", func(t *testing.T) { t.Error("wrong") })
}
func TestSkip(t *testing.T) { t.Skip("later") }
func Example() { os.Stdout.WriteString("this\n")
// Output: that
}
func TestChild(t *testing.T) {
	c := exec.Command("go", "test", "-v", "../testdata")
	if len(os.Getenv("SHOW")) > 0 { c.Stdout = os.Stdout }
	if err := c.Run(); err != nil { t.Fatal(err) }
}`,
		"testdata/c_test.go": "package c\nimport \"testing\"\nfunc TestInner(t *testing.T) {}",
		"broken/b_test.go":   "package b\nvar _ = missing",
		"none/n_test.go":     "package n\nimport \"testing\"\nfunc TestMain(*testing.M) {}\nfunc TestN(*testing.T) {}",
		"panics/p_test.go":   "package p\nimport \"testing\"\nfunc TestP(*testing.T) { panic(\"boom\") }",
		"main.go":            "package main\nfunc main() { println(\"ran\") }",
	})
	t.Parallel()
	const a = "m/a.Example failed|that\nm/a.TestChild passed\nm/a.TestSkip skipped|later\nm/a.TestSub failed\nm/a.TestSub/bad failed|wrong\nm/a.TestSub/ok passed"
	expectTests(t, dir, "go run . && go build -buildvcs=false . && SHOW=1 go test -v ./...",
		a+"\nm/broken failed|missing\nm/panics failed|boom\nm/panics.TestP failed", []string{"GOFLAGS=-tags=mine"}, nil)
	expectTests(t, dir, "go test -json ./broken ./testdata", "m/broken failed|missing\nm/testdata.TestInner passed", nil, nil)

	env := []string{"GOFLAGS=", "GOENV=" + dir + "/settings"}
	got, status := expectTests(t, dir, "go test ./a", a, env, nil)
	plain := exec.Command("go", "test", "./a")
	plain.Dir = dir
	plain.Env = append(os.Environ(), env...)
	want, _ := plain.CombinedOutput()
	times := regexp.MustCompile(`[\d.]+s`)
	if status != 1 || times.ReplaceAllString(got, "") != times.ReplaceAllString(string(want), "") {
		t.Errorf("status %d, and printed\n%s\nwant\n%s", status, got, want)
	}
}

func TestCargo(t *testing.T) {
	dir := layOut(t, "cargo", map[string]string{
		"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2024\"\n",
		"src/lib.rs": "/// ```\n/// m::f();\n/// ```\npub fn f() {}\n" + `#[test] fn good() { print!("no newline") }
#[test] fn bad() { panic!("wrong") }
#[test] #[ignore = "later"] fn skip() {}`,
	})
	const want = "m/doc src/lib.rs - f passed\nm/m bad failed|wrong\nm/m good passed\nm/m skip skipped|later"
	if _, status := expectTests(t, dir, "cargo test --no-fail-fast", want, nil, nil); status != 101 {
		t.Errorf("status %d", status)
	}
	printed, _ := expectTests(t, dir, "cargo test --no-fail-fast -- --nocapture --test-threads 1", want, nil, nil)
	if strings.Contains(printed, "same process") {
		t.Errorf("doc tests share a process:\n%s", printed)
	}
	expectTests(t, dir, "cargo test -q --no-fail-fast 2>&1 | tail -1", want, nil, nil)
	expectTests(t, dir, "echo 'fn g() { missing() }' >>src/lib.rs; cargo test", "m failed|missing", nil, nil)
}

func TestMaven(t *testing.T) {
	if testing.Short() {
		t.Skip("Maven downloads its plugins")
	}
	t.Parallel()
	dir := layOut(t, "mvn", map[string]string{
		"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>m</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.10.1</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>3.12.1</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.3</version></plugin></plugins></build></project>`,
		"src/test/java/ATest.java": `import org.junit.jupiter.api.*;
class ATest { @Test void good() {} @Test void bad() { Assertions.fail("wrong"); } @Test @Disabled("later") void skip() {} }`,
	})
	const mvn = "mvn -q compiler:testCompile surefire:test"
	expectTests(t, dir, mvn, "ATest.bad failed|wrong\nATest.good passed\nATest.skip skipped|later", nil, []string{"**/TEST-*.xml"})
	expectTests(t, dir, "echo 'class B { Missing m; }' >src/test/java/B.java; "+mvn, "m failed|Missing", nil, nil)
}

func TestJUnitFilesOfThisRun(t *testing.T) {
	dir := layOut(t, "sh", map[string]string{
		"out/old.xml": `<testsuite><testcase name="old"/></testsuite>`,
		"new": `<?xml version="1.0" encoding="ISO-8859-1"?><testsuites><testsuite><testcase classname="c" name="a"/>
<testcase classname="c" name="a"><error message="wrong"/></testcase></testsuite></testsuites>`,
	})
	if err := os.Chtimes(dir+"/out/old.xml", time.Time{}, time.Now().Add(-time.Second)); err != nil {
		t.Fatal(err)
	}
	expectTests(t, dir, "cat new >out/new.xml; echo '<testsuite>' >out/cut.xml",
		"c.a passed\nc.a (2) failed|wrong\nout/cut.xml failed|JUnit XML", nil, []string{"./**/*.xml", "out/new.xml"})
}

func BenchmarkProbe(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		p, err := Attach(dir, os.Environ(), nil)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = p.Report()
		_ = p.Close()
	}
}
