package web

import (
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"loopx/aggregates"
	"loopx/projections/words"
)

// contentPolicy allows the page's own files and nothing else. With Trusted Types required and no
// policy allowed, the browser refuses every way of turning a string into markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// guard keeps other sites from reading the page, framing it or acting through it.
func (s *Server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")

		if name := (&url.URL{Host: r.Host}).Hostname(); !s.goesBy(name) {
			const unknown = "this page does not go by the name %.100q: use an IP address, or name it in --listen"
			forbid(w, http.StatusMisdirectedRequest, fmt.Sprintf(unknown, name))
		} else if err := origins.Check(r); err != nil {
			forbid(w, http.StatusForbidden, err.Error())
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// goesBy refuses the names that someone else's DNS could point here. The port is free, for tunnels.
func (s *Server) goesBy(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost") || name != "" && strings.EqualFold(name, s.hostName)
}

// requireToken takes the token from a header only. A cookie would also go to every other port of the host.
func (s *Server) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			const noToken = "the token is missing or out of date: open the address that `loopx ui` printed"
			forbid(w, http.StatusUnauthorized, noToken)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func forbid(w http.ResponseWriter, status int, why string) {
	fail(w, status, &aggregates.Error{Code: words.CodeForbidden, Text: why})
}
