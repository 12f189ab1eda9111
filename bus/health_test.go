package bus

import "testing"

func TestServersBefore2123AreRefused(t *testing.T) {
	t.Parallel()
	for version, refused := range map[string]bool{
		"1.4.1": true, "2.11.17": true, "2.12.1": true, "2.12.2": true, "2.12.3-RC.5": true, "2.9.25": true,
		"2.12.3": false, "2.12.3+a-b": false, "2.12.4-RC.1": false, "2.12.10": false,
		"2.14.0-dev": false, "3.0.0": false,
	} {
		if problem := versionProblem(version); (problem != "") != refused {
			t.Errorf("%s: %q", version, problem)
		}
	}
}
