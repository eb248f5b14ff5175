package hosting_test

import (
	"fmt"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestConnectedServersAreEncryptedOnceThereIsAKey(t *testing.T) {
	t.Parallel()
	server, g := mcptest.NewServer(t), New(t, "discovery: {allow: [127.0.0.0/8]}\n")
	key := g.EncryptionKey
	restartWith := func(key string) {
		g.Stop()
		g.EncryptionKey = key
		g.Start()
	}
	connect := func(name string) {
		g.Admin.Do("POST", "/mcp/connect", fmt.Sprintf(`{"name":%q,"url":%q,"headers":{"Authorization":"Bearer token-of-%[1]s"}}`, name, server.URL)).Want(200)
	}
	stored := func() string {
		servers, err := g.Store.ConnectedServers(t.Context())
		Check(t, err)
		return fmt.Sprintf("%s", servers)
	}
	restartWith("")
	connect("early")
	Contains(t, stored(), "token-of-early")
	restartWith(key)
	connect("late")
	Lacks(t, stored(), "token-of")
	restartWith(key)
	for _, name := range []string{"early", "late"} {
		Contains(t, mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/"+name, g.Agent.Key).Greet("{}").Call("read", "{}"), "done")
		reads := server.Received("read")
		Equal(t, "the header", reads[len(reads)-1].Header.Get("Authorization"), "Bearer token-of-"+name)
	}
	restartWith("")
	Contains(t, g.Log.String(), "give this node the key")
}
