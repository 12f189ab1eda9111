package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A node is a NATS server that runs in this process.
type node struct {
	*server.Server
	log *nodeLog
}

func parseConfig(config []byte) (*server.Options, error) {
	options := &server.Options{NoSigs: true}
	return options, options.ProcessConfigString(string(config))
}

func startNode(ctx context.Context, config []byte, logTo io.Writer, verbose bool) (*node, error) {
	options, err := parseConfig(config)
	if err != nil {
		return nil, err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	logger := &nodeLog{out: log.New(logTo, "", log.LstdFlags), verbose: verbose, trouble: make(chan struct{}, 1)}
	n := &node{s, logger}
	s.SetLogger(n.log, false, false)
	s.Start()
	// The server's own wait polls every 25 ms, which the first command would feel.
	for !s.ReadyForConnections(time.Millisecond) {
		if n.log.fatal.Load() || ctx.Err() != nil {
			n.stop()
			return nil, cmp.Or(ctx.Err(), n.log.lastError())
		}
	}
	return n, nil
}

func (n *node) stop() {
	n.Shutdown()
	n.WaitForShutdown()
}

func (n *node) storeFailed() bool { return n.log.writeFailed.Load() || !n.JetStreamEnabled() }

// nodeLog is the server's logger. Some failures are told to nothing else.
type nodeLog struct {
	out     *log.Logger
	verbose bool

	trouble            chan struct{} // signals a failed write
	fatal, writeFailed atomic.Bool
	last               atomic.Pointer[string]
	// beforeCut, if set, is called when the server has met a bad record and is about to cut its file off there.
	beforeCut atomic.Pointer[func()]
}

func (l *nodeLog) lastError() error {
	if last := l.last.Load(); last != nil {
		return errors.New(*last)
	}
	return nil
}

func (l *nodeLog) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	l.fatal.Store(true)
}

func (l *nodeLog) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.last.Store(&text)
	l.out.Print("error: ", text)
	// Streams, consumers and the cluster say so. The same words from a file store alone are about a
	// batch's scratch space, which the next batch makes anew.
	if !strings.HasPrefix(format, "JetStream") || !strings.Contains(format, "critical write error") {
		return
	}
	if told := l.writeFailed.Swap(true); !told {
		l.trouble <- struct{}{}
	}
}

func (l *nodeLog) Warnf(format string, v ...any) {
	// The embedded server's passwords are made at each start, or are read-only.
	if l.verbose || !strings.HasPrefix(format, "Plaintext passwords") {
		l.out.Printf("warning: "+format, v...)
	}
	if beforeCut := l.beforeCut.Load(); beforeCut != nil && strings.Contains(format, "corrupt record state") {
		(*beforeCut)()
	}
}

func (l *nodeLog) Noticef(format string, v ...any) {
	if l.verbose {
		l.out.Printf(format, v...)
	}
}

func (*nodeLog) Debugf(string, ...any) {}
func (*nodeLog) Tracef(string, ...any) {}
