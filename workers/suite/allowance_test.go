package suite

import (
	"bytes"
	"strings"
	"testing"
)

func restored(file, code, tests string) string {
	return string((&Suite{}).restorer(file, []string{"scripts:test"}, false)([]byte(code), []byte(tests)))
}

// The earlier file would not do, since its tests would then pass on the earlier work.
func TestAFilePastALimitFailsTheReferenceRun(t *testing.T) {
	t.Parallel()
	many := strings.Repeat
	for _, c := range []struct{ file, code, tests string }{
		{"pyproject.toml", many("[[a]]\nb=1\n", 20_000), "[tool.pytest]\na = 1"},
		{"Cargo.toml", many("a.", 100) + "a=1", "[lib]\ntest = true"},
		{"pom.xml", many("<a>", 1000) + many("</a>", 1000), "<project/>"},
		{"pom.xml", "<p>" + many("<a/>", 500) + "</p>", "<p><a>" + many("<b/>", 500) + "</a></p>"},
		{"lib.rs", many("mod a{", 500) + many("}", 500), "#[test] fn t() {}"},
	} {
		if got := restored(c.file, c.code, c.tests); got != unbuildable {
			t.Errorf("%s, %.20q: got %.60q", c.file, c.code, got)
		}
	}
}

func TestALongRustFileKeepsItsWork(t *testing.T) {
	t.Parallel()
	work := "mod a { fn f() {} }\n" + strings.Repeat("fn g() {}\n", 20_000)
	const test = "#[test] fn t() { assert!(f()) }"
	if got := restored("lib.rs", work+"#[test] fn t() {}", test); got != strings.TrimSpace(work)+"\n"+test+"\n" {
		t.Errorf("got %d bytes, which end in %q", len(got), got[max(0, len(got)-80):])
	}
}

// Putting back a file's own tests changes nothing.
func FuzzRestore(f *testing.F) {
	f.Add("#![no_std]\nmod a { /* { */ #[test] fn t() { r#\"}\"#; '{'; } }", "#[cfg(test)] mod a;")
	f.Add("<p><properties><skipTests>true</skipTests></properties></p>", "<p><plugin><artifactId>a</artifactId></plugin></p>")
	f.Add("[[bin]]\nname = 'a'\ntest = false\n[tool.pytest]\na = 1", "[[bin]]\nname = 'a'\n[pytest]\nb = 2")
	f.Add(`{"jest":{},"scripts":{"test":"a"}}`, `{"scripts":{"test":"b"}}`)
	f.Add("export default { test: { a: {} } }", "defineConfig({})")
	f.Fuzz(func(t *testing.T, code, tests string) {
		for file := range strings.FieldsSeq("lib.rs pom.xml Cargo.toml pyproject.toml tox.ini package.json vite.config.js") {
			restored(file, code, tests)
			if got := restored(file, code, code); got != code {
				t.Fatalf("%s became %q", file, got)
			}
		}
		var whole bytes.Buffer
		for _, it := range rustItems(code) {
			whole.WriteString(it.text)
		}
		if whole.String() != code {
			t.Fatalf("the items add up to %q", &whole)
		}
	})
}
