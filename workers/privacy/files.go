package privacy

import (
	"path"
	"slices"
	"strings"
)

var (
	secretFiles = strings.Fields(`.npmrc .netrc _netrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .dockercfg
		.s3cfg .boto .vault-token .envrc .dev.vars credentials .credentials kubeconfig .secrets`)
	secretPaths      = strings.Fields(`.docker/config.json .kube/config gh/hosts.yml .codex/auth.json`)
	secretExtensions = strings.Fields(`.key .p12 .pfx .p8 .ppk .jks .keystore .kdbx .creds .nk .tfstate .keytab`)
	// A file named for secrets holds them only if it is data: credentials.go is source code.
	secretStems = strings.Fields(`credentials secrets secret client_secret service-account service_account
		serviceaccount application_default_credentials`)
	dataExtensions = strings.Fields(`.json .yaml .yml .toml .ini .txt .csv .properties`)
	sshKeys        = strings.Fields(`id_rsa id_dsa id_ecdsa id_ed25519`)
	exampleWords   = strings.Fields(`example examples sample samples template tmpl tpl dist default defaults schema`)
	publicPEMWords = strings.Fields(`cert certs certificate cacert ca crt chain fullchain bundle pub public pubkey csr`)
	// These say what a file is even when it is named like .env: .env.d.ts, .env.md.
	sourceExtensions = strings.Fields(`.js .mjs .cjs .ts .py .go .rb .md`)
)

// SecretFile reports whether a slash-separated, project-relative path looks as if it holds secrets.
func SecretFile(file string) bool {
	file = strings.ToLower(file)
	name := path.Base(file)
	extension := path.Ext(name)
	stem := strings.TrimPrefix(strings.TrimSuffix(name, extension), ".")
	namedForSecrets := slices.Contains(secretStems, stem) || strings.HasPrefix(stem, "client_secret_")
	switch {
	case envFile(name), slices.Contains(secretFiles, name):
		return true
	case slices.Contains(dataExtensions, extension) && namedForSecrets:
		return true
	case slices.Contains(secretPaths, path.Base(path.Dir(file))+"/"+name):
		return true
	case extension == ".pem":
		privateKey := hasWord(stem, []string{"key"}) && !hasWord(stem, []string{"pub", "public"})
		harmless := hasWord(stem, publicPEMWords) || hasWord(stem, exampleWords)
		return strings.Contains(stem, "priv") || privateKey || !harmless
	case extension == "":
		return slices.ContainsFunc(sshKeys, func(key string) bool { return strings.HasPrefix(name, key) })
	default:
		return slices.Contains(secretExtensions, extension) && !hasWord(stem, exampleWords)
	}
}

// envFile reports whether a lower-case file name is .env or a variant of it that holds real values.
func envFile(name string) bool {
	variant := strings.HasSuffix(name, ".env") || hasAnyPrefix(name, ".env.", ".env-", ".env_")
	return variant && !hasWord(name, exampleWords) && !slices.Contains(sourceExtensions, path.Ext(name))
}

func hasWord(name string, among []string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(among, word) })
}
