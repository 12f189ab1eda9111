package bus

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestRequestsFilledOutOfOrderLeaveNothingExpected(t *testing.T) {
	t.Parallel()
	s := &source{inbox: "_INBOX.x.", pulls: []pull{{left: 3}, {left: 3}}}
	// The server fills the second request, which ends without a notice, and two thirds of the first.
	for range 5 {
		s.account(t.Context(), &nats.Msg{Reply: "$JS.ACK.LOOPX.c.1.1.1.1.0", Sub: &nats.Subscription{}})
	}
	if s.asked() != 1 {
		t.Fatalf("expecting %d, want 1", s.asked())
	}
	s.account(t.Context(), &nats.Msg{Subject: s.inbox + "1_3", Header: nats.Header{statusHeader: {statusExpired}, unfilledHeader: {"1"}}})
	if s.asked() != 0 {
		t.Fatalf("still expecting %d", s.asked())
	}
}
