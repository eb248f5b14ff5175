// Package proxy passes HTTP requests on without cutting their replies short.
package proxy

import (
	"io"
	"net/http"
	"net/http/httputil"
)

// Handler serves with p. An HTTP/1 server closes a request's body once the reply begins, which may be before p's
// transport has looked past the body's last byte. That look would fail and end the reply, so it is answered here.
func Handler(p *httputil.ReverseProxy) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		passed := *r
		if r.ContentLength > 0 {
			passed.Body = io.NopCloser(io.LimitReader(r.Body, r.ContentLength))
		}
		p.ServeHTTP(w, &passed)
	})
}
