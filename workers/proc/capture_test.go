package proc

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestCaptureCutsWhereNothingIsHalved(t *testing.T) {
	t.Parallel()
	for in, want := range map[string]string{
		"exactly twenty bytes":           "exactly twenty bytes",
		"one\ntwo\nthree\nfour\nfive\n":  "one\ntwo\n[... 11 bytes left out ...]\nfive\n",
		"key sk-0123456789abcdef ends\n": "key \n[... 20 bytes left out ...]\nends\n",
		strings.Repeat("x", 100):         "xxxxxxxxxx\n[... 80 bytes left out ...]\nxxxxxxxxxx",
	} {
		whole, bytewise := NewCapture(20), NewCapture(20)
		fmt.Fprint(whole, in)
		for _, r := range in {
			fmt.Fprint(bytewise, string(r))
		}
		if string(whole.Bytes()) != want || string(bytewise.Bytes()) != want {
			t.Errorf("%q gave %q and %q, want %q", in, whole.Bytes(), bytewise.Bytes(), want)
		}
	}
}

func TestCaptureBoundsAFlood(t *testing.T) {
	t.Parallel()
	c := NewCapture(1000)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 50_000 {
				fmt.Fprintln(c, "123456789")
			}
		})
	}
	writers.Wait()
	if got := string(c.Bytes()); cap(c.head)+cap(c.tail) > 6000 || !strings.Contains(got, "1999010 bytes left out") {
		t.Errorf("holds %d bytes: %q", cap(c.head)+cap(c.tail), got)
	}
}
