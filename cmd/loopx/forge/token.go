package forge

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"loopx/workers/proc"
)

// The variables that say which site a token is for. GitHub's and Gitea's CI set the last.
const (
	enterpriseSite = "GH_HOST"
	giteaSite      = "GITEA_SERVER_URL"
	jobSite        = "GITHUB_SERVER_URL"
)

var siteVariables = []string{giteaSite, enterpriseSite, jobSite}

// token is what loopx shows to one site.
type token struct {
	value string
	// source says where it came from, and advice how to give one if there is none.
	source, advice string
}

// findToken returns the token that is meant for a site. isRemote says that the project has a remote there, which ties
// a token to it unless a variable names another site.
func findToken(ctx context.Context, kind kind, site url.URL, isRemote bool, getenv func(string) string) token {
	if !private(site) {
		return token{advice: "loopx sends no token over plain http: use the forge's https address"}
	}
	names := func(variable string) bool { return namedSite(getenv(variable)) == site }
	tied := func(variable string) bool {
		return names(variable) || getenv(variable) == "" && (isRemote || names(jobSite))
	}
	var variables []string
	var advice string
	switch {
	case kind == kindGitea:
		advice = fmt.Sprintf("set GITEA_TOKEN, with %s=%s", giteaSite, &site)
		if tied(giteaSite) {
			variables = []string{"GITEA_TOKEN"}
		}
	case site.Host == githubHost:
		advice = "set GH_TOKEN, or run `gh auth login`"
		// In a job on another forge, these hold that forge's token.
		if getenv(jobSite) == "" {
			variables = []string{"GH_TOKEN", "GITHUB_TOKEN"}
		} else if !names(jobSite) {
			advice = "run `gh auth login`, or unset " + jobSite + ", which ties GH_TOKEN to another forge"
		}
	default:
		advice = fmt.Sprintf("set GH_ENTERPRISE_TOKEN, with %s=%s, or run `gh auth login`", enterpriseSite, site.Host)
		if tied(enterpriseSite) {
			variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
		}
	}
	if names(jobSite) || isCloud(site) && names(enterpriseSite) && getenv(jobSite) == "" {
		variables = append(variables, "GH_TOKEN", "GITHUB_TOKEN")
	}
	for _, variable := range variables {
		if value := strings.TrimSpace(getenv(variable)); value != "" {
			return token{value: value, source: "in " + variable}
		}
	}
	if kind == kindGitHub {
		if value := ask(ctx, getenv, "gh", "auth", "token", "--hostname", site.Host); value != "" {
			return token{value: value, source: "of `gh auth token`"}
		}
	}
	return token{advice: advice}
}

// ask returns what a program prints, or "" if it is missing or fails. It gets no variable with a token, which gh would
// hand out for any host.
func ask(ctx context.Context, getenv func(string) string, program string, args ...string) string {
	var env []string
	for _, name := range []string{
		"PATH", "HOME", "USER", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "GH_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS",
	} {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if getenv("PATH") == "" {
		return ""
	}
	path, err := proc.LookPath(program, "/", env)
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = env
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// basic is the token as git sends it.
func (t token) basic() string {
	return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + t.value))
}

// scrub takes the token out of what a forge says. A very short one would match innocent text.
func (t token) scrub(text string) string {
	const shortest, redacted = 8, "<redacted>"
	if len(t.value) < shortest {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, t.value, redacted), t.basic(), redacted)
}

// gitEnv keeps the settings that the environment already gives to git.
func (t token) gitEnv(at address, getenv func(string) string) []string {
	if t.value == "" {
		return nil
	}
	var env []string
	set := func(key, value string) {
		n := len(env) / 2
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value))
	}
	count, _ := strconv.Atoi(getenv("GIT_CONFIG_COUNT")) // it is usually unset
	for i := 0; i < count && getenv(fmt.Sprint("GIT_CONFIG_KEY_", i)) != ""; i++ {
		set(getenv(fmt.Sprint("GIT_CONFIG_KEY_", i)), getenv(fmt.Sprint("GIT_CONFIG_VALUE_", i)))
	}
	site := "http." + at.site.String() + "/"
	header := "Authorization: Basic " + t.basic()
	set(site+".extraHeader", "") // drops the one that a CI checkout left
	set(site+".extraHeader", header)
	set(site+".followRedirects", "false") // git would take the header along
	// Git LFS takes only the closest match. The links that the forge gives it for files bring a login of their own.
	lfs := site + at.owner + "/" + at.name + ".git/info/lfs"
	set(lfs+".extraHeader", "")
	set(lfs+"/objects/batch.extraHeader", header)
	set(lfs+"/locks.extraHeader", header)
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(env)/2))
}
