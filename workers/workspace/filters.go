package workspace

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"loopx/workers/workspace/gitstore"
)

// filters are the user's own, as settings for git.
type filters struct {
	// on makes them run in the user's directory, where a script that they name is. off lets none run.
	on, off []string
	// barred holds, for each filter that may not run, its script. A turn may have written that.
	barred map[string]string
}

// filtersOf reads the user's filters. head is the goal's.
func filtersOf(ctx context.Context, user userRepo, head files) (filters, error) {
	found := filters{barred: map[string]string{}}
	out, err := user.own().Run(ctx, nil, "config", "-z", "--get-regexp", `^filter\..*\.(clean|smudge|process)$`)
	if err != nil && !gitstore.Refused(err) {
		return found, err
	}
	for _, entry := range gitstore.Fields(out) {
		key, command, _ := strings.Cut(entry, "\n")
		name := key[len("filter."):strings.LastIndexByte(key, '.')]
		if command == "" || name == "lfs" { // Git LFS names no script, and looks at the file that it is given
			continue
		}
		found.off = append(found.off, key+"=", "filter."+name+".required=false")
		script, err := uncommittedScript(ctx, user, command, head)
		if err != nil {
			return found, err
		}
		if script != "" {
			found.barred[name] = script
			found.on = append(found.on, key+"=")
			continue
		}
		top := strings.ReplaceAll(user.Top, "'", `'\''`)
		if !strings.HasSuffix(key, ".process") {
			top = strings.ReplaceAll(top, "%", "%%")
		}
		found.on = append(found.on, fmt.Sprintf("%s=cd '%s' || exit; %s", key, top, command))
	}
	return found, nil
}

// uncommittedScript returns one of the goal's files that a command names, and that the directory does not have as
// its commit does, or "".
func uncommittedScript(ctx context.Context, user userRepo, command string, head files) (string, error) {
	for _, file := range head.paths() {
		if !namesFile(command, file) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(user.Top, file))
		if err != nil {
			continue // the command cannot read it either
		}
		committed, err := user.own().Run(ctx, nil, "cat-file", "blob", "HEAD:"+file)
		if err != nil && !gitstore.Refused(err) {
			return "", err
		}
		unix := bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
		if !bytes.Equal(content, committed) && !bytes.Equal(unix, committed) {
			return file, nil
		}
	}
	return "", nil
}

// namesFile reports whether a command has a file's path, or runs it with `python -m`.
func namesFile(command, file string) bool {
	module, _, _ := strings.Cut(strings.TrimSuffix(file, ".py"), "/")
	runsModule := strings.Contains(command+" ", "-m "+module+" ") || strings.Contains(command, "-m "+module+".")
	if strings.HasSuffix(file, ".py") && runsModule {
		return true
	}
	if !strings.Contains(command, file) {
		return false
	}
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(strings.ToValidUTF8(file, "")) + `($|[^\w./-])`).
		MatchString(command)
}
