package privacy

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The search for .env files is bounded, because it precedes every turn.
const (
	maxEnvDepth = 2
	maxEnvDirs  = 200
	maxEnvSize  = 1 << 20
)

// foreignDirs hold other people's files, or made-up values.
var foreignDirs = strings.Fields(`node_modules vendor venv target dist build test tests
	testdata fixtures example examples`)

// projectVariables reads the .env files in the project, nearest first.
func projectVariables(project string) (variables []Secret) {
	type place struct {
		dir   string
		depth int
	}
	queue := []place{{project, 0}}
	for i := 0; i < min(len(queue), maxEnvDirs); i++ {
		entries, _ := os.ReadDir(queue[i].dir) // what loopx cannot read, its hosts cannot leak
		for _, entry := range entries {
			name := entry.Name()
			switch {
			case !entry.IsDir():
				if envFile(strings.ToLower(name)) || name == ".envrc" {
					variables = append(variables, parseDotenv(readRegular(filepath.Join(queue[i].dir, name)))...)
				}
			case queue[i].depth < maxEnvDepth && name[0] != '.' && !slices.Contains(foreignDirs, name):
				queue = append(queue, place{filepath.Join(queue[i].dir, name), queue[i].depth + 1})
			}
		}
	}
	return variables
}

// readRegular leaves alone the named pipes that some secret managers serve as .env.
func readRegular(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	content, _ := io.ReadAll(io.LimitReader(f, maxEnvSize))
	return string(content)
}

// parseDotenv tries every line as the start of an assignment, even one inside a quoted value, so
// that a stray quote hides nothing. Dotenv libraries give up on the whole file instead.
func parseDotenv(content string) (variables []Secret) {
	rest := strings.ReplaceAll(strings.TrimPrefix(content, "\ufeff"), "\r\n", "\n")
	for rest != "" {
		start := skip(rest, 0, isBlank)
		if hasAnyPrefix(rest[start:], "export ", "export\t") {
			start = skip(rest, start+len("export"), isBlank)
		}
		end := skip(rest, start, isDotted)
		if sign := skip(rest, end, isBlank); end > start && hasAnyPrefix(rest[sign:], "=", ": ") {
			variables = append(variables, Secret{rest[start:end], dotenvValue(rest[skip(rest, sign+1, isBlank):])})
		}
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return variables
}

// dotenvValue reads the value that text starts with. A quoted one may span lines.
func dotenvValue(text string) string {
	if text != "" && isQuote(text[0]) {
		if end := closingQuote(text, 1, text[0]); end >= 0 && endsLine(text[end+1:]) {
			if text[0] == '"' {
				return strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\$`, "$").Replace(text[1:end])
			}
			return text[1:end]
		}
		text = text[1:]
	}
	line, _, _ := strings.Cut(text, "\n")
	line, _, _ = strings.Cut(line, " #")
	line, _, _ = strings.Cut(line, "\t#")
	if strings.HasPrefix(line, "# ") {
		return ""
	}
	return line
}

func endsLine(text string) bool {
	text = strings.TrimLeft(text, " \t;,")
	return text == "" || hasAnyPrefix(text, "\n", "#")
}

// closingQuote returns the index of the first unescaped quote from i on, or -1.
func closingQuote(text string, i int, quote byte) int {
	for ; i < len(text); i++ {
		switch text[i] {
		case quote:
			return i
		case '\\':
			i++
		}
	}
	return -1
}
