package remote_test

import (
	"net/http"
	"testing"

	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/sso/ssotest"
	"writ.example/writ/internal/server/datadir"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/toolset"
)

// A user has a gateway with a provider, and a browser that follows each link.
type user struct {
	t        *testing.T
	dir      datadir.Dir
	provider *ssotest.Provider
	record   remote.Record
	// link is the last that was opened.
	link string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	g, provider := New(t, ""), ssotest.NewProvider(t)
	g.Reconfigure(provider.Config(g.URL))
	return &user{t: t, dir: datadir.Dir(t.TempDir()), provider: provider, record: remote.Record{URL: g.URL}}
}

func (u *user) browser(name string) remote.Browser {
	u.provider.Edit(func(p *ssotest.State) { p.User = ssotest.Person(name, "staff", "approvers") })
	return remote.Browser{Open: func(link string) {
		u.link = link
		response, err := http.Get(link)
		Check(u.t, err)
		defer response.Body.Close()
	}}
}

func (u *user) login(name string) {
	_, err := u.record.SignIn(u.t.Context(), u.browser(name))
	Check(u.t, err)
	Check(u.t, u.record.Save(u.t.Context(), u.dir))
}

func TestARunningClientFollowsTheRecord(t *testing.T) {
	u := newUser(t)
	u.login("carol")
	running, err := u.record.Agent(u.dir)
	Check(t, err)
	actsFor := func(owner string) {
		t.Helper()
		caller, err := running.Caller(t.Context())
		Check(t, err)
		Equal(t, "the owner", caller.Owner, owner)
	}
	actsFor("carol@example.com")

	Check(t, remote.SignOut(t.Context(), u.dir, func(err error) { t.Error(err) }))
	_, err = running.Caller(t.Context())
	Fails(t, err, "writ login")
	u.login("dave")
	actsFor("dave@example.com")
	u.login("margaret")
	actsFor("margaret@example.com")

	Check(t, remote.Forget(t.Context(), u.dir))
	_, err = running.Caller(t.Context())
	Fails(t, err, "no longer the recorded one")
	Equal(t, "refreshes", u.provider.Edit(nil).Refreshes, 0)
}

func TestARefusedTokenIsRenewed(t *testing.T) {
	for name, request := range map[string]toolset.Request{
		"sent as it is": {Method: http.MethodGet, Path: "/v1/actions"},
		"exchanged":     {Method: http.MethodGet, Path: "/v8/coverage", Delegated: true, RequiredScope: "coverage:read"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.login("carol")
			u.record.Tokens.Access += "x"
			Check(t, u.record.Save(t.Context(), u.dir))
			running, err := u.record.Agent(u.dir)
			Check(t, err)
			response, err := running.Send(t.Context(), request)
			Check(t, err)
			Equal(t, "the status", response.Status, http.StatusOK)
			Equal(t, "refreshes", u.provider.Edit(nil).Refreshes, 1)
		})
	}
}

func TestAPersonIsAskedToSignInEachTime(t *testing.T) {
	u := newUser(t)
	_, err := u.record.Person(t.Context(), u.browser("carol"), identity.Approver)
	Check(t, err)
	Contains(t, u.link, "prompt=login", "max_age=")
}
