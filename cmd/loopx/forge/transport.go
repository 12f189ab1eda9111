package forge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	requestTimeout = time.Minute
	largestAnswer  = 32 << 20
	mostTries      = 4
	firstPause     = 500 * time.Millisecond
	// GitHub's limits are by the hour. Without a token, getting one is quicker than waiting.
	longestWait, longestWaitWithoutToken = 65 * time.Minute, time.Minute
)

type noticeKey struct{}

// WithNotice returns a context under which each wait for a rate limit is told to notice.
func WithNotice(ctx context.Context, notice func(text string)) context.Context {
	return context.WithValue(ctx, noticeKey{}, notice)
}

// transport carries every request of both clients, and is the only one to know the token. It reads each answer whole,
// and turns a refusal into an *Error.
type transport struct {
	site  url.URL
	token token
	next  http.RoundTripper
}

func newClient(site url.URL, token token) *http.Client {
	return &http.Client{Transport: &transport{site, token, http.DefaultTransport}, CheckRedirect: checkRedirect}
}

// checkRedirect keeps a write from becoming a read that seems to succeed.
func checkRedirect(request *http.Request, via []*http.Request) error {
	const most = 5
	if len(via) > most || request.Method != via[0].Method {
		return errors.New("the forge redirects the request: if the repository has moved, use its new address")
	}
	return nil
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close() // each try takes its own
	}
	ctx := request.Context()
	to := request.URL
	inSite := strings.HasPrefix(path.Clean(to.Path), t.site.Path+"/")
	if to.Scheme != t.site.Scheme || hostOf(to) != t.site.Host || !inSite {
		return nil, fmt.Errorf("%s redirects out of its site: if the forge has moved, use its new address", &t.site)
	}
	for try := 1; ; try++ {
		response, body, err := t.send(request)
		pause := firstPause << (try - 1)
		repeatable := request.Method != http.MethodPost
		var failure *Error
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
			failure = &Error{Message: t.token.scrub(err.Error()), temporary: !untrusted && !errors.Is(err, errLarge)}
		case response.StatusCode < http.StatusBadRequest:
			return response, nil
		default:
			failure = refusal(response, body, t.token)
			if wait, limited := rateLimit(response, failure.Message, try); limited {
				failure.temporary = true
				failure.advice = fmt.Sprintf("try again in %s", wait)
				if t.token.advice != "" {
					failure.advice += ", or " + t.token.advice
				}
				if wait > longestWait || t.token.value == "" && wait > longestWaitWithoutToken {
					return nil, failure
				}
				pause = wait
				repeatable = true // it was not carried out
				if notice, ok := ctx.Value(noticeKey{}).(func(string)); ok && try < mostTries {
					notice(fmt.Sprintf("%s limits the rate of requests: waiting %s", t.site.Host, wait))
				}
			}
		}
		if !failure.temporary || !repeatable || try == mostTries {
			return nil, failure
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

var errLarge = fmt.Errorf("the forge's answer is over %d MiB", largestAnswer>>20)

func (t *transport) send(request *http.Request) (response *http.Response, body string, err error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	request = request.Clone(ctx)
	if request.GetBody != nil {
		request.Body, err = request.GetBody()
		if err != nil {
			return nil, "", err
		}
	}
	request.Header.Set("User-Agent", "loopx")
	if t.token.value != "" {
		request.Header.Set("Authorization", "Bearer "+t.token.value)
	}
	response, err = t.next.RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer+1))
	if err != nil {
		return nil, "", err
	}
	if len(raw) > largestAnswer {
		return nil, "", errLarge
	}
	body = t.token.scrub(string(raw))
	response.Body = io.NopCloser(strings.NewReader(body))
	if location := response.Header.Get("Location"); location != "" {
		response.Header.Set("Location", t.token.scrub(location))
	}
	return response, body, nil
}

// rateLimit returns how long to wait, as "Rate limits for the REST API" in GitHub's documentation has it.
func rateLimit(response *http.Response, message string, try int) (time.Duration, bool) {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	header := response.Header
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		now, err := http.ParseTime(header.Get("Date")) // this machine's clock may differ
		if err != nil {
			now = time.Now()
		}
		return max(time.Unix(reset, 0).Sub(now).Round(time.Second), time.Second), true
	}
	limited := response.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit")
	return time.Minute << (try - 1), limited
}
