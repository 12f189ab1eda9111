package bus

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// patience bounds the retries of a request. It outlasts a restart or an election.
const patience = 30 * time.Second

type (
	patienceKey struct{}
	outlastKey  struct{}
)

// WithPatience returns a context under which calls wait that long for a bus that is out of service, and not 30 s.
func WithPatience(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, limit)
}

func patienceOf(ctx context.Context) time.Duration {
	if limit, set := ctx.Value(patienceKey{}).(time.Duration); set {
		return limit
	}
	return patience
}

// Outlast returns a context under which a call that has run out of patience goes on for as long as goOn says so.
func Outlast(ctx context.Context, goOn func() bool) context.Context {
	return context.WithValue(ctx, outlastKey{}, goOn)
}

// Outlasts reports whether err is only an outage, and one that Outlast has asked ctx to sit out.
func Outlasts(ctx context.Context, err error) bool {
	goOn, set := ctx.Value(outlastKey{}).(func() bool)
	return set && Outage(err) && ctx.Err() == nil && goOn()
}

// Outage reports whether a call failed only for want of an answer, whether or not it was a write.
func Outage(err error) bool {
	return (Passing(err) || errors.Is(err, ErrUncertain)) && !errors.Is(err, ErrClosed)
}

var errOutOfService = errors.New("the bus has been out of service")

// retry repeats try while it fails for a passing reason.
func retry[T any](ctx context.Context, try func() (T, error)) (T, error) {
	began := time.Now()
	for attempt := 0; ; attempt++ {
		result, err := try()
		if !Passing(err) || errors.Is(err, errOutOfService) {
			return result, err
		}
		if attempt == 0 && time.Since(began) > answerTimeout {
			began = time.Now().Add(-answerTimeout) // Until then it was making progress.
		}
		if limit := patienceOf(ctx); time.Since(began) > limit && !Outlasts(ctx, err) {
			return result, fmt.Errorf("%w for %s: %w", errOutOfService, limit, err)
		}
		if err := Sleep(ctx, backOff(attempt)); err != nil {
			return result, err
		}
	}
}

// repeat is retry for a try that has no result.
func repeat(ctx context.Context, try func() error) error {
	_, err := retry(ctx, func() (struct{}, error) { return struct{}{}, try() })
	return err
}
