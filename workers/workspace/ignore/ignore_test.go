package ignore

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Random ignore files, at two levels, must hide exactly what they hide from git.
func TestAgreesWithGit(t *testing.T) {
	t.Parallel()
	patterns := []string{
		"a", "a/", "/a", "a/*", "a/**", "a/**/", "**/b", "**/b/", "a/**/x.log", "*.log", "*", "*/", "**", "/*", "b/x.log", "a/b", "*/b", "?", "x.*",
		"[a-c]", "[!a]", "[^b]*", "[[:digit:]]*", "{a,b}", `\#c`, "#c", `\!d`, "x.log  ", `e\ `, "e ", "文*", "x.log\r", "a**", "**.log", "[", `x\`, "", "/",
	}
	var files []string
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/"} {
		for _, name := range []string{"x.log", "c", "1st", "{a,b}", "#c", "!d", "e ", "文档"} {
			files = append(files, dir+name)
		}
	}
	root := t.TempDir()
	write := func(file, text string) {
		path := filepath.Join(root, file)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", file)
		}
	}
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = root, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	git("init", "-q")
	for _, file := range files {
		write(file, "")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		texts := map[string]string{"": "", "a/": ""}
		for _, dir := range []string{"", "a/"} {
			for range random.IntN(4) {
				texts[dir] += []string{"", "", "!"}[random.IntN(3)] + patterns[random.IntN(len(patterns))] + "\n"
			}
			write(dir+".gitignore", texts[dir])
		}
		visible := strings.Split(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00")
		for _, file := range files {
			if got := ignored(texts, file); got == slices.Contains(visible, file) {
				t.Fatalf("with %q, %q is ignored: %v; git says otherwise", texts, file, got)
			}
		}
	}
}

func ignored(texts map[string]string, file string) bool {
	var stack *Stack
	dir := ""
	for name := range strings.SplitSeq(file, "/") {
		if stack = stack.Push(dir, texts[dir]); stack.Match(dir+name, dir+name != file) {
			return true
		}
		dir += name + "/"
	}
	return false
}
