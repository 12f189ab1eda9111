package copygit

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// ownConfig opens every copy's configuration. It overrides the person's global settings, which commands may see.
const ownConfig = `[core]
	repositoryformatversion = 0
	bare = false
	autocrlf = false
	fsmonitor = false
	sparseCheckout = false
[user]
	name = loopx
	email = loopx@localhost
[commit]
	gpgSign = false
[tag]
	gpgSign = false
	forceSignAnnotated = false
[gc]
	auto = 0
[maintenance]
	auto = false
`

// ownHooks turns git away from a folder of hooks that the person's settings name. It is left out where they name none,
// since some installers of hooks refuse to run with it.
const ownHooks = "[core]\n\thooksPath = .git/hooks\n"

// noPush is a place that no repository can be in.
const noPush = "/dev/null/a-loopx-copy-does-not-push"

// carried are the only settings that a copy takes over, with * for a subsection. Any other may hold a credential or
// name a program.
var carried = []string{
	"user.name", "user.email", "core.ignorecase", "core.precomposeunicode", "core.filemode", "core.abbrev",
	"remote.*.url", "remote.*.fetch", "remote.*.promisor", "remote.*.partialclonefilter",
	"branch.*.remote", "branch.*.merge", "submodule.*.url", "submodule.*.active",
}

type setting struct{ key, value string }

// settings are the person's configuration, in the order that git reads it.
type settings []setting

// settings also watches the files that they come from.
func (s source) settings(ctx context.Context, watched stamps) (settings, error) {
	watched.watch(filepath.Join(os.Getenv("HOME"), ".gitconfig"), userFile("config"), os.Getenv("GIT_CONFIG_GLOBAL"))
	git := s.git
	git.UserConfig = true
	out, err := git.Run(ctx, nil, "config", "--list", "--show-origin", "-z")
	if err != nil {
		return nil, err
	}
	var all settings
	for fields := gitstore.Fields(out); len(fields) >= 2; fields = fields[2:] {
		if file, ok := strings.CutPrefix(fields[0], "file:"); ok && watched[file] == (disk.Stamp{}) {
			watched.watch(resolve(git.WorkTree, file))
		}
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		all = append(all, setting{key, value})
	}
	return all, nil
}

func userFile(name string) string {
	dir := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config"))
	return filepath.Join(dir, "git", name)
}

func (s settings) last(key string) string {
	for _, item := range slices.Backward(s) {
		if item.key == key {
			return item.value
		}
	}
	return ""
}

func (s settings) excludesFile(top string) string {
	file := cmp.Or(s.last("core.excludesfile"), userFile("ignore"))
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return resolve(top, file)
}

// forCopy returns the copy's configuration file.
func (s settings) forCopy() string {
	text := []byte(ownConfig)
	if s.last("core.hookspath") != "" {
		text = append(text, ownHooks...)
	}
	for _, item := range s {
		if item.key == "extensions.partialclone" { // how older versions of git mark a partial clone
			item = setting{"remote." + item.value + ".promisor", "true"}
		}
		section, rest, _ := strings.Cut(item.key, ".")
		header, name, pattern := section, rest, item.key
		if dot := strings.LastIndexByte(rest, '.'); dot >= 0 {
			name = rest[dot+1:]
			header = section + " " + quote(rest[:dot])
			pattern = section + ".*." + name
		}
		// A remote's name may be a URL.
		if !slices.Contains(carried, pattern) || item.value == "" || strings.Contains(item.key, "://") {
			continue
		}
		if name == "url" || name == "remote" {
			item.value = withoutCredentials(item.value)
		}
		text = fmt.Appendf(text, "[%s]\n\t%s = %s\n", header, name, quote(item.value))
		if pattern == "remote.*.url" {
			text = fmt.Appendf(text, "\tpushurl = %s\n", noPush)
		}
	}
	return string(text)
}

// withoutCredentials keeps of a remote's address what tools need to name the project. A token may stand for the user.
func withoutCredentials(address string) string {
	if helper, _, found := strings.Cut(address, "::"); found && !strings.Contains(helper, "[") {
		return noPush // a remote helper's address may hold anything
	}
	if !strings.Contains(address, "://") {
		if user, _, found := strings.Cut(address, "@"); found && strings.Contains(user, ":") {
			return noPush
		}
		return address // a path, or user@host:path
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Opaque != "" {
		return noPush
	}
	bare := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	if parsed.Scheme == "ssh" && parsed.User != nil {
		bare.User = url.User(parsed.User.Username())
	}
	return bare.String()
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quote(text string) string { return `"` + quoteEscaper.Replace(text) + `"` }
