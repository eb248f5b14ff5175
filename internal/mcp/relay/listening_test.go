package relay_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestAListeningStreamEndsWithItsKey(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET", "POST"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "hosted child")
			r.configure("")
			ctx, cancel := context.WithTimeout(t.Context(), Patience)
			defer cancel()
			update := func(uri string) string {
				return `{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"` + uri + `","_meta":{"io.modelcontextprotocol/subscriptionId":1}}}`
			}
			r.server.On("subscriptions/listen", func(call *mcptest.Request) { call.Send(update("before")) })

			opening, body := "subscriptions/listen", `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{`+statelessMeta+`}}`
			header := http.Header{"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {opening}}
			if method == "GET" {
				greeted := r.Agent.Do("POST", r.path(), `{"jsonrpc":"2.0","id":7,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`).Want(200)
				opening, body, header = "initialize", "", http.Header{"Mcp-Session-Id": {greeted.Header.Get("Mcp-Session-Id")}}
				r.server.Received(opening)[0].Send(update("before"))
			}
			request, err := http.NewRequestWithContext(ctx, method, r.URL+r.path(), strings.NewReader(body))
			Check(t, err)
			request.Header = header
			header.Set("Accept", "text/event-stream")
			header.Set("X-API-Key", r.Agent.Key)
			response, err := http.DefaultClient.Do(request)
			Check(t, err)
			defer response.Body.Close()
			stream := bufio.NewReader(response.Body)
			for line := ""; !strings.Contains(line, "before"); {
				line, err = stream.ReadString('\n')
				Check(t, err)
			}

			_, err = keyring.Of(r.Store).RevokeKeys("local", "agent")
			Check(t, err)
			r.server.Received(opening)[0].Send(update("after"))
			rest, err := io.ReadAll(stream)
			Lacks(t, string(rest), "after")
			Check(t, err)
		})
	}
}
