package server

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"writ.example/writ/internal/x/pemfile"
	"writ.example/writ/internal/x/proxy"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// forwardedHeader keeps a request from going round in circles. It holds a [pass].
	forwardedHeader = "Writ-Forwarded"
)

// forwardSessions lets any node serve an MCP session, which lives where it began: its id says where that is.
func (s *Server) forwardSessions(next http.Handler, o Options) http.Handler {
	if !s.Store.Shared() {
		return next
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy, transport.MaxIdleConnsPerHost = nil, 256
	transport.TLSClientConfig = &tls.Config{RootCAs: nodeRoots(o)}
	// Nodes go by their addresses, but have the certificate of the name that clients use.
	if public, err := url.Parse(s.Config.URL); err == nil && o.Advertise == "" {
		transport.TLSClientConfig.ServerName = public.Hostname()
	}
	s.onStop(func() error { transport.CloseIdleConnections(); return nil })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/mcp/") {
			next.ServeHTTP(w, r)
			return
		}
		if node, id, found := strings.Cut(r.Header.Get(sessionHeader), "."); found && node == s.Store.Process() {
			r.Header.Set(sessionHeader, id)
		} else if found && r.Header.Get(forwardedHeader) == "" && s.forward(w, r, node, transport, o.Log) {
			return
		}
		// The session of a node that has gone is unknown here, which tells the host to begin again.
		next.ServeHTTP(&sessionNamer{ResponseWriter: w, node: s.Store.Process()}, r)
	})
}

// nodeRoots adds this node's own chain to the system's authorities, since a fleet's may be a private one. nil is the system's alone.
func nodeRoots(o Options) *x509.CertPool {
	if o.TLSCert == "" {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil || pemfile.AddCertificates(roots, o.TLSCert) != nil { // the listener has just read it
		return nil
	}
	return roots
}

// forward reports whether the node is alive, and so has been asked.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, node string, transport http.RoundTripper, log *slog.Logger) bool {
	address, _ := s.Store.NodeAddress(r.Context(), node) // without a database, the request fails further on
	target, err := url.Parse(address)
	if address == "" || err != nil {
		return false
	}
	proxy.Handler(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.Host = r.Host
			p.Out.Header.Set(forwardedHeader, s.passTo(node))
		},
	}).ServeHTTP(w, r)
	return true
}

// A sessionNamer puts the node's name before the id of a session.
type sessionNamer struct {
	http.ResponseWriter
	node  string
	named bool
}

func (n *sessionNamer) name() {
	if id := n.Header().Get(sessionHeader); !n.named && id != "" {
		n.Header().Set(sessionHeader, n.node+"."+id)
	}
	n.named = true
}

func (n *sessionNamer) WriteHeader(status int) {
	n.name()
	n.ResponseWriter.WriteHeader(status)
}

func (n *sessionNamer) Write(p []byte) (int, error) {
	n.name()
	return n.ResponseWriter.Write(p)
}

func (n *sessionNamer) FlushError() error {
	n.name()
	return http.NewResponseController(n.ResponseWriter).Flush()
}

func (n *sessionNamer) Flush() { _ = n.FlushError() }

func (n *sessionNamer) Unwrap() http.ResponseWriter { return n.ResponseWriter }
