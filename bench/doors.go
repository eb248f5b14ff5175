package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"

	"writ.example/writ/internal/mcp/jsonrpc"
)

var transport = &http.Transport{MaxIdleConnsPerHost: 256}

func post(url, key string, body []byte, want string, headers ...string) ([]byte, error) {
	return send(http.MethodPost, url, key, body, want, headers...)
}

// send returns the reply, which must hold want.
func send(method, url, key string, body []byte, want string, headers ...string) ([]byte, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-API-Key", key)
	request.Header.Set("Content-Type", "application/json")
	for n := 0; n < len(headers); n += 2 {
		request.Header.Set(headers[n], headers[n+1])
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := reply.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	return reply.Bytes(), expect(reply.Bytes(), want)
}

func expect(reply []byte, want string) error {
	if !bytes.Contains(reply, []byte(want)) {
		return fmt.Errorf("want %s in %.500s", want, reply)
	}
	return nil
}

func request(id int64, method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func toolParams(name string, arguments []byte) []byte {
	return fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, name, arguments)
}

// A stdioHost makes concurrent calls to one stdio server.
type stdioHost struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *jsonrpc.Writer
	lastID  atomic.Int64
	waiting sync.Map // id to chan []byte
	ended   chan struct{}
}

func startStdio(cmd *exec.Cmd) (*stdioHost, error) {
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	h := &stdioHost{cmd: cmd, in: in, out: jsonrpc.NewWriter(in), ended: make(chan struct{})}
	go h.read(jsonrpc.NewReader(out, jsonrpc.MaxMessageBytes))
	const hello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	if err := h.call("initialize", []byte(hello), "serverInfo"); err != nil {
		return nil, err
	}
	return h, h.out.Write([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
}

func (h *stdioHost) read(lines *jsonrpc.Reader) {
	defer close(h.ended)
	for line, err := lines.Next(); err == nil; line, err = lines.Next() {
		if message, refusal := jsonrpc.Parse(line); refusal == nil {
			if reply, ok := h.waiting.LoadAndDelete(string(message.ID)); ok {
				reply.(chan []byte) <- line
			}
		}
	}
}

func (h *stdioHost) call(method string, params []byte, want string) error {
	id, reply := h.lastID.Add(1), make(chan []byte, 1)
	h.waiting.Store(strconv.FormatInt(id, 10), reply)
	if err := h.out.Write(request(id, method, params)); err != nil {
		return err
	}
	select {
	case line := <-reply:
		return expect(line, want)
	case <-h.ended:
		return fmt.Errorf("%s ended", h.cmd)
	}
}

func (h *stdioHost) close() {
	_ = h.in.Close()
	<-h.ended
	_ = h.cmd.Wait()
}
