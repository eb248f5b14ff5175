package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestConnectingFromTheLinkThatAHostShows(t *testing.T) {
	t.Parallel()
	notes, p := startLoginServer(t), newBrowser(t).person()
	g := New(t, notesRules+fmt.Sprintf("servers: {notes: {url: %s/mcp, oauth: {}}}\n", notes.url))
	Check(t, keyring.Of(g.Store).SetProfile(identity.DefaultTenant, "agent", action.Profile{Owner: "alice"}))
	whoami := func() string {
		return Field(mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/notes", g.Agent.Key).Greet("{}").Call("whoami", "{}"), "result.content.0.text")
	}
	p.open(notes.url + "/control").eval(`document.cookie = "who=alice"`)

	link := regexp.MustCompile(`http://\S+`)
	p.open(link.FindString(whoami())).click("#use-key").fill("#key", g.Alice.Key).click("#with-key")
	p.sees("Not connected").click(".primary").sees("Connected. ", "Connect another account")
	Equal(t, "the agent is her", strings.Fields(whoami())[0], "alice")

	// The server wants more for one tool.
	host := mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/notes", g.Agent.Key).Greet("{}")
	refusal := Field(host.Call("purge", "{}"), "error.message")
	Contains(t, refusal, "HTTP 403", "a permission that the login lacks")
	p.open(link.FindString(refusal)).sees("Needs more", "purge").look("connect").click(".primary").sees("Connected. ")
	Contains(t, host.Call("purge", "{}"), "alice's note")
	Equal(t, "the writes", notes.writes(), "alice:purge")

	p.eval(`window.confirm = () => true; ""`)
	p.click(".danger").sees("Ended")
	Contains(t, whoami(), "LOGIN_REQUIRED")
	Equal(t, "the revoked grants", fmt.Sprint(notes.control("").Revoked), "[alice alice]")
}
