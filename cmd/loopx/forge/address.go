package forge

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const githubHost = "github.com"

// These do not repeat the address, which may hold a token.
var (
	errRemote = errors.New("the remote is not a repository on a forge: " +
		"its address must be like https://HOST/OWNER/NAME.git or git@HOST:OWNER/NAME.git")
	errIssue = errors.New("that is not an issue's address: it must be like https://HOST/OWNER/NAME/issues/12")
)

// address is where a repository is.
type address struct {
	// site is the forge's front page, with no slash at its end.
	site        url.URL
	owner, name string
	// ssh marks a site that is a guess from the host's name.
	ssh bool
	// password is the credential that the address held.
	password string
}

func parseRemote(remote string) (address, error) {
	remote = strings.TrimSpace(remote)
	if !strings.Contains(remote, "://") {
		// See "GIT URLS" in git-push(1): user@host:path has no slash before its colon.
		colon := strings.IndexByte(remote, ']') + 1
		colon += strings.IndexByte(remote[colon:], ':')
		if colon < 1 || remote[colon] != ':' || strings.Contains(remote[:colon], "/") {
			return address{}, errRemote
		}
		remote = "ssh://" + remote[:colon] + "/" + remote[colon+1:]
	}
	parsed, err := url.Parse(remote)
	if err != nil {
		return address{}, errRemote
	}
	ssh := slices.Contains([]string{"ssh", "git+ssh", "ssh+git", "git"}, parsed.Scheme)
	if ssh {
		parsed = &url.URL{Scheme: "https", Host: strings.TrimSuffix(parsed.Host, ":"+parsed.Port()), Path: parsed.Path}
	}
	at, ok := locate(parsed, segments(parsed.Path))
	if !ok {
		return address{}, errRemote
	}
	if ssh {
		at.ssh = true
		at.site.Path = "" // folders on the server say nothing about its pages
	}
	const shortestToken = 20
	at.password, _ = parsed.User.Password()
	user := parsed.User.Username()
	if len(user) >= shortestToken && (at.password == "" || at.password == "x-oauth-basic") {
		at.password = user
	}
	return at, nil
}

func parseIssue(text string) (address, int64, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return address{}, 0, errIssue
	}
	if parsed.User != nil {
		return address{}, 0, errors.New("an issue's address is stored, so it may hold no user or token: leave that out")
	}
	path := segments(parsed.Path)
	last := len(path) - 1
	if last < 1 || path[last-1] != "issues" {
		return address{}, 0, errIssue
	}
	number, err := strconv.ParseInt(path[last], 10, 64)
	at, ok := locate(parsed, path[:last-1])
	if err != nil || number < 1 || !ok {
		return address{}, 0, errIssue
	}
	return at, number, nil
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// locate takes a path that ends in the owner and the name.
func locate(page *url.URL, path []string) (address, bool) {
	if len(path) < 2 || !isWeb(page) {
		return address{}, false
	}
	last := len(path) - 1
	path[last] = strings.TrimSuffix(path[last], ".git")
	at := address{site: siteOf(page, path[:last-1]), owner: path[last-1], name: path[last]}
	return at, !slices.ContainsFunc(path, oddName) && (at.site.Host != githubHost || at.site.Path == "")
}

func isWeb(page *url.URL) bool {
	return (page.Scheme == "https" || page.Scheme == "http") && page.Hostname() != "" && page.Host[0] != '-'
}

// oddName reports whether a name would change the meaning of a request's path.
func oddName(name string) bool {
	return name == "" || name == "." || name == ".." ||
		strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`/\?#%@:`, r) })
}

// siteOf spells a site in one way, so that two can be compared.
func siteOf(page *url.URL, path []string) url.URL {
	site := url.URL{Scheme: page.Scheme, Host: hostOf(page)}
	if len(path) > 0 {
		site.Path = "/" + strings.Join(path, "/")
	}
	if slices.Contains([]string{githubHost, "www.github.com", "ssh.github.com"}, site.Host) {
		site.Scheme = "https"
		site.Host = githubHost
	}
	return site
}

func hostOf(page *url.URL) string {
	usual := map[string]string{"https": ":443", "http": ":80"}
	return strings.TrimSuffix(strings.ToLower(page.Host), usual[page.Scheme])
}

// namedSite reads a variable that holds a site or only its host. One that cannot be read equals no site.
func namedSite(value string) url.URL {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	parsed, err := url.Parse(strings.TrimSpace(value))
	if err != nil || !isWeb(parsed) {
		return url.URL{}
	}
	return siteOf(parsed, segments(parsed.Path))
}

// private reports whether nobody on the way to a site can read what is sent to it.
func private(site url.URL) bool {
	return site.Scheme == "https" || site.Hostname() == "localhost" || net.ParseIP(site.Hostname()).IsLoopback()
}

// isCloud reports whether GitHub itself runs a site.
func isCloud(site url.URL) bool {
	return site.Host == githubHost || strings.HasSuffix(site.Host, ".ghe.com")
}

// sshSite returns the site of a host that git reaches over ssh: the one that a variable names, which may have a port
// and a path, and else the host's own.
func sshSite(ctx context.Context, guess url.URL, getenv func(string) string) url.URL {
	if isCloud(guess) {
		return guess
	}
	var target url.URL
	for line := range strings.Lines(ask(ctx, getenv, "ssh", "-G", guess.Hostname())) {
		if name, ok := strings.CutPrefix(line, "hostname "); ok {
			target = namedSite(strings.TrimSpace(name))
		}
	}
	for _, variable := range siteVariables {
		site := namedSite(getenv(variable))
		if site.Host != "" && (site.Hostname() == guess.Hostname() || site.Hostname() == target.Hostname()) {
			return site
		}
	}
	if isCloud(target) || !strings.Contains(guess.Host, ".") { // an alias in ~/.ssh/config
		return cmp.Or(target, guess)
	}
	return guess
}
