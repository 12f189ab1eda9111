package pr_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"loopx/cmd/loopx/forge/forgetest"
)

func TestLargeFilesTravelWithTheBranch(t *testing.T) {
	t.Parallel()
	bin := filepath.Dir(forgetest.Program(t, "git-lfs", "3.7.1"))
	s := newScene(t, forgetest.Gitea(t))
	s.World = s.With(s.Env[0] + ":" + bin) // PATH comes first
	s.Git("lfs", "install", "--local", "--skip-repo")
	s.Write(".gitattributes", "greeting filter=lfs -text\nlarge filter=lfs -text\n")
	s.Commit("Keep large files apart")
	s.repo.Git(s.Project, "-c", "core.hooksPath=/dev/null", "push", "--quiet", "origin", "main")
	s.Goal("g", s.Host(agent)...)
	s.Must("run")
	s, _ = s.behindProxy(func(_ int, r *http.Request) fault {
		if len(r.Header.Values("Authorization")) > 1 {
			t.Errorf("%s %s has two logins, which nginx refuses", r.Method, r.URL)
		}
		r.Header.Set("X-Forwarded-Proto", "http") // so that Gitea's links lead here
		return pass
	})
	s.pr(0)

	clone := s.repo.Clone()
	writer := func(args ...string) string { return s.Git(append([]string{"-C", clone}, args...)...) }
	writer("remote", "set-url", "origin", s.repo.WriterURL())
	writer("lfs", "install", "--local")
	writer("checkout", "--quiet", "loopx/g")
	s.holds(writer("show", "HEAD:greeting"), "oid sha256:")
	equal(s, "the file in another clone", s.Read(clone+"/greeting"), "hello\n")

	s.Write(clone+"/large", "theirs\n")
	writer("add", "large")
	writer("commit", "--quiet", "-m", "Add a large file")
	writer("push", "--quiet")
	s.repo.Comment(forgetest.Writer, s.pull().Number, "Shout it.")
	s.pr(0, settle...)
	writer("pull", "--quiet")
	equal(s, "the files after a merge", s.Read(clone+"/greeting")+s.Read(clone+"/large"), "HELLO\ntheirs\n")
}
