package protect

import (
	"slices"
	"strings"
)

type option struct{ name, value string }

// options reads the options before the first operand, in the manner of getopt. valued lists,
// with spaces between, those that take a value.
func options(args []string, valued string) (found []option, rest []string) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		group, wantsValue := splitOption(arg, valued)
		if wantsValue && len(args) > 0 {
			group[len(group)-1].value = args[0]
			args = args[1:]
		}
		found = append(found, group...)
	}
	return found, args
}

// splitOption reads --name, --name=value, or a group such as -xvf or -Csub.
func splitOption(arg, valued string) (group []option, wantsValue bool) {
	if strings.HasPrefix(arg, "--") {
		name, value, attached := strings.Cut(arg, "=")
		return []option{{name, value}}, !attached && listed(valued, name)
	}
	for i := 1; i < len(arg); i++ {
		name := "-" + arg[i:i+1]
		if listed(valued, name) {
			return append(group, option{name, arg[i+1:]}), i+1 == len(arg)
		}
		group = append(group, option{name: name})
	}
	return group, false
}

// allOptions also reads the options that follow operands, up to "--".
func allOptions(args []string, valued string) (found []option) {
	if i := slices.Index(args, "--"); i >= 0 {
		args = args[:i]
	}
	for len(args) > 0 {
		group, rest := options(args, valued)
		found = append(found, group...)
		args = rest[min(1, len(rest)):]
	}
	return found
}

// operands returns what is no option, up to "--".
func operands(args []string, valued string) (words []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		args = args[:i]
	}
	for {
		_, args = options(args, valued)
		if len(args) == 0 {
			return words
		}
		words = append(words, args[0])
		args = args[1:]
	}
}

// values returns the values of the options that names lists.
func values(found []option, names string) (list []string) {
	for _, option := range found {
		if listed(names, option.name) {
			list = append(list, option.value)
		}
	}
	return list
}

func has(found []option, names string) bool { return len(values(found, names)) > 0 }

// chdir applies the options that change directory.
func chdir(dir string, found []option, names string) string {
	for _, next := range values(found, names) {
		dir = resolve(dir, next)
	}
	return dir
}

func listed(list, word string) bool {
	for entry := range strings.SplitSeq(list, " ") {
		if entry == word {
			return word != ""
		}
	}
	return false
}
