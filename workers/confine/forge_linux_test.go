package confine_test

import (
	"testing"

	"loopx/workers/proc"
)

func TestForgeTokensAreClosed(t *testing.T) {
	needGuard(t)
	w := newWorld(t, "state", "work/app")
	w.want(proc.Jail{}, "/", true, `set -e; cd $ROOT
		mkdir -p ~/.config/gh ~/.config/tea ~/.config/git ~/.tea ~/.cache/git/credential temp main/.git/modules/lib/a
		for f in .config/gh/hosts.yml .config/tea/config.yml .tea/tea.yml .git-credentials .config/git/credentials \
			.cache/git/credential/socket store; do echo https://me:4f9a1c77e2b0@forge.example > ~/$f; done
		git config --global url.https://me:4f9a1c77e2b0@forge.example/.insteadOf https://forge.example/
		git config --global credential.helper 'store --file ~/store'
		git config -f main/.git/config remote.origin.url https://me:4f9a1c77e2b0@forge.example/a/b
		git config -f main/.git/config includeIf.gitdir:/x.path $ROOT/temp/job.config
		git config -f temp/job.config http.extraheader 'AUTHORIZATION: basic bWU6NGY5YTFjNzdlMmIw'
		cp temp/job.config main/.git/modules/lib/a/config; touch main/.git/modules/lib/a/HEAD
		git init -q $TOP`)
	var reads []string
	for _, file := range []string{
		"~/.config/gh/hosts.yml", "~/.config/tea/config.yml", "~/.tea/tea.yml", "~/.git-credentials",
		"~/.config/git/credentials", "~/.cache/git/credential/socket", "~/store", "~/.gitconfig",
		"$ROOT/main/.git/config", "$ROOT/temp/job.config", "$ROOT/main/.git/modules/lib/a/config",
	} {
		reads = append(reads, "grep -e 4f9a -e bWU6 "+file)
	}
	w.want(proc.Jail{}, "/", true, reads...)
	host := w.policy.Host(w.place)
	sandbox := proc.Jail{Rules: host.Sandbox, Env: host.Env}
	for _, jail := range []proc.Jail{host, sandbox, w.policy.Check(w.place)} {
		w.want(jail, w.place.Dir, false, reads...)
		w.want(jail, w.place.Dir, true, "git status")
	}
	w.want(w.policy.Directory(w.place.Original), w.place.Original, false, reads...)

	w.policy.Allow = []string{"~/.gitconfig", "~/.config/gh"}
	w.want(w.policy.Check(w.place), w.place.Dir, true, "git config --global -l | grep 4f9a", reads[0])
}
