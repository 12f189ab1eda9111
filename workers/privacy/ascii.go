package privacy

import (
	"iter"
	"slices"
	"strings"
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' || c == '-' }
func isDotted(c byte) bool { return isWord(c) || c == '.' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isToken(c byte) bool  { return isDotted(c) || isBase64(c) || c == '~' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }

// skip returns the end of the run of bytes of a class that starts at i.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the run of bytes of a class that ends at i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func all(text string, class func(byte) bool) bool { return skip(text, 0, class) == len(text) }

func count(text string, class func(byte) bool) (n int) {
	for i := range len(text) {
		if class(text[i]) {
			n++
		}
	}
	return n
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// occurrences yields where each copy of a non-empty part starts and ends.
func occurrences(text, part string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for end := 0; ; {
			i := strings.Index(text[end:], part)
			if i < 0 {
				return
			}
			start := end + i
			end = start + len(part)
			if !yield(start, end) {
				return
			}
		}
	}
}

// endsInEscape reports whether text ends in \n, \t or a colour code, whose last letter is no
// part of what follows.
func endsInEscape(text string) bool {
	if code, ok := strings.CutSuffix(text, "m"); ok {
		start := skipBack(code, len(code), func(c byte) bool { return isDigit(c) || c == ';' })
		return strings.HasSuffix(code[:start], "\x1b[")
	}
	return hasAnySuffix(text, `\n`, `\t`, `\r`)
}
