package forge

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func variables(list string) func(string) string {
	values := map[string]string{}
	for entry := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// program returns a PATH with one script.
func program(t *testing.T, name, script string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return " PATH=" + dir
}

// These two tests are not parallel: a script cannot run while another test's child still holds it open for writing.
func TestEachTokenGoesToItsOwnSite(t *testing.T) {
	const all = "GITHUB_TOKEN=public GH_ENTERPRISE_TOKEN=enterprise GITEA_TOKEN=gitea "
	gh := program(t, "gh", `[ "$4" = known.example ] && echo login || { [ -n "$GH_ENTERPRISE_TOKEN" ] && echo leaked; }`)
	for _, c := range []struct {
		kind      kind
		site      string
		isRemote  bool
		env, want string
	}{
		{kindGitHub, "github.com", false, all, "public"},
		{kindGitHub, "github.com", false, all + "GH_TOKEN=first", "first"},
		{kindGitHub, "github.com", false, all + "GITHUB_SERVER_URL=https://github.com", "public"},
		{kindGitHub, "github.com", true, all + "GITHUB_SERVER_URL=https://work.example", ""},
		{kindGitHub, "github.com", true, "GH_ENTERPRISE_TOKEN=enterprise GITEA_TOKEN=gitea", ""},
		{kindGitHub, "github.com.example", false, all + gh, ""},
		{kindGitHub, "other.ghe.com", false, all, ""},
		{kindGitHub, "acme.ghe.com", false, "GH_TOKEN=first GH_HOST=acme.ghe.com", "first"},
		{kindGitHub, "known.example", false, all + gh, "login"},
		{kindGitHub, "work.example", true, all, "enterprise"},
		{kindGitHub, "work.example", true, "GITHUB_TOKEN=public", ""},
		{kindGitHub, "work.example", false, all + "GH_HOST=Work.example:443", "enterprise"},
		{kindGitHub, "other.example", true, all + "GH_HOST=work.example", ""},
		{kindGitea, "work.example", false, all, ""},
		{kindGitea, "work.example", true, all, "gitea"},
		{kindGitea, "work.example/git", false, all + "GITEA_SERVER_URL=https://work.example/git/", "gitea"},
		{kindGitea, "work.example/other", true, all + "GITEA_SERVER_URL=https://work.example/git", ""},
		{kindGitea, "work.example:8443", true, all + "GITEA_SERVER_URL=work.example", ""},
		{kindGitea, "work.example", true, all + "GITEA_SERVER_URL=::", ""},
		{kindGitea, "work.example", false, "GITHUB_TOKEN=job GITHUB_SERVER_URL=https://work.example", "job"},
		{kindGitea, "http://work.example", true, all + "GITEA_SERVER_URL=http://work.example", ""},
		{kindGitea, "http://127.0.0.1.example", true, all, ""},
		{kindGitea, "http://[::1]:3000", true, all, "gitea"},
	} {
		got := findToken(t.Context(), c.kind, namedSite(c.site), c.isRemote, variables(c.env))
		if got.value != c.want || got.value == "" && got.advice == "" {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestRemotes(t *testing.T) {
	getenv := variables("GITEA_SERVER_URL=https://named.example:3000/git" + program(t, "ssh",
		`case $2 in github.com-work) echo hostname ssh.github.com;; box) echo hostname named.example;; *) echo hostname 192.0.2.1;; esac`))
	const long = "0123456789abcdef01234"
	for remote, want := range map[string]string{
		"https://github.com/acme/shop":                      "https://github.com acme shop",
		"http://WWW.GitHub.com/acme/shop.git/":              "https://github.com acme shop",
		"git@github.com:acme/shop.js.git":                   "https://github.com acme shop.js",
		"github.com:/acme/shop":                             "https://github.com acme shop",
		"ssh://git@ssh.github.com:443/acme/shop.git":        "https://github.com acme shop",
		"git@github.com-work:acme/shop.git":                 "https://github.com acme shop",
		"git@box:acme/shop.git":                             "https://named.example:3000/git acme shop",
		"git+ssh://git@named.example:2222/acme/shop":        "https://named.example:3000/git acme shop",
		"git@work.example:/srv/git/acme/shop.git":           "https://work.example acme shop",
		"git@[2001:db8::1]:acme/shop.git":                   "https://192.0.2.1 acme shop",
		"https://me@work.example:8443/a/b/acme/shop.git":    "https://work.example:8443/a/b acme shop",
		"https://me:p%40ss@work.example:443/acme/shop":      "https://work.example acme shop p@ss",
		"https://" + long + "@work.example/acme/shop":       "https://work.example acme shop " + long,
		"https://" + long + ":x-oauth-basic@a.example/b/c":  "https://a.example b c " + long,
		"https://me:" + long + "@work.example:port/acme/sh": "",
		"": "", ":": "", "]": "", "/srv/acme/shop.git": "", "../a:b/c": "", "file:///acme/shop": "", "https://work.example/shop": "",
		"https://work.example/acme/..": "", "https://work.example/a/b%3Fc": "", "-oOption:acme/shop": "",
		"https://github.com/acme/shop/tree/main": "",
	} {
		at, err := parseRemote(remote)
		if at.ssh {
			at.site = sshSite(t.Context(), at.site, getenv)
		}
		got := strings.TrimSpace(strings.Join([]string{at.site.String(), at.owner, at.name, at.password}, " "))
		if got != want || (err == nil) != (want != "") || strings.Contains(cmp.Or(err, errRemote).Error(), long) {
			t.Errorf("%s: got %q, %v; want %q", remote, got, err, want)
		}
	}
}

func TestBadIssueAddresses(t *testing.T) {
	t.Parallel()
	for _, page := range []string{
		"", "12", "acme/shop/issues/12", "https://a.example/acme/shop/pull/12", "https://a.example/acme/shop/issues/0",
		"https://a.example/acme/shop/issues/new", "https://a.example/shop/issues/1", "ftp://a.example/acme/shop/issues/1",
		"https://github.com@a.example/acme/shop/issues/1",
	} {
		if _, _, err := parseIssue(page); err == nil {
			t.Errorf("%q passed", page)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("git@[::1]:acme/shop.git")
	f.Add("https://me:pw@a.example:1/git/acme/shop/issues/1")
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = parseIssue(text)
		if at, err := parseRemote(text); err == nil && (at.site.User != nil || oddName(at.owner) || oddName(at.name)) {
			t.Errorf("got %+v", at)
		}
	})
}
