// Package nethttp reports HTTP requests to keyheat, and applies limit_key to them.
//
//	// A service's calls to the store that c reports on:
//	catalog := &http.Client{Transport: nethttp.Transport(c, nil, nil)}
//
//	// Or the requests that a service gets, when it is itself c's source:
//	server := &http.Server{Handler: nethttp.Handler(c, mux, nil)}
//
// A status of 429 is a throttle, and one of 500 or more a failure. Any method but
// GET, HEAD, OPTIONS, TRACE and QUERY is a write, and drops its key from c's caches.
//
// A request's key is its path, with no host or query, unless you pass a function
// that gives another. A request whose key is empty is counted, but never named or limited.
//
// The requests for a path may be for many things, such as /product?id=7 and /product?id=8.
// So a limit on a path refuses only a query that has a fifth or more of the path's latest
// requests. A key that your function gives is limited whatever the query.
package nethttp

import (
	"cmp"
	"net/http"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// A hook is what the transport and the handler have in common.
type hook struct {
	client *core.Client
	key    func(*http.Request) string
	isPath bool // the key leaves out a query, which may name the thing that is asked for
}

func newHook(c *client.Client, key func(*http.Request) string) hook {
	if key == nil {
		return hook{client: (*core.Client)(c), key: pathOf, isPath: true}
	}
	return hook{client: (*core.Client)(c), key: key}
}

func pathOf(r *http.Request) string { return cmp.Or(r.URL.Path, "/") }

// begin returns the start of r's report, or the limit's refusal.
func (h hook) begin(r *http.Request) (client.Request, error) {
	report := client.Request{Key: h.key(r), Op: opOf(r.Method), Write: isWrite(r.Method)}
	if err := h.allow(r, core.Use{Key: report.Key, Op: report.Op, Write: report.Write}); err != nil {
		return report, err
	}
	if report.Write {
		h.client.Invalidate(report.Key)
		report.Bytes = int(max(r.ContentLength, 0))
	}
	return report, nil
}

func (h hook) allow(r *http.Request, use core.Use) error {
	if h.isPath {
		return h.client.AllowID(r.Context(), use, r.URL.RawQuery)
	}
	return h.client.AllowUse(r.Context(), use)
}

// opOf leaves out a method that is not standard, since any visitor can invent one.
func opOf(method string) string {
	switch method {
	case "":
		return http.MethodGet
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodConnect, http.MethodOptions, http.MethodTrace, "QUERY":
		return method
	}
	return ""
}

func isWrite(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY":
		return false
	}
	return true
}

func addAnswer(report *client.Request, status int, bodyBytes int64) {
	report.Throttled = status == http.StatusTooManyRequests
	report.Failed = status >= http.StatusInternalServerError
	report.Bytes += int(max(bodyBytes, 0))
}
