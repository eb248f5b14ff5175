package writtest

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/proxy"
)

// portsTried keeps one process from giving a port out twice.
var portsTried atomic.Int64

// ClosedURL returns a loopback address where nothing listens. Its port is below those
// that the system hands out, so another test's server does not get it by chance.
func ClosedURL(t testing.TB) string {
	t.Helper()
	const firstPort, ports, perProcess = 15000, 10000, 101
	for range ports {
		address := fmt.Sprint("127.0.0.1:", firstPort+(int64(os.Getpid())*perProcess+portsTried.Add(1))%ports)
		if listener, err := net.Listen("tcp", address); err == nil {
			Check(t, listener.Close())
			return "http://" + address
		}
	}
	t.Fatal("no loopback port is free")
	return ""
}

// ProxyTo passes requests on to the server at address.
func ProxyTo(t testing.TB, address string) http.Handler {
	target, err := url.Parse(address)
	Check(t, err)
	return proxy.Handler(httputil.NewSingleHostReverseProxy(target))
}

// Balance returns the URL of a load balancer that sends requests to the nodes in turn. transport may be nil.
func Balance(t testing.TB, transport http.RoundTripper, nodes ...string) string {
	var turn atomic.Int64
	balancer := httptest.NewServer(proxy.Handler(&httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(p *httputil.ProxyRequest) {
		target, _ := url.Parse(nodes[turn.Add(1)%int64(len(nodes))])
		p.SetURL(target)
	}}))
	t.Cleanup(balancer.Close)
	return balancer.URL
}
