package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/proxy"
)

// A lateBody holds back the look past its last byte until the reply has begun, as a busy machine may.
type lateBody struct {
	io.ReadCloser
	left   int64
	begun  chan struct{}
	looked chan error
}

func (b *lateBody) Read(p []byte) (int, error) {
	if b.left > 0 {
		n, _ := b.ReadCloser.Read(p)
		b.left -= int64(n)
		return n, nil
	}
	<-b.begun
	n, err := b.ReadCloser.Read(p)
	b.looked <- err
	return n, err
}

func TestAReplyThatBeginsAtOnceArrivesWhole(t *testing.T) {
	finish := make(chan struct{})
	behind := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, _ := io.ReadAll(r.Body)
		_, _ = w.Write(asked)
		w.(http.Flusher).Flush()
		<-finish
		_, _ = io.WriteString(w, ", and the rest")
	}))
	t.Cleanup(behind.Close)
	target, err := url.Parse(behind.URL)
	Check(t, err)
	body := &lateBody{begun: make(chan struct{}), looked: make(chan error, 1)}
	front := httptest.NewServer(proxy.Handler(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(target)
		body.ReadCloser, body.left = p.Out.Body, p.Out.ContentLength
		p.Out.Body = body
	}}))
	t.Cleanup(front.Close)

	response, err := http.Post(front.URL, "text/plain", strings.NewReader("the start"))
	Check(t, err)
	defer response.Body.Close()
	close(body.begun)
	end := <-body.looked
	close(finish)
	Equal(t, "what follows the body", end, io.EOF)
	reply, err := io.ReadAll(response.Body)
	Check(t, err)
	Equal(t, "the reply", string(reply), "the start, and the rest")
}
