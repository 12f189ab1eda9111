package protect

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	makeInclude  = regexp.MustCompile(`^[-s]?include\s+(.*)`)
	makeVariable = regexp.MustCompile(`^(?:export\s+)?(\w+)\s*[:?]*=\s*(.*)`)
	makeRule     = regexp.MustCompile(`^([^:=#]+)::?([^;#]*)(?:;(.*))?`)
	makeUse      = regexp.MustCompile(`\$\$|\$[({]\w+[)}]`)
)

// makefile is what can be read of a Makefile without running it.
type makefile struct {
	variables      map[string]string
	needs, recipes map[string][]string
	first          string
}

// make follows a call of make: the includes, and the recipes of its targets and their prerequisites.
func (r *reach) make(call Call) {
	runner := runners["make"]
	valued := runner.chdir + " " + runner.instead
	found := allOptions(call.Args, valued)
	dir := chdir(call.dir, found, runner.chdir)
	if !r.once(append([]string{"make", dir}, call.Args...)...) {
		return
	}
	m := makefile{
		variables: map[string]string{"MAKE": "make", "CURDIR": dir},
		needs:     map[string][]string{}, recipes: map[string][]string{},
	}
	names := values(found, runner.instead)
	if len(names) == 0 {
		names = runner.reads
	}
	for _, name := range names {
		r.include(&m, dir, name, nil)
	}
	targets := slices.DeleteFunc(operands(call.Args, valued), func(word string) bool {
		return strings.Contains(word, "=") || strings.Trim(word, "0123456789") == ""
	})
	if len(targets) == 0 {
		targets = []string{m.first}
	}
	for i := 0; i < len(targets); i++ {
		for _, line := range m.recipes[targets[i]] {
			r.shell(dir, strings.TrimLeft(m.expand(line), "@+- \t"), "Makefile")
		}
		for _, next := range m.needs[targets[i]] {
			if !slices.Contains(targets, next) {
				targets = append(targets, next)
			}
		}
	}
}

// include reads the files that a name matches. open holds those that are being read.
func (r *reach) include(m *makefile, dir, name string, open []string) {
	glob, ok := within(standIn, resolve(dir, name))
	if !ok || path.Ext(glob) == ".d" { // a compiler's list of headers
		return
	}
	r.Entries = append(r.Entries, glob)
	for _, file := range r.tree.Glob(glob) {
		if slices.Contains(open, file) {
			continue
		}
		var targets []string
		for line := range strings.SplitSeq(strings.ReplaceAll(string(r.tree.Read(file)), "\\\n", " "), "\n") {
			if match := makeInclude.FindStringSubmatch(line); match != nil {
				for next := range strings.FieldsSeq(m.expand(match[1])) {
					r.include(m, dir, strings.TrimSuffix(next, ")"), append(open, file)) // $(wildcard x)
				}
				continue
			}
			targets = m.read(line, targets)
		}
	}
}

// read takes in a line that follows a rule for targets, and returns the targets for the next.
func (m *makefile) read(line string, targets []string) []string {
	if strings.HasPrefix(line, "\t") {
		for _, target := range targets {
			m.recipes[target] = append(m.recipes[target], line)
		}
		return targets
	}
	if match := makeVariable.FindStringSubmatch(line); match != nil {
		m.variables[match[1]] = m.expand(match[2])
		return targets
	}
	match := makeRule.FindStringSubmatch(m.expand(line))
	if match == nil {
		return targets
	}
	targets = strings.Fields(match[1])
	for _, target := range targets {
		m.needs[target] = append(m.needs[target], strings.Fields(match[2])...)
		m.recipes[target] = append(m.recipes[target], match[3])
		if m.first == "" && target[0] != '.' {
			m.first = target
		}
	}
	return targets
}

func (m *makefile) expand(text string) string {
	const maxValue = 4096 // variables that double each other must not fill the memory
	return makeUse.ReplaceAllStringFunc(text, func(use string) string {
		if use == "$$" {
			return "$"
		}
		value := m.variables[use[2:len(use)-1]]
		return value[:min(len(value), maxValue)]
	})
}
