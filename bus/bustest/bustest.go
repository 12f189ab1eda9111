// Package bustest gives tests a real bus: an embedded server, or a cluster of three processes.
package bustest

import (
	"context"
	"testing"

	"loopx/bus"
)

// Home returns a new LOOPX_HOME whose server runs in this process until the test ends.
func Home(t testing.TB) string {
	t.Helper()
	home := t.TempDir()
	Serve(t, home)
	return home
}

// Serve runs the home's server in this process until stop is called or the test ends.
func Serve(t testing.TB, home string) (stop func()) {
	t.Helper()
	// The server must outlive t.Context, for the sake of clean-ups that use the bus.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ready, ended := make(chan struct{}), make(chan struct{})
	var err error
	go func() {
		defer close(ended)
		err = bus.Serve(ctx, bus.ServeOptions{Home: home, Ready: func(string) { close(ready) }})
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	select {
	case <-ready:
	case <-ended:
		t.Fatalf("start the bus: %v", err)
	}
	return stop
}

// Connect returns a connection to a new, empty bus.
func Connect(t testing.TB) *bus.Bus {
	t.Helper()
	return Join(t, bus.Options{Home: Home(t)})
}

// Join returns a connection that is closed when the test ends.
func Join(t testing.TB, options bus.Options) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(t.Context(), options)
	if err != nil {
		t.Fatalf("connect to the bus: %v", err)
	}
	t.Cleanup(b.Close)
	return b
}
