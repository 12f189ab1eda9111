package forge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// ErrTeams says that Gitea does not tell this token whether a user may write.
var ErrTeams = errors.New("a team may read this repository but not write to it, and Gitea tells only the " +
	"organisation's owners who is in which: use the token of one, with the right read:organization")

// MayWrite cannot rest on a user's permission: only administrators may ask for it, and it leaves out what a team may
// do with the code. Those who can be given an issue are all who may write, and the members of the repository's teams.
func (g *giteaRepo) MayWrite(ctx context.Context, user string) (bool, error) {
	if oddName(user) {
		return false, nil
	}
	api := g.api(ctx)
	level, _, err := api.CollaboratorPermission(g.owner, g.name, user)
	switch {
	case status(err) == http.StatusNotFound:
		return false, nil
	case err != nil && status(err) != http.StatusForbidden:
		return false, err
	case level != nil && writes(level.Permission):
		return true, nil
	}
	users, _, err := api.GetAssignees(g.owner, g.name)
	if err != nil || !slices.ContainsFunc(users, func(u *gitea.User) bool { return strings.EqualFold(login(u), user) }) {
		return false, err
	}
	teams, _, err := api.GetRepoTeams(g.owner, g.name)
	if status(err) == http.StatusMethodNotAllowed { // a person's repository has none
		return true, nil
	}
	if err != nil {
		return false, err
	}
	writing := slices.DeleteFunc(slices.Clone(teams), func(team *gitea.Team) bool {
		return team == nil || !writes(team.Permission) && !writes(gitea.AccessMode(team.UnitsMap["repo.code"]))
	})
	if len(writing) == len(teams) {
		return true, nil
	}
	member, err := inTeams(api, writing, user)
	if err == nil && !member && level == nil { // they may yet be a collaborator
		return false, ErrTeams
	}
	return member, err
}

func writes(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

func inTeams(api *gitea.Client, teams []*gitea.Team, user string) (bool, error) {
	var untold error
	for _, team := range teams {
		_, _, err := api.GetTeamMember(team.ID, user)
		switch {
		case err == nil:
			return true, nil
		case status(err) == http.StatusForbidden:
			untold = ErrTeams
		case status(err) != http.StatusNotFound:
			return false, err
		}
	}
	return false, untold
}
