package bus_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"loopx/bus"
	"loopx/bus/bustest"
)

// slowRate takes over five seconds for a chunk, which is longer than the wait for an answer.
const (
	slowRate  = 100 << 10
	chunkSize = 512 << 10
)

// behindProxy returns a connection by way of a proxy, and a direct one to the same server.
func behindProxy(t *testing.T, url string) (proxy *bustest.Link, far, near *bus.Bus) {
	slow(t)
	t.Parallel()
	proxy = bustest.NewLink(t, url)
	return proxy, bustest.Join(t, bus.Options{Server: proxy.URL}), bustest.Join(t, bus.Options{Server: url})
}

func storedBlobParts(t *testing.T, url string) uint64 {
	js, err := jetstream.New(plainClient(t, url))
	check(t, err)
	stream, err := js.Stream(t.Context(), "LOOPX_BLOBS")
	check(t, err)
	return stream.CachedInfo().State.Msgs
}

func TestASlowUploadIsSentOnceAndItsSenderStaysAlive(t *testing.T) {
	url := plainServer(t)
	proxy, far, near := behindProxy(t, url)
	leave, err := far.Announce("far", nil)
	check(t, err)
	defer leave()
	defer far.Vouch("far")()
	eventually(t, "the second connection is made", func() bool { return proxy.Dials.Load() == 2 })
	proxy.Throttle(slowRate)

	content := noise(chunkSize + 1)
	stored := make(chan error, 1)
	go func() {
		_, err := far.PutBlob(t.Context(), content)
		stored <- err
	}()
	eventually(t, "the upload is under way", func() bool { return proxy.Up.Load() > slowRate })
	if alive, err := near.Alive(t.Context(), "far"); !alive || err != nil {
		t.Errorf("the sender counts as dead (%v)", err)
	}
	check(t, receive(t, stored))
	if parts, sent := storedBlobParts(t, url), proxy.Up.Load(); parts != 3 || sent > chunkSize*11/10 {
		t.Errorf("%d bytes were sent, and %d messages stored", sent, parts)
	}
}

func TestASlowDownloadIsFetchedOnceAndRequestsWaitBehindIt(t *testing.T) {
	proxy, far, near := behindProxy(t, plainServer(t))
	content := noise(chunkSize + 1)
	digest, err := near.PutBlob(t.Context(), content)
	check(t, err)
	proxy.Throttle(slowRate)

	appended := make(chan error, 1)
	go func() {
		for proxy.Down.Load() < slowRate/4 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		_, err := far.Append(t.Context(), "g", 0, decision("g", "GoalCreated"))
		appended <- err
	}()
	got, err := far.Blob(t.Context(), digest)
	check(t, err)
	check(t, receive(t, appended))
	if fetched := proxy.Down.Load(); !bytes.Equal(got, content) || fetched > chunkSize*11/10 {
		t.Errorf("%d bytes were fetched for %d", fetched, len(got))
	}
}

func TestALargeEventCrossesASlowLinkOnceEachWay(t *testing.T) {
	proxy, far, _ := behindProxy(t, plainServer(t))
	proxy.Throttle(slowRate)
	msgs := decision("g", "GoalCreated", "TurnStarted")
	msgs[1].Body = noise(chunkSize)
	_, err := far.Append(t.Context(), "g", 0, msgs)
	check(t, err)

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var woken bus.Message
	check(t, far.ConsumeGoal(ctx, bus.Worker, "g", 0, func(wake bus.Message) {
		woken = wake
		stop()
	}))
	up, down := proxy.Up.Load(), proxy.Down.Load()
	if !bytes.Equal(woken.Body, msgs[1].Body) || max(up, down) > chunkSize*11/10 {
		t.Errorf("%d bytes went up and %d down, for a wake-up of %d", up, down, len(woken.Body))
	}
}

func TestAPageThatIsCutShortIsReadOnFromThere(t *testing.T) {
	proxy, far, near := behindProxy(t, startServer(t, &server.Options{JetStream: true}))
	const events, size = 100, 8 << 10
	var msgs []bus.Message
	for range events {
		msgs = append(msgs, decision("g", "TodoAdded")...)
		msgs[len(msgs)-1].Body = noise(size)
	}
	add(t, near, msgs)
	proxy.Throttle(4 * slowRate)
	go func() {
		for proxy.Down.Load() < events*size/2 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		proxy.Mend() // which closes the connection
	}()
	read := collect(t, far.Read(t.Context(), "g", 0))
	if fetched := proxy.Down.Load(); len(read) != events || fetched > events*size*14/10 {
		t.Errorf("%d bytes were fetched for %d events", fetched, len(read))
	}
}

func TestADeadLinkFailsAWriteBeforeTheConnectionIsGivenUp(t *testing.T) {
	proxy, far, _ := behindProxy(t, plainServer(t))
	proxy.Stall()
	_, err := far.Append(t.Context(), "g", 0, decision("g", "GoalCreated"))
	wantError(t, err, bus.ErrUncertain)
	if proxy.Dials.Load() > 1 {
		t.Error("only the end of the connection failed the write")
	}
}
