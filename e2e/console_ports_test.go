package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"writ.example/writ/internal/console/consoletest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestConsoleSessionIsUselessToAnotherPort(t *testing.T) {
	s := newConsoleSite(t, "")
	a := s.hold("order-0001")
	alice := s.person().enrol(s.link("alice")).open(s.page(a)).sees("Your decision", "acme")

	headers := make(chan http.Header, 1)
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/console/" {
			headers <- r.Header.Clone()
		}
		fmt.Fprint(w, "<!doctype html><p>Another program")
	}))
	defer neighbour.Close()
	alice.open(strings.Replace(neighbour.URL, "127.0.0.1", "localhost", 1) + "/console/").sees("Another program")
	Equal(t, "what its page finds", alice.eval(`document.cookie + localStorage.length`), "0")

	// With all that the browser has sent it, the neighbour sees nothing.
	visitor := consoletest.Visit(s.gateway.url)
	visitor.Header = <-headers
	Contains(t, visitor.Header.Get("Cookie"), "writ-session")
	for _, path := range []string{"", "history", "actions/" + a.RunID, "actions/" + a.RunID + "/arguments"} {
		answer, err := visitor.Do("GET", path, "")
		Check(t, err)
		Lacks(t, answer.Body, "acme", "alice", a.RunID)
		Equal(t, "the status of "+path, answer.Status, 401)
	}

	alice.open(s.page(a)).click(`a[href$="/arguments"]`).sees(`"customer": "acme"`)
	alice.open(s.address + "actions/run_none").sees("There is no action")
	// A browser that has lost the token is signed out, and comes back to where it was going.
	alice.eval(`localStorage.clear(); ""`)
	alice.leaveFor(s.page(a)).sees("Sign in with a passkey").click("#with-passkey").sees("Your decision")
}

func TestTheLocalConsoleKeepsItsAddressAndSession(t *testing.T) {
	t.Parallel()
	l, b := newLaptop(t), newBrowser(t)
	writ := func(args ...string) string { return output(t, command("writ", l.env, args...)) }
	address := writ("console")
	alice := b.person().enrol(writ("enrol", "alice"))

	writ("stop")
	alice.sees("Not connected")
	Equal(t, "the address after a restart", writ("console"), address)
	Eventually(t, "the open page connects again", func() bool { return alice.eval(`document.body.dataset.link`) == "up" })
	alice.open(address+"keys").sees("alice", "passkey")

	writ("stop")
	parsed, err := url.Parse(address)
	Check(t, err)
	taken, err := net.Listen("tcp", "127.0.0.1:"+parsed.Port())
	Check(t, err)
	moved := writ("console")
	Check(t, taken.Close())
	Equal(t, "it has made way for another program", moved != address, true)
	writ("stop")
	Equal(t, "the address after that", writ("console"), moved)
}
