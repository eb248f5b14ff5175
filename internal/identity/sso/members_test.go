package sso_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/identity/sso/ssotest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func issued(secondsAgo int64) Claims { return Claims{"iat": time.Now().Unix() - secondsAgo} }

// otherNode returns a second node, or on SQLite the only one.
func (s site) otherNode() *Gateway {
	if os.Getenv(DatabaseVariable) == "" {
		return s.Gateway
	}
	return s.NewNode()
}

func (s site) revokeAndReadmit(name string) {
	s.t.Helper()
	_, err := keyring.Of(s.Store).RevokeKeys(identity.DefaultTenant, name)
	Check(s.t, err)
	_, err = keyring.Of(s.Store).Readmit(identity.DefaultTenant, name)
	Check(s.t, err)
}

func TestWhatEndsAMembersGrant(t *testing.T) {
	t.Parallel()
	inFinance := ssotest.Person("carol", "staff", "approvers", "finance")
	for name, c := range map[string]struct {
		change func(site)
		want   action.State
	}{
		"a new sign-in":        {func(s site) { who(s.person(inFinance)).Want(200) }, action.Succeeded},
		"one more group":       {func(s site) { who(s.person(ssotest.Person("carol", "staff", "approvers", "finance", "x"))).Want(200) }, action.Succeeded},
		"her agent's groups":   {func(s site) { who(s.agent(ssotest.Person("carol", "staff"))).Want(200) }, action.Succeeded},
		"one group less":       {func(s site) { who(s.person(ssotest.Person("carol", "staff", "approvers"))).Want(200) }, action.AwaitingApproval},
		"the loss of a role":   {func(s site) { who(s.person(ssotest.Person("carol", "staff"))).Want(403) }, action.AwaitingApproval},
		"a lock-out that ends": {func(s site) { s.revokeAndReadmit("carol@example.com"); who(s.person(inFinance)).Want(200) }, action.AwaitingApproval},
		"another name": {func(s site) {
			s.set(withGroups, "link: {id-carol: caroline}")
			who(s.person(inFinance)).Want(200)
		}, action.AwaitingApproval},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, withGroups)
			first := s.Agent.Propose(Order("order-0000", 500)).Action(action.AwaitingApproval)
			binding := first.Binding()
			binding.Grant = &receipt.GrantTerms{Seconds: 3600}
			s.person(inFinance, issued(60)).Post(first, "approve", binding).Action(action.Succeeded)
			s.Agent.Propose(Order("order-0001", 500)).Action(action.Succeeded)
			c.change(s)
			for n, node := range []*Gateway{s.Gateway, s.otherNode()} {
				node.Agent.Propose(Order(fmt.Sprint("order-100", n), 500)).Action(c.want)
			}
		})
	}
}

func TestAnOlderTokenBringsNoGroupBack(t *testing.T) {
	s := newSite(t, withGroups)
	without, with := ssotest.Person("carol", "staff", "approvers", "admins"), ssotest.Person("carol", "staff", "approvers", "admins", "accounts")
	node := s.otherNode()
	who(node.As(s.person(without, issued(90)).Key)).Want(200)
	who(s.person(without, issued(30))).Want(200)
	older := node.As(s.person(with, issued(60)).Key)
	Equal(t, "the first group", who(older).Text("groups.0"), "admins")
	Equal(t, "the first group in a new role", older.Do("GET", "/v1/caller", nil, wire.RoleHeader, "admin").Want(200).Text("groups.0"), "admins")
}

func TestReadmissionKeepsTheName(t *testing.T) {
	s := newSite(t)
	who(s.person(carol)).Want(200)
	own := s.NewCaller(identity.DefaultTenant, "carol@example.com", identity.Approver)
	s.revokeAndReadmit("carol@example.com")
	Equal(t, "her name", who(s.person(carol)).Want(200).Text("principal"), "carol@example.com")
	who(own).Want(401)

	who(s.person(dave)).Want(200)
	s.revokeAndReadmit("dave@example.com")
	Contains(t, who(s.person(dave, Claims{"sub": "newcomer"})).Want(403).Body, "is taken")
	Equal(t, "his name", who(s.person(dave, Claims{"email": "david@example.com"})).Text("principal"), "dave@example.com")

	// A key that he got while he was locked out must not become a second voice.
	_, err := keyring.Of(s.Store).RevokeKeys(identity.DefaultTenant, "dave@example.com")
	Check(t, err)
	s.NewCaller(identity.DefaultTenant, "dave", identity.Approver)
	_, err = keyring.Of(s.Store).Readmit(identity.DefaultTenant, "dave@example.com")
	Check(t, err)
	Contains(t, who(s.person(dave)).Want(403).Body, "may be the approver dave")
}

func TestALockOutHoldsForEverySubjectOfAName(t *testing.T) {
	s := newSite(t, "link_by_name: true")
	who(s.agent(carol)).Want(200)
	_, err := keyring.Of(s.Store).RevokeKeys(identity.DefaultTenant, "carol@example.com")
	Check(t, err)
	again := s.person(carol, Claims{"sub": "new-account"})
	Contains(t, who(again).Want(403).Body, "has been revoked")
	_, err = keyring.Of(s.Store).Readmit(identity.DefaultTenant, "carol@example.com")
	Check(t, err)
	who(again).Want(200)
}

// A rule with owner: false would let alice approve for the agent of alice@example.com.
func TestAnOwnerHasNoSecondNameAsAnApprover(t *testing.T) {
	s := newSite(t)
	alice := ssotest.Person("alice", "staff")
	Contains(t, who(s.agent(alice)).Want(403).Body, "may be the approver alice", "oidc.link")
	s.set("link: {id-alice: alice}")
	Equal(t, "her agent's owner", who(s.agent(alice)).Want(200).Text("owner"), "alice")

	who(s.agent(carol)).Want(200)
	_, _, err := keyring.Of(s.Store).CreateKey(identity.DefaultTenant, "carol", identity.Approver)
	Fails(t, err, "may be carol@example.com,")
	s.NewCaller(identity.DefaultTenant, "carol@example.com", identity.Approver)
	s.NewCaller(identity.DefaultTenant, "carol", identity.Agent)
}
