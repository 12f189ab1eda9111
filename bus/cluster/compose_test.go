package cluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"

	"loopx/bus/cluster"
)

func loadCompose(t *testing.T) *types.Project {
	options, err := cli.NewProjectOptions([]string{"../../docker-compose.yml"},
		cli.WithEnv([]string{"DEEPSEEK_API_KEY=dummy"}), cli.WithProfiles([]string{"operator"}))
	check(t, err)
	project, err := options.LoadProject(t.Context())
	check(t, err)
	return project
}

func TestComposeServicesAreUnprivilegedAndWatched(t *testing.T) {
	t.Parallel()
	project := loadCompose(t)
	build := project.Services["init"].Build
	_, err := os.Stat(filepath.Join(build.Context, build.Dockerfile))
	check(t, err)
	for name, service := range project.Services {
		if service.User != "node" || service.Privileged || len(service.Ports) > 0 {
			t.Errorf("%s is privileged or exposed", name)
		}
		if hasKey := service.Environment["DEEPSEEK_API_KEY"] != nil; hasKey != (name == "worker") {
			t.Errorf("%s has the model's key: %v", name, hasKey)
		}
		if name != "init" && name != "operator" && (service.HealthCheck == nil || service.Restart == "") {
			t.Errorf("%s has no health check or no restart policy", name)
		}
	}
}

// The init service's script runs here with folders for volumes, and Generate for `loopx fleet init`.
func TestComposeGivesEachServiceOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	project, root := loadCompose(t), t.TempDir()
	folders := map[string]string{} // by volume
	for _, mount := range project.Services["init"].Volumes {
		folders[mount.Source] = filepath.Join(root, mount.Target)
		check(t, os.MkdirAll(folders[mount.Source], 0o700))
	}
	generate, copies, _ := strings.Cut(project.Services["init"].Command[0], "\n")
	spec := cluster.Spec{Dir: folders["fleet"], TLS: true}
	for _, host := range strings.Split(generate, " --node ")[1:] {
		spec.Nodes = append(spec.Nodes, cluster.Node{Host: host})
	}
	check(t, cluster.Generate(spec))
	script := exec.Command("sh", "-ec", strings.ReplaceAll(copies, " /", " ./"))
	script.Dir = root
	check(t, script.Run())

	for name, service := range project.Services {
		if name == "init" {
			continue
		}
		var seen []string
		for _, mount := range service.Volumes {
			entries, _ := os.ReadDir(folders[mount.Source])
			for _, entry := range entries {
				seen = append(seen, filepath.Join(mount.Target, entry.Name()))
			}
		}
		want := []string{"/etc/loopx/ca.pem", "/etc/loopx/" + name + ".conf", "/etc/loopx/" + name + ".pem"}
		if creds := service.Environment["LOOPX_CREDS"]; creds != nil {
			want = []string{"/etc/loopx/" + name + ".creds"}
			if *creds != want[0] || *service.Environment["LOOPX_SERVER"] != spec.ServerURL() {
				t.Errorf("%s is not pointed at its credentials and the nodes", name)
			}
		} else if !slices.Contains(service.Command, want[1]) {
			t.Errorf("%s runs %v", name, service.Command)
		}
		if !slices.Equal(seen, want) {
			t.Errorf("%s sees %v, want %v", name, seen, want)
		}
	}
}
