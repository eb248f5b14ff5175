package sso_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/sso/ssotest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// newVendorSite returns a gateway whose settings have had each pair of texts replaced, and at whose provider carol is about to sign in.
func newVendorSite(t *testing.T, vendor string, pairs ...string) site {
	t.Parallel()
	g := New(t, "")
	provider, settings := ssotest.NewVendor(t, vendor, g.URL)
	provider.Edit(func(p *ssotest.State) { p.User = carol })
	g.Reconfigure(strings.NewReplacer(pairs...).Replace(settings) + Rules + orders.Connector(g.OrdersURL))
	return site{g, t, provider}
}

// follower opens each link, which must lead back to the command.
func (s site) follower() remote.Browser {
	return remote.Browser{Open: func(link string) {
		response, err := http.Get(link)
		Check(s.t, err)
		defer response.Body.Close()
		if page, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			s.t.Fatalf("the sign-in ends at %s", page)
		}
	}}
}

func TestOnePersonSignsInEverywhereWithAVendorsDefaults(t *testing.T) {
	for _, vendor := range ssotest.Vendors {
		t.Run(vendor, func(t *testing.T) {
			s := newVendorSite(t, vendor)
			record := remote.Record{URL: s.URL}
			caller, err := record.SignIn(t.Context(), s.follower())
			Check(t, err)
			Equal(t, "the agent", caller.Principal, "carol@example.com/agent")
			renewed, err := record.Client.Refresh(t.Context(), record.Tokens.Refresh)
			Check(t, err)
			agent := s.As(renewed.AccessToken)
			held := agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
			agent.Approve(held).Want(403)
			who(s.As(renewed.Extra("id_token").(string))).Want(401)

			b := s.browser()
			b.visit(303, b.atProvider("", carol), nil)
			_, page := b.visit(200, s.URL+"/console/keys", nil)
			Contains(t, page, "carol@example.com", "Approver · local")

			person, err := record.Person(t.Context(), s.follower(), identity.Approver)
			Check(t, err)
			approved, err := person.Approve(t.Context(), held.RunID, held.Binding(), Patience)
			Check(t, err)
			Equal(t, "the approver", approved.Approvals[0].Approver, "carol@example.com")
			s.WantOrders(1)
		})
	}
}

func TestWhichOfAVendorsTokensPass(t *testing.T) {
	t.Run("entra", func(t *testing.T) {
		s := newVendorSite(t, "entra")
		v2 := Claims{"ver": "2.0", "iss": s.provider.URL + "/tenant/v2.0", "aud": ssotest.EntraApplication, "oid": "1", "preferred_username": "carol@example.com"}
		who(s.agent(v2)).Want(200)
		who(s.agent(v2, Claims{"ver": "1.0", "iss": "https://sts.example.com/tenant/"})).Want(200)
		who(s.agent(v2, Claims{"ver": "1.0", "iss": "https://sts.example.com/another-tenant/"})).Want(401)
		who(s.agent(v2, Claims{"aud": "api://another"})).Want(401)
		who(s.agent(v2, Claims{"oid": "an application's", "preferred_username": nil})).Want(403)
	})
	t.Run("okta", func(t *testing.T) {
		s := newVendorSite(t, "okta")
		own := Claims{"iss": s.provider.URL + "/oauth2/default", "aud": "api://default", "client_id": nil, "cid": "agents", "uid": "1", "sub": "carol@example.com"}
		who(s.agent(own)).Want(200)
		who(s.agent(own, Claims{"cid": "payroll"})).Want(401)
		Equal(t, "the owner after a change of login", who(s.agent(own, Claims{"sub": "caroline@example.com"})).Text("owner"), "carol@example.com")
		who(s.agent(own, Claims{"uid": "2"})).Want(403)
	})
	t.Run("auth0", func(t *testing.T) {
		s := newVendorSite(t, "auth0")
		id := Claims{"iss": s.provider.URL + "/", "aud": "terminal", "client_id": nil, "nonce": action.Sum(s.URL)[:32] + ".n", ssotest.Auth0Roles: "approvers"}
		Equal(t, "who is present", who(s.person(carol, id)).Text("principal"), "carol@example.com")
		who(s.person(carol, id, Claims{"nonce": action.Sum("https://other.example.com")[:32] + ".n"})).Want(401)
		who(s.person(carol, id, Claims{"aud": "agents"})).Want(401)
		who(s.person(carol, id, Claims{"auth_time": time.Now().Add(-time.Hour).Unix()})).Want(401)
	})
}

func TestTheProviderIsAskedOnceWhoHoldsATokenWithoutAName(t *testing.T) {
	s := newVendorSite(t, "auth0", ssotest.Auth0Roles, "email", "[approvers]", "[carol@example.com]")
	record := remote.Record{URL: s.URL}
	_, err := record.SignIn(t.Context(), s.follower())
	Check(t, err)
	renew := func() *Caller {
		renewed, err := record.Client.Refresh(t.Context(), record.Tokens.Refresh)
		Check(t, err)
		record.Tokens.Refresh = renewed.RefreshToken
		return s.As(renewed.AccessToken)
	}
	agent, unused := renew(), renew()
	var requests sync.WaitGroup
	for range 8 {
		requests.Go(func() { who(agent).Want(200) })
	}
	requests.Wait()
	Equal(t, "the questions about two tokens", s.provider.Edit(nil).UserInfos, 2)

	// An address gives a name, and here a role, only if it is verified.
	b, impostor := s.browser(), Claims{"sub": "other", "email": "carol@example.com", "email_verified": false}
	b.visit(303, b.atProvider("", carol), nil)
	_, page := b.visit(403, b.atProvider("", impostor), nil)
	Contains(t, page, "email_verified")
	_, err = record.SignIn(t.Context(), s.follower())
	Fails(t, err, "email_verified")

	s.provider.Edit(func(p *ssotest.State) { p.Down = true })
	who(agent).Want(200)
	who(unused).Want(503)
}

func TestAVendorIsKnownByItsIssuer(t *testing.T) {
	t.Parallel()
	for issuer, want := range map[string]string{
		"https://login.microsoftonline.com/tenant/v2.0": "entra oid 0",
		"https://acme.okta.com/oauth2/default":          "okta uid 4747",
		"https://acme.eu.auth0.com/":                    "auth0 sub 4747",
		"https://acme.auth0.com/, provider: standard":   "standard sub 0",
		"https://acme.okta.com.example.com":             "standard sub 0",
	} {
		c, err := config.Parse("writ.yaml", []byte("url: https://writ.example.com\noidc: {roles: {agent: ['*']}, issuer: "+issuer+"}"), kinds.All)
		Check(t, err)
		Equal(t, "the defaults of "+issuer, fmt.Sprint(c.OIDC.Provider, " ", c.OIDC.Claims.Subject, " ", c.OIDC.Clients.Port), want)
	}
}
