package projections_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/projections"
)

// replanTwice takes a goal through a decision, a refusal, a replan by the agent and one by a person.
func replanTwice(h *goaltest.History) {
	h.AddTodo("lexer")
	h.AddTodo("parser", "lexer")
	deciding := goaltest.Progress(true)
	deciding.Decisions = []events.Choice{{Text: "Use a generator", Evidence: []string{"It is quick"}}}
	h.Turn(deciding, events.Passed)
	h.Turn(goaltest.Progress(false), events.NotPassed)
	h.Do(aggregates.Replan{Constraint: "No generated code"})
	plan := &events.Plan{
		Supersede: []string{"decision-1", "parser"},
		Todos:     []events.PlannedTodo{{TodoID: "by-hand", Text: "Write it out"}},
	}
	h.Turn(events.Result{Kind: events.ValidatedProgress, Plan: plan}, events.Passed)
	h.Do(aggregates.AddDecision{Choice: events.Choice{Text: "Ship in March"}})
	h.Do(aggregates.Replan{Constraint: "Ship now", Supersede: []string{"decision-2"}, Todos: []string{"Tag a release"}})
}

func savedHead(t *testing.T, s *store.Store, h *goaltest.History) *store.Head {
	t.Helper()
	h.Save(s.Bus)
	head, err := s.Load(t.Context(), h.Goal.ID)
	if err != nil {
		t.Fatal(err)
	}
	return head
}

func TestHistoryAgreesWithEvidenceAtEveryDecision(t *testing.T) {
	t.Parallel()
	s, h := store.New(bustest.Connect(t), t.TempDir()), goaltest.New(t, "g", goaltest.Settings())
	var (
		history projections.History
		heads   []*store.Head
	)
	compare := func(head *store.Head) {
		want, wantErr := projections.EvidenceOf(t.Context(), observer(s), head)
		got, err := history.Evidence(t.Context(), s, head, want.Summary)
		wantJSON, _ := json.Marshal(want)
		gotJSON, _ := json.Marshal(got)
		if err != nil || wantErr != nil || string(gotJSON) != string(wantJSON) {
			t.Fatalf("at version %d (%v, %v):\n got %s\nwant %s", head.Version, err, wantErr, gotJSON, wantJSON)
		}
	}
	h.Decided = func() {
		heads = append(heads, savedHead(t, s, h))
		compare(heads[len(heads)-1])
	}
	replanTwice(h)
	h.Forge("g-turn-1", &events.TurnUndone{TodoID: "lexer"})
	h.Forge("g-turn-9", &events.QuotaDebited{Slots: 1}) // breaks a rule, and so is void
	h.Start()
	for _, past := range slices.Backward(heads) {
		compare(past)
	}
}

func TestSpendIsThinnedButExact(t *testing.T) {
	t.Parallel()
	s, h := store.New(bustest.Connect(t), t.TempDir()), goaltest.New(t, "g", goaltest.Settings())
	byTime := map[events.Time]state.Ledger{h.Goal.Updated: {}}
	h.Decided = func() { byTime[h.Goal.Updated] = h.Goal.Ledger }
	h.AddTodo("todo-1")
	for range 100 {
		h.Turn(goaltest.Progress(false), events.Passed)
	}
	early := savedHead(t, s, h)
	h.Turn(goaltest.Progress(false), events.Passed)

	var history projections.History
	for _, head := range []*store.Head{savedHead(t, s, h), early} {
		series, err := history.Spend(t.Context(), s, head, 20)
		if err != nil || len(series) > 20 || len(series) < 15 || series[0].Version != 1 ||
			series[len(series)-1].Version != head.Version {
			t.Fatalf("the series does not span the goal in up to 20 points: %+v, %v", series, err)
		}
		for _, point := range series {
			if want := byTime[point.Time]; point.Slots != want.Slots || point.Tokens != want.Tokens {
				t.Errorf("%+v, but the ledger had %d slots and %d tokens", point, want.Slots, want.Tokens)
			}
		}
	}
}

func graphAfter(t *testing.T, h *goaltest.History, offset, limit int) (projections.Graph, []string) {
	t.Helper()
	s := store.New(bustest.Connect(t), t.TempDir())
	evidence, err := projections.EvidenceOf(t.Context(), observer(s), savedHead(t, s, h))
	if err != nil {
		t.Fatal(err)
	}
	graph := projections.GraphOf(evidence, offset, limit)
	var edges []string
	for _, edge := range graph.Edges {
		from := slices.IndexFunc(graph.Nodes, func(node projections.Node) bool { return node.Key == edge.From })
		to := slices.IndexFunc(graph.Nodes, func(node projections.Node) bool { return node.Key == edge.To })
		if from < 0 || to <= from {
			t.Errorf("%+v does not lead from a node to a later one", edge)
		}
		edges = append(edges, fmt.Sprint(edge.From, " ", edge.Kind, " ", edge.To))
	}
	return graph, edges
}

func TestGraphLinksCausesToSuccessors(t *testing.T) {
	t.Parallel()
	h := goaltest.New(t, "g", goaltest.Settings())
	replanTwice(h)
	want := []string{
		"objective led_to todo:lexer",
		"todo:lexer led_to turn:g-turn-1",
		"turn:g-turn-1 led_to decision:decision-1",
		"objective led_to todo:parser",
		"todo:parser led_to turn:g-turn-2",
		"objective led_to constraint:constraint-1",
		"constraint:constraint-1 led_to turn:g-turn-3",
		"turn:g-turn-3 led_to plan:plan-1",
		"decision:decision-1 superseded_by plan:plan-1",
		"todo:parser superseded_by plan:plan-1",
		"plan:plan-1 led_to todo:by-hand",
		"objective led_to decision:decision-2",
		"objective led_to constraint:constraint-2",
		"constraint:constraint-2 led_to plan:plan-2",
		"decision:decision-2 superseded_by plan:plan-2",
		"plan:plan-2 led_to todo:todo-4",
	}
	if _, edges := graphAfter(t, h, 0, 100); !slices.Equal(edges, want) {
		t.Errorf("got %q\nwant %q", edges, want)
	}
}

func TestGraphFoldsTurnsAndKeepsWhatAPlanSuperseded(t *testing.T) {
	t.Parallel()
	h := goaltest.New(t, "g", goaltest.Settings())
	for n := range 30 {
		h.AddTodo(fmt.Sprint("t", n))
		for turn := range 6 {
			result := goaltest.Progress(turn == 5)
			result.Decisions = []events.Choice{{Text: fmt.Sprint("Choice ", n, turn)}}
			h.Turn(result, events.Passed)
		}
	}
	h.Do(aggregates.Replan{Constraint: "Think again", Supersede: []string{"decision-4"}, Todos: []string{"Redo it"}})

	graph, edges := graphAfter(t, h, -1, 5)
	for _, want := range []string{
		"todo:t0 led_to turns:g-turn-1", "turns:g-turn-1 led_to turn:g-turn-5",
		"turns:g-turn-1 led_to decision:decision-4",
		"decision:decision-4 superseded_by plan:plan-1",
		"turn:g-turn-6 led_to decisions:t0", "objective led_to todo:t29",
	} {
		if !slices.Contains(edges, want) {
			t.Errorf("no edge %q among %q", want, edges)
		}
	}
	if graph.Total != 33 || graph.Offset != 27 || len(graph.Nodes) > 40 ||
		slices.Contains(edges, "objective led_to todo:t1") {
		t.Errorf("%d nodes from step %d of %d", len(graph.Nodes), graph.Offset, graph.Total)
	}
}

func TestSpendRunsForwardThoughAClockWasAhead(t *testing.T) {
	t.Parallel()
	s, h := store.New(bustest.Connect(t), t.TempDir()), goaltest.New(t, "g", goaltest.Settings())
	h.AddTodo("todo-1")
	for n := range 40 {
		right := h.Now
		if n == 10 {
			h.Now = right.Add(30 * 24 * time.Hour)
		}
		h.Turn(goaltest.Progress(false), events.Passed)
		h.Now = right.Add(time.Minute)
		h.Goal.Updated = h.Now
	}
	h.Forge("", &events.GoalPaused{})
	head := savedHead(t, s, h)
	series, err := new(projections.History).Spend(t.Context(), s, head, 20)
	byTime := func(a, b projections.Spend) int { return cmp.Compare(a.Time, b.Time) }
	if err != nil || len(series) > 20 || !slices.IsSortedFunc(series, byTime) || series[len(series)-1].Slots != 40 {
		t.Errorf("got %+v, %v", series, err)
	}
}

func observer(s *store.Store) *projections.Observer {
	return &projections.Observer{
		Store:    s,
		Provider: func(host events.Host) string { return string(host.Kind) },
	}
}
