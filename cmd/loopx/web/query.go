package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"loopx/aggregates"
	"loopx/projections/words"
)

// Page is a stretch of a list.
type Page[T any] struct {
	Items  []T `json:"items"`
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
	Total  int `json:"total"`
}

// pageOf cuts a page from items. An offset past the end gives the last page, since lists can shrink.
func pageOf[T any](items []T, offset, limit int) Page[T] {
	if offset >= len(items) {
		offset = max(0, len(items)-1) / limit * limit
	}
	shown := items[offset:min(len(items), offset+limit)]
	return Page[T]{append([]T{}, shown...), offset, limit, len(items)}
}

// query reads a request's parameters, and remembers the first that is wrong.
type query struct {
	url.Values
	err error
}

func queryOf(r *http.Request) *query { return &query{Values: r.URL.Query()} }

// number returns a parameter that counts from zero, or fallback if it is absent.
func (q *query) number(name string, fallback int) int {
	if !q.Has(name) {
		return fallback
	}
	n, err := strconv.ParseUint(q.Get(name), 10, 31)
	if err != nil && q.err == nil {
		q.err = badRequest("%s must be a whole number from 0, not %.40q", name, q.Get(name))
	}
	return int(n)
}

func badRequest(format string, args ...any) error {
	usage := &aggregates.Error{Code: words.CodeUsage, Text: fmt.Sprintf(format, args...)}
	return statusError{http.StatusBadRequest, usage}
}
