package privacy

import "strings"

// role is what a name says of the value that is assigned to it.
type role int

const (
	innocent   role = iota
	ambiguous       // "token" and "key" also name what lexers and maps deal in
	credential      // "password", "api_key"
	header          // "Authorization"
)

// roles is searched in order for the ending of a name, lower-cased and without separators.
var roles = []struct {
	role    role
	endings []string
}{
	{header, []string{"authorization"}},
	{credential, strings.Fields(`password passwd passphrase secret apikey accesskey secretkey privatekey accountkey
		secretkeybase authtoken accesstoken apitoken refreshtoken sessiontoken`)},
	{innocent, []string{"publickey", "pubkey", "bypass", "compass"}},
	{ambiguous, []string{"token", "key", "pass", "pwd", "auth"}},
}

func roleOf(name string) role {
	var buffer [16]byte
	start := len(buffer)
	for i := len(name) - 1; i >= 0 && start > 0; i-- {
		if isAlnum(name[i]) {
			start--
			buffer[start] = name[i] | 0x20
		}
	}
	ending := buffer[start:]
	if string(ending) == "key" || string(ending) == "pass" { // a map's key, a test's verdict
		return innocent
	}
	for _, entry := range roles {
		for _, suffix := range entry.endings {
			if len(suffix) <= len(ending) && string(ending[len(ending)-len(suffix):]) == suffix {
				return entry.role
			}
		}
	}
	return innocent
}

// assignments finds the literal in name=value, name: value, "name": "value" and the like.
func assignments(text string) (found []span) {
	for i := 0; i < len(text); i++ {
		if text[i] != '=' && text[i] != ':' {
			continue
		}
		nameEnd := skipBack(text, skipBack(text, i, isBlank), closesName)
		name := text[skipBack(text, nameEnd, isWord):nameEnd]
		role := roleOf(name)
		if role == innocent {
			continue
		}
		signEnd := skip(text, i, func(c byte) bool { return c == '=' || c == ':' || c == '>' })
		if text[i:signEnd] == "::" {
			continue
		}
		v := readValue(text, skip(text, signEnd, isBlank), role)
		v.tight = text[nameEnd:v.start] == "="
		if v.secret(name, role) {
			found = append(found, secretSpan(v.start, v.start+len(v.text)))
		}
		// A short value may hold another assignment. A long one is not read twice.
		i = signEnd - 1
		if !v.quoted && len(v.text) > 64 {
			i = v.start + len(v.text) - 1
		}
	}
	return found
}

func closesName(c byte) bool { return isQuote(c) || c == '\\' || c == ']' }
func inBareValue(c byte) bool {
	return c > ' ' && !isQuote(c) && !strings.ContainsRune(`\,;&)`, rune(c))
}

type value struct {
	text   string
	start  int
	quoted bool
	tight  bool // written name=value, as in a shell, a flag or a query
}

func readValue(text string, start int, role role) value {
	escaped := strings.HasPrefix(text[start:], `\"`) // JSON inside JSON
	if escaped {
		start++
	}
	var quote byte
	if start < len(text) && isQuote(text[start]) {
		quote = text[start]
		start++
	}
	if role == header {
		if scheme := skip(text, start, isLetter); strings.HasPrefix(text[scheme:], " ") {
			start = scheme + 1
		}
	}
	end := skip(text, start, inBareValue)
	if quote != 0 && !escaped && role != header {
		const longestLiteral = 4096
		line, _, _ := strings.Cut(text[start:min(start+longestLiteral, closingOrEnd(text, start, quote))], "\n")
		end = start + len(strings.ToValidUTF8(line, ""))
	}
	return value{text: text[start:end], start: start, quoted: quote != 0}
}

func closingOrEnd(text string, start int, quote byte) int {
	if end := closingQuote(text, start, quote); end >= 0 {
		return end
	}
	return len(text)
}

// secret tells a credential from code, prose and stand-ins. The less that the name and the syntax
// say, the more the value has to look like one.
func (v value) secret(name string, role role) bool {
	const shortest, long = 6, 16
	if len(v.text) < shortest || strings.Contains(v.text, " ") || v.code() || standIn(v.text) {
		return false
	}
	shouted := name == strings.ToUpper(name)
	switch {
	case role == header:
		return random(v.text) || strings.HasSuffix(v.text, "=") || len(v.text) >= long && all(v.text, isLetter)
	case role == credential && (v.quoted || v.tight && shouted):
		return true
	case role == credential:
		return random(v.text) && !secretWord(strings.TrimRight(strings.ToLower(v.text), "0123456789"))
	default:
		return random(v.text) && (len(v.text) >= long && count(v.text, isDigit) > 2 || v.tight && shouted)
	}
}

// code reports whether the value is an expression, or the name of a variable.
func (v value) code() bool {
	inConstant := func(c byte) bool { return c == '_' || isLetter(c) && !isLower(c) }
	constant := strings.Contains(v.text, "_") && all(v.text, inConstant)
	if v.quoted {
		return constant
	}
	selector := isLetter(v.text[0]) && all(v.text, isDotted) && strings.Contains(strings.TrimRight(v.text, "."), ".")
	return constant || selector || strings.ContainsAny(v.text, "([{<") || strings.Contains(v.text, "::")
}
