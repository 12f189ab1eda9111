// Package privacy keeps secrets away from the commands that loopx runs, and out of what it stores.
package privacy

import (
	"net/url"
	"strings"
)

// Secret is a value that must not be stored, and the variable that it came from.
type Secret struct{ Name, Value string }

// Secrets returns, once each, the secret values in environ and in the project's .env files: the
// whole value of a variable with a secret-looking name, and the credential within any other, such
// as a URL's password. Values that innocent text could hold by chance are left out.
func Secrets(environ []string, project string) []Secret {
	var variables []Secret
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		variables = append(variables, Secret{name, value})
	}
	variables = append(variables, projectVariables(project)...)

	var secrets []Secret
	seen := map[string]bool{}
	for _, variable := range variables {
		for _, value := range secretParts(variable.Name, strings.TrimSpace(variable.Value)) {
			if !seen[value] && distinctive(value) {
				seen[value] = true
				secrets = append(secrets, Secret{variable.Name, value})
			}
		}
	}
	return secrets
}

func secretParts(name, value string) (parts []string) {
	if secretVariable(name) && !localURL(value) {
		parts = append(parts, value)
	}
	for _, found := range credentials(value) {
		part := value[found.start:found.end]
		parts = append(parts, part)
		if decoded, err := url.PathUnescape(part); err == nil {
			parts = append(parts, decoded)
		}
	}
	return parts
}

func localURL(value string) bool {
	_, rest, _ := strings.Cut(value, "://")
	return hasAnyPrefix(rest, "localhost", "127.0.0.1")
}
