package pr_test

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/forge/forgetest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

var everyRequest = flag.Bool("every-request", false, "kill loopx at each request to the forge in turn, which takes minutes")

// fault is what the proxy does to a request.
type fault int

const (
	pass fault = iota
	// killBefore keeps the request from the forge. killAfter lets the forge carry it out, and keeps the answer.
	killBefore
	killAfter
	// failAfter is killAfter with a 502 for the kill.
	failAfter
)

// proxy stands between loopx and the forge.
type proxy struct {
	forge http.Handler
	// choose is given the number of each request.
	choose func(n int, r *http.Request) fault

	mu               sync.Mutex
	process          *loopxtest.Process
	requests, faults int
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	chosen := p.choose(p.requests, r)
	if chosen == pass {
		p.forge.ServeHTTP(w, r)
		return
	}
	p.faults++
	if chosen != killBefore {
		p.forge.ServeHTTP(httptest.NewRecorder(), r)
	}
	if chosen != failAfter {
		_ = p.process.Kill() // it may have ended
	}
	w.WriteHeader(http.StatusBadGateway)
}

// finish runs loopx again until it is not killed.
func (p *proxy) finish(s scene, args ...string) {
	s.T.Helper()
	for {
		p.mu.Lock()
		process := s.Start(args...)
		p.process = process
		p.mu.Unlock()
		switch result := process.Wait(); result.Code {
		case 0:
			return
		case -1:
		default:
			s.T.Fatalf("loopx %v exited with %d:\n%s%s", args, result.Code, result.Stderr, result.Stdout)
		}
	}
}

func (s scene) behindProxy(choose func(int, *http.Request) fault) (scene, *proxy) {
	origin, err := url.Parse(s.repo.URL)
	s.check(err)
	reverse := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: origin.Scheme, Host: origin.Host})
	reverse.ErrorLog = log.New(io.Discard, "", 0)
	p := &proxy{forge: reverse, choose: choose}
	server := httptest.NewServer(p)
	s.T.Cleanup(server.Close)
	s.World = s.With("GITEA_SERVER_URL=" + server.URL)
	s.Git("remote", "set-url", "origin", server.URL+origin.Path)
	return s, p
}

func writes(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "git-upload-pack")
}

// survive goes from no pull request to a merged one, and wants everything to have happened once.
func survive(t *testing.T, choose func(int, *http.Request) fault) (faults int) {
	s, p := finished(t, forgetest.Gitea(t)).behindProxy(choose)
	p.finish(s, "pr")
	number := s.pull().Number
	s.repo.SetStatus(s.tip("loopx/g"), "lint", forge.Failed, "too quiet")
	s.repo.Comment(forgetest.Writer, number, "Sign it.")
	s.repo.Review(forgetest.Writer, number, "", forgetest.Line{Path: "greeting", Line: 1, Body: "Shout it."})
	p.finish(s, append([]string{"pr"}, settle...)...)
	s.repo.Merge(number)
	p.finish(s, "pr", "--watch")

	for _, reply := range []string{"Mended the lint.", "Signed.", "It shouts now."} {
		s.said(number, reply, 1)
		s.holds(s.pull().Body, reply)
	}
	equal(s, "the answers in the log", len(loopxtest.Payloads[*events.FeedbackAnswered](s.World, "g")), 3)
	equal(s, "the turns", s.Head("g").Counts.Turns, 4)
	files := s.repo.Git(s.repo.Clone(), "show", "main:greeting", "main:lint", "main:signature")
	equal(s, "the base's files", files, "HELLO\nmended\nsigned")
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

// Between a write and its event is where a kill could do harm.
func TestAKillAfterEveryWriteRepeatsNothing(t *testing.T) {
	t.Parallel()
	kills := survive(t, func(_ int, r *http.Request) fault {
		if writes(r) {
			return killAfter
		}
		return pass
	})
	// Two pushes, the opening, an edit and three replies.
	if kills != 7 {
		t.Errorf("loopx wrote %d times", kills)
	}
}

func TestAKillAtEachRequestInTurn(t *testing.T) {
	if !*everyRequest {
		t.Skip("it needs -every-request")
	}
	t.Parallel()
	type point struct {
		n     int
		fault fault
	}
	var points []point
	survive(t, func(n int, r *http.Request) fault {
		points = append(points, point{n, killBefore})
		if writes(r) {
			points = append(points, point{n, killAfter})
		}
		return pass
	})
	for _, at := range points {
		t.Run(fmt.Sprint(at.n, "-", at.fault), func(t *testing.T) {
			t.Parallel()
			kills := survive(t, func(n int, _ *http.Request) fault {
				if n == at.n {
					return at.fault
				}
				return pass
			})
			if kills != 1 {
				t.Errorf("it was killed %d times", kills)
			}
		})
	}
}

func TestAWatchOutlastsAForgeThatFails(t *testing.T) {
	t.Parallel()
	s, p := finished(t, forgetest.Gitea(t)).behindProxy(func(_ int, r *http.Request) fault {
		if writes(r) && r.Method == http.MethodPost {
			return failAfter
		}
		return pass
	})
	watch := s.Start("pr", "--watch", "--interval", "50ms")
	watch.Stderr.Await("Watching")
	number := s.pull().Number
	s.repo.Comment(forgetest.Writer, number, "Sign it.")
	s.Await("g", "FeedbackAnswered", 1)
	s.repo.Merge(number)
	equal(s, "the exit", watch.Wait().Code, 0)
	s.said(number, "Signed.", 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	equal(s, "the writes that failed", p.faults, 4)
}
