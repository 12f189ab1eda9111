package privacy

import (
	"slices"
	"strings"
)

// The patterns are scanned for by hand: package regexp would take seconds over a large diff.
// No scanner reads a byte more than a fixed number of times.

// span is a part of a text, and what replaces it.
type span struct {
	start, end int
	label      string
}

func secretSpan(start, end int) span { return span{start, end, Redacted} }

// credentials finds what looks like a credential, whatever its value. Spans may overlap.
func credentials(text string) []span {
	return slices.Concat(privateKeys(text), issuedTokens(text), urlPasswords(text), assignments(text))
}

// issuer describes tokens that start with a known prefix.
type issuer struct {
	prefix string
	class  func(byte) bool
	least  int // the shortest that the rest can be
}

// issuers is indexed by the prefix's first byte.
var issuers = func() (table [256][]issuer) {
	add := func(class func(byte) bool, least int, prefixes ...string) {
		for _, prefix := range prefixes {
			table[prefix[0]] = append(table[prefix[0]], issuer{prefix, class, least})
		}
	}
	add(isWord, 16, "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-")
	add(isWord, 20, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "GOCSPX-")
	add(isWord, 30, "AIza", "pypi-", "dop_v1_", "shpat_", "xai-", "AGE-SECRET-KEY-")
	add(isAlnum, 30, "npm_", "hf_", "gsk_")
	add(isDotted, 30, "ya29.", "SG.", "hvs.")
	add(isDotted, 20, "eyJ")
	add(isCapital, 16, "AKIA", "ASIA")
	add(isCapital, 56, "SU", "SA", "SO") // NATS seeds
	add(isToken, 16, bearer)
	return table
}()

const bearer = "Bearer "

func isCapital(c byte) bool { return isAlnum(c) && !isLower(c) }

func issuedTokens(text string) (found []span) {
	for i := 0; i < len(text); i++ {
		if issuers[text[i]] == nil || i > 0 && isAlnum(text[i-1]) && !endsInEscape(text[:i]) {
			continue
		}
		for _, issuer := range issuers[text[i]] {
			if !strings.HasPrefix(text[i:], issuer.prefix) {
				continue
			}
			start := i + len(issuer.prefix)
			end := skip(text, start, issuer.class)
			rest := strings.TrimRight(text[start:end], ".")
			if issuer.issued(rest) {
				if issuer.prefix == bearer {
					i = start
				}
				found = append(found, secretSpan(i, start+len(rest)))
			}
			i = end - 1
			break
		}
	}
	return found
}

// issued tells a token from a name such as sk-learn-contrib-notebooks.
func (i issuer) issued(rest string) bool {
	switch {
	case len(rest) < i.least:
		return false
	case i.prefix == "eyJ":
		return strings.Count(rest, ".") >= 2
	case i.prefix == bearer, i.prefix == "SG.", i.prefix == "hvs.":
		return random(rest)
	}
	const longestWord = 15
	return len(longRuns(rest, 0, len(rest), isAlnum, longestWord+1)) > 0 || count(rest, isDigit) > 5
}

// random reports whether a value mixes letters and digits, as names and words seldom do.
func random(value string) bool { return count(value, isDigit) > 0 && count(value, isLetter) > 0 }

func longRuns(text string, start, end int, class func(byte) bool, least int) (found []span) {
	for start < end {
		stop := skip(text[:end], start, class)
		if stop-start >= least {
			found = append(found, secretSpan(start, stop))
		}
		start = stop + 1
	}
	return found
}

// privateKeys finds whole armoured blocks, and the lines beside a marker whose partner was cut off.
func privateKeys(text string) (found []span) {
	const longestKey, shortestLine = 16 << 10, 40
	markers := keyMarkers(text)
	for i, marker := range markers {
		before := 0
		next := keyMarker{start: len(text), begins: true}
		if i > 0 {
			before = markers[i-1].end
		}
		if i+1 < len(markers) {
			next = markers[i+1]
		}
		body := text[marker.end:max(marker.end, next.start)]
		switch {
		case !marker.begins:
			start := max(before, marker.start-longestKey)
			found = append(found, longRuns(text, start, marker.start, isBase64, shortestLine)...)
		case !next.begins && len(body) <= longestKey && !strings.Contains(body, "("): // not code that names both markers
			found = append(found, secretSpan(marker.start, next.end))
		default:
			end := marker.end + min(len(body), longestKey)
			found = append(found, longRuns(text, marker.end, end, isBase64, shortestLine)...)
		}
	}
	return found
}

type keyMarker struct {
	start, end int
	begins     bool
}

func keyMarkers(text string) (markers []keyMarker) {
	const dashes, longestMarker = "-----", 32
	for start, end := range occurrences(text, "PRIVATE KEY") {
		from := max(start-longestMarker, 0)
		opening := strings.LastIndex(text[from:start], dashes)
		if opening < 0 || !hasAnyPrefix(text[end:], dashes, " BLOCK"+dashes) {
			continue
		}
		start, end = from+opening, end+strings.Index(text[end:], dashes)+len(dashes)
		markers = append(markers, keyMarker{start, end, strings.HasPrefix(text[start:], dashes+"BEGIN")})
	}
	return markers
}

// urlPasswords finds the password in scheme://user:password@host, or a token in the user's place.
func urlPasswords(text string) (found []span) {
	const shortestToken = 20
	inAuthority := func(c byte) bool { return c > ' ' && !isQuote(c) && !strings.ContainsRune("/?<>", rune(c)) }
	for _, start := range occurrences(text, "://") {
		end := skip(text, start, inAuthority)
		at := strings.LastIndexByte(text[start:end], '@')
		if at < 0 {
			continue
		}
		user, password, _ := strings.Cut(text[start:start+at], ":")
		if password != "" && !reference(password) {
			found = append(found, secretSpan(start+len(user)+1, start+at))
		}
		if len(user) >= shortestToken && all(user, isAlnum) && random(user) {
			found = append(found, secretSpan(start, start+len(user)))
		}
	}
	return found
}
