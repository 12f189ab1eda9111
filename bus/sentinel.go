package bus

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	probeEvery = time.Second
	// probeWait is how long a probe's answer may take on a link that is not busy.
	probeWait = 750 * time.Millisecond
	// A socket that shows no sign of life is given up after shortestSilence. What was written before the probe
	// adds the time that it takes at slowestRate, in bytes a second, up to longestSilence.
	shortestSilence = 7 * time.Second
	longestSilence  = 11 * time.Second
	slowestRate     = 64 << 10
)

// A sentinel watches over the connection to an external bus. It asks the log's leader each second whether it has
// the majority. If no such answer comes through this node and one comes through another, it moves there.
// During an election none comes through any, so nobody moves.
type sentinel struct {
	bus   *Bus
	login []nats.Option
	wire  wire
	// admitted is set once Connect has checked the log.
	admitted atomic.Bool
	servers  atomic.Pointer[[]string]

	mu       sync.Mutex
	trouble  error
	regained time.Time // when the last trouble ended
	wanted   string    // the server to try first at the next reconnect
	endTrial context.CancelFunc

	// Only run touches these.
	heard     time.Time // the last probe that found a majority
	logless   time.Time // since when the probes have found no log
	delivered uint64    // what the wire had written before the last probe that was answered
}

func newSentinel(b *Bus, login []nats.Option) *sentinel {
	return &sentinel{bus: b, login: login, endTrial: func() {}}
}

// options are those of the connection that it watches.
func (s *sentinel) options() []nats.Option {
	return slices.Concat(s.login, []nats.Option{
		nats.SetCustomDialer(&s.wire),
		// The library's pings take a pong that is queued behind megabytes for a dead server.
		nats.PingInterval(time.Hour),
		nats.DisconnectErrHandler(func(_ *nats.Conn, cause error) { s.disconnected(cause) }),
		nats.ReconnectHandler(func(*nats.Conn) { s.reconnected() }),
		nats.ReconnectToServer(s.pick),
	})
}

func (s *sentinel) disconnected(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endTrial()
	s.bus.link.down(cause)
}

// reconnected begins the next session once the log is known to be the same, and no older.
func (s *sentinel) reconnected() {
	s.mu.Lock()
	defer s.mu.Unlock()
	trial, end := context.WithCancel(s.bus.link.life)
	s.endTrial = end
	go func() {
		defer end()
		for s.admitted.Load() && !s.readmit(onTrial(trial)) {
			if Sleep(trial, probeWait) != nil {
				return
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if trial.Err() == nil {
			s.trouble = nil
			s.bus.link.up()
		}
	}()
}

// readmit reports whether the log may be used, and ends the link if it never may.
func (s *sentinel) readmit(ctx context.Context) bool {
	err := s.bus.admit(ctx)
	if errors.Is(err, ErrDamaged) || errors.Is(err, errReplaced) {
		s.bus.link.end(err)
	}
	return err == nil
}

func (s *sentinel) pick(pool []nats.Server, _ nats.ServerInfo) (*nats.Server, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.wanted
	s.wanted = ""
	for _, server := range pool {
		if server.URL.Host == wanted {
			return &server, 0
		}
	}
	return nil, 0
}

func (s *sentinel) outage() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble != nil {
		return s.trouble
	}
	return s.bus.link.fault()
}

func (s *sentinel) report(trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble != nil && trouble == nil {
		s.regained = time.Now()
	}
	s.trouble = trouble
}

// lastRegained returns when this process last came back into touch with the others.
func (s *sentinel) lastRegained() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return later(s.regained, s.bus.link.lastReconnect())
}

// run returns when the link ends.
func (s *sentinel) run() {
	life := s.bus.link.life
	s.noteServers()
	for pause := probeEvery; Sleep(life, pause) == nil; {
		pause = probeEvery
		if !errors.Is(s.check(life), errNoMajority) {
			continue
		}
		pause = probeEvery / 2
		better := s.betterServer(life)
		// An election may have ended meanwhile, and this node needs a moment to hear of it.
		if better == "" || Sleep(life, probeWait/3) != nil || !errors.Is(s.check(life), errNoMajority) {
			continue
		}
		s.mu.Lock()
		s.wanted = better
		s.mu.Unlock()
		s.wire.cut()
	}
}

// check probes through this process's own connection, and returns the trouble that it has.
func (s *sentinel) check(ctx context.Context) error {
	highest := s.bus.witness.highest.Load()
	log, err := s.probe(ctx)
	s.checkLogless(err)
	var trouble error
	switch {
	case errors.Is(err, errOutOfReach):
		trouble = err
	case err == nil && hasMajority(log, majorityLease):
		s.heard = time.Now()
		s.checkLog(ctx, log, highest)
	case !s.bus.clustered.Load():
		// There is no majority to lose, and requests say what is wrong.
	case err == nil || time.Since(s.heard) > majorityLease:
		trouble = errNoMajority
	default:
		return nil // One lost probe is too little to go by.
	}
	s.report(trouble)
	return trouble
}

// checkLog looks closer if the log seems to have lost something since highest was stored.
func (s *sentinel) checkLog(ctx context.Context, log *jetstream.StreamInfo, highest uint64) {
	if !s.admitted.Load() || s.bus.salvaging {
		return
	}
	s.bus.holes.inLeader.Store(missing(log) > 0)
	if missing(log) > 0 || log.State.LastSeq < highest || string(idOf(log)) != s.bus.ID() {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		s.readmit(ctx)
	}
}

// checkLogless ends the link if the log has been gone for longer than a start or an election explains.
func (s *sentinel) checkLogless(err error) {
	limit := answerTimeout
	if s.bus.clustered.Load() {
		limit = patience
	}
	switch {
	case !hasCode(err, jetstream.JSErrCodeStreamNotFound) || !s.admitted.Load() || s.bus.salvaging:
		s.logless = time.Time{}
	case s.logless.IsZero():
		s.logless = time.Now()
	case time.Since(s.logless) > limit:
		s.bus.link.end(damaged("the server no longer has the log"))
	}
}

// probe asks for the log's state. It fails with errOutOfReach if the connection is down, or cuts it and does so
// if it carries nothing.
func (s *sentinel) probe(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	written := s.wire.written.Load()
	sending := time.Duration(written-s.delivered) * time.Second / slowestRate
	var log *jetstream.StreamInfo
	done := make(chan error, 1)
	go func() {
		var err error
		log, err = s.ask(ctx)
		done <- err
	}()
	// Counting ticks leaves out any time for which this process was frozen.
	const tick = time.Second / 4
	var silence time.Duration
	for signs := s.wire.signs.Load(); silence < min(shortestSilence+sending, longestSilence); {
		select {
		case err := <-done:
			s.delivered = written
			return log, err
		case <-time.After(tick):
		}
		silence += tick
		if now := s.wire.signs.Load(); now != signs {
			signs = now
			silence = 0
		}
		if silence > majorityLease+sending {
			s.report(errOutOfReach)
		}
	}
	s.wire.cut()
	return nil, errOutOfReach
}

// ask waits for an answer as long as the link is busy with what was ahead of it, which a ping shows:
// first on the way there, and then on the way back.
func (s *sentinel) ask(ctx context.Context) (*jetstream.StreamInfo, error) {
	conn := s.bus.conn
	if !conn.IsConnected() {
		return nil, errOutOfReach
	}
	s.noteServers()
	ctx, giveUp := context.WithTimeout(ctx, 24*time.Hour) // The library wants a deadline.
	defer giveUp()
	go func() {
		defer giveUp()
		for range 2 {
			if Sleep(ctx, probeWait) != nil || conn.FlushWithContext(ctx) != nil {
				return
			}
		}
		_ = Sleep(ctx, probeWait/10) // Pongs overtake messages within the library.
	}()
	log, err := describe(ctx, conn, infoQuery{})
	if err != nil && !conn.IsConnected() {
		return nil, errOutOfReach
	}
	return log, err
}

// noteServers keeps the URLs of the nodes that were given or heard of, with the login of the present one.
func (s *sentinel) noteServers() {
	present, err := url.Parse(s.bus.conn.ConnectedUrl())
	var servers []string
	for _, server := range s.bus.conn.Servers() {
		if other, otherErr := url.Parse(server); err == nil && otherErr == nil {
			other.User = present.User
			servers = append(servers, other.String())
		}
	}
	s.servers.Store(&servers)
}

// betterServer returns the address of a node through which a leader with the majority answers, or "".
// The present one is tried too, as its address may be that of a load balancer.
func (s *sentinel) betterServer(ctx context.Context) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	servers := *s.servers.Load()
	answers := make(chan string, len(servers))
	for _, server := range servers {
		go func() { answers <- s.visit(ctx, server) }()
	}
	for range servers {
		if address := <-answers; address != "" {
			return address
		}
	}
	return ""
}

func (s *sentinel) visit(ctx context.Context, server string) (address string) {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(server, slices.Concat(s.login, []nats.Option{nats.NoReconnect(), quiet})...)
	if err != nil {
		return ""
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	log, err := describe(ctx, conn, infoQuery{})
	reached, parseErr := url.Parse(conn.ConnectedUrl())
	// A leader that has just been cut off is still within its lease, so ask for the latest heartbeat.
	if err != nil || parseErr != nil || !hasMajority(log, 2*probeWait) {
		return ""
	}
	return reached.Host
}
