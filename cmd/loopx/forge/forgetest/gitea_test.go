package forgetest

import (
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"

	"loopx/cmd/loopx/forge"
)

func TestTeamThatOnlyReadsPassesForNoWriter(t *testing.T) {
	t.Parallel()
	repo := Gitea(t)
	g := repo.Actions.(*giteaRepo)
	admin := g.as(Owner)
	org := "org-" + g.name
	_, _, err := admin.CreateOrg(gitea.CreateOrgOption{Name: org})
	check(t, err)
	created, _, err := admin.CreateOrgRepo(org, gitea.CreateRepoOption{Name: "shop"})
	check(t, err)
	addTeam := func(mode gitea.AccessMode, users ...string) {
		team, _, err := admin.CreateTeam(org, gitea.CreateTeamOption{
			Name: string(mode), Permission: mode, IncludesAllRepositories: true,
			Units: []gitea.RepoUnitType{gitea.RepoUnitCode, gitea.RepoUnitPulls},
		})
		check(t, err)
		for _, user := range users {
			_, err := admin.AddTeamMember(team.ID, user)
			check(t, err)
		}
	}
	mayWrite := func(user string) (bool, error) {
		client, err := forge.ForRemote(t.Context(), created.CloneURL, repo.Getenv)
		check(t, err)
		return client.MayWrite(t.Context(), user)
	}
	addTeam(gitea.AccessModeWrite, Bot, Writer)
	if may, err := mayWrite(Writer); !may || err != nil {
		t.Errorf("a writer: %t, %v", may, err)
	}
	addTeam(gitea.AccessModeRead, Stranger)
	if may, err := mayWrite(Stranger); may || err == nil || !strings.Contains(err.Error(), "read:organization") {
		t.Errorf("a reader: %t, %v", may, err)
	}
	repo.Env = append(repo.Env, "GITEA_TOKEN="+g.server.tokens[Owner])
	for user, want := range map[string]bool{Writer: true, Stranger: false} {
		if may, err := mayWrite(user); may != want || err != nil {
			t.Errorf("%s, to an administrator: %t, %v", user, may, err)
		}
	}
}
