package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// serverFactsSubject is where a server that loopx configured tells its settings.
const serverFactsSubject = "loopx.servers"

// Health describes the server behind the bus.
type Health struct {
	URL      string `json:"url"`
	Embedded bool   `json:"embedded"`
	Version  string `json:"version"`
	Replicas int    `json:"replicas"`
	// Leader is the node that leads the log. It is empty on a single server.
	Leader string `json:"leader,omitempty"`
	// Problems are the ways in which this server could lose acknowledged events.
	Problems []string `json:"problems"`
}

// Inspect reports on the server.
func (b *Bus) Inspect(ctx context.Context) (Health, error) {
	stream, err := call(ctx, b, b.findLog)
	if err != nil {
		return Health{}, fmt.Errorf("inspect the bus: %w", err)
	}
	log := stream.CachedInfo()
	health := Health{
		URL: b.conn.ConnectedUrlRedacted(), Version: b.conn.ConnectedServerVersion(),
		Replicas: log.Config.Replicas, Problems: []string{},
	}
	if b.embedded != nil {
		health.URL = b.embedded.login.Load().URL()
		health.Embedded = true
	}
	if problem := versionProblem(health.Version); problem != "" {
		health.Problems = append(health.Problems, problem)
	}
	if problem := b.payloadProblem(); problem != "" {
		health.Problems = append(health.Problems, problem)
	}
	if log.Config.PersistMode == jetstream.AsyncPersistMode || log.Config.Storage != jetstream.FileStorage {
		health.Problems = append(health.Problems,
			"the log is kept in memory or in async persist mode, so a crash loses events: "+
				"export the goals and import them on a new bus")
	}
	if b.clustered.Load() && log.Cluster != nil {
		health.Leader = log.Cluster.Leader
		for _, replica := range log.Cluster.Replicas {
			if replica.Offline {
				health.Problems = append(health.Problems, "node "+replica.Name+" is offline: start it again")
			}
		}
	}
	health.Problems = append(health.Problems, b.Damage()...)
	problems, err := b.syncProblems(ctx, health.Replicas)
	health.Problems = append(health.Problems, problems...)
	return health, err
}

// oldestServer has atomic batches, and does not deadlock under a batched read as 2.12.1 does.
var oldestServer = []int{2, 12, 3}

func versionProblem(version string) string {
	number := make([]int, len(oldestServer))
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &number[0], &number[1], &number[2]); err != nil {
		return ""
	}
	release, _, _ := strings.Cut(version, "+")
	order := slices.Compare(number, oldestServer)
	if order > 0 || order == 0 && !strings.Contains(release, "-") {
		return ""
	}
	return fmt.Sprintf("NATS %s is too old: loopx needs 2.12.3 or later, "+
		"since earlier servers lack atomic batches or may deadlock under its reads", version)
}

// syncProblems asks the servers whether they sync each write.
func (b *Bus) syncProblems(ctx context.Context, servers int) ([]string, error) {
	const remedy = "set `sync_interval: always` in its jetstream block, or a power cut loses acknowledged events"
	in, err := b.openInbox(ctx, servers)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := in.send(ctx, &nats.Msg{Subject: serverFactsSubject}); err != nil {
		return nil, err
	}
	var problems []string
	for answers := range servers {
		msg, err := in.next(ctx, frozenAfter)
		if err != nil {
			return nil, err
		}
		var facts struct {
			Server struct{ Name string }
			Data   struct {
				JetStream struct {
					Config struct {
						SyncAlways bool `json:"sync_always"`
					}
				}
			}
		}
		told := msg != nil && json.Unmarshal(msg.Data, &facts) == nil
		if !told {
			if answers == 0 {
				problems = append(problems, "could not tell whether the server syncs each write: "+remedy)
			}
			break
		}
		if !facts.Data.JetStream.Config.SyncAlways {
			problems = append(problems, "server "+facts.Server.Name+" does not sync each write: "+remedy)
		}
	}
	return problems, nil
}
