package console_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// A device is an authenticator in software, for what a browser's will not do.
type device struct {
	id    receipt.Base64URL
	key   crypto.Signer
	flags byte
	// origin is that of the page which asks.
	origin string
}

const present, verified, attested = 0x01, 0x04, 0x40

func newDevice(v visitor) *device {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(v.t, err)
	return &device{id: []byte(rand.Text()), key: key, flags: present | verified, origin: v.Header.Get("Origin")}
}

func (d *device) begin(kind, challenge string, flags byte) (client, data receipt.Base64URL) {
	site := sha256.Sum256([]byte("localhost"))
	return fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q}`, kind, challenge, d.origin), append(site[:], d.flags|flags, 0, 0, 0, 0)
}

func (d *device) create(t *testing.T, challenge string) string {
	var cose map[int]any
	switch public := d.key.Public().(type) {
	case *ecdsa.PublicKey:
		point, err := public.Bytes()
		Check(t, err)
		cose = map[int]any{1: 2, 3: -7, -1: 1, -2: point[1:33], -3: point[33:]}
	case ed25519.PublicKey:
		cose = map[int]any{1: 1, 3: -8, -1: 6, -2: []byte(public)}
	case *rsa.PublicKey:
		cose = map[int]any{1: 3, 3: -257, -1: public.N.Bytes(), -2: []byte{1, 0, 1}}
	}
	public, err := webauthncbor.Marshal(cose)
	Check(t, err)
	client, data := d.begin("webauthn.create", challenge, attested)
	authData := slices.Concat([]byte(data), make([]byte, 16), []byte{0, byte(len(d.id))}, []byte(d.id), public)
	object, err := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": authData})
	Check(t, err)
	return fmt.Sprintf(`{"id":%[1]q,"rawId":%[1]q,"type":"public-key","response":{"clientDataJSON":%q,"attestationObject":%q}}`, d.id, client, receipt.Base64URL(object))
}

func (d *device) sign(t *testing.T, challenge string) string {
	client, data := d.begin("webauthn.get", challenge, 0)
	digest, hash := sha256.Sum256(client), crypto.SHA256
	if _, whole := d.key.(ed25519.PrivateKey); whole {
		hash = 0
	}
	signature, err := crypto.SignMessage(d.key, rand.Reader, slices.Concat(data, digest[:]), hash)
	Check(t, err)
	return fmt.Sprintf(`{"id":%q,"response":{"clientDataJSON":%q,"authenticatorData":%q,"signature":%q}}`, d.id, client, data, receipt.Base64URL(signature))
}

func invite(t *testing.T, g *Gateway, tenant, name string) string {
	secret, err := keyring.Of(g.Store).Invite(identity.Invitation{Tenant: tenant, Principal: name, Role: identity.Approver})
	Check(t, err)
	return secret
}

func (v visitor) enrol(d *device, secret, name string, status int, parts ...string) {
	v.t.Helper()
	challenge := Field(v.post(200, "enrol/challenge", "secret", secret, "name", name), "challenge")
	Contains(v.t, v.post(status, "enrol/passkey", "secret", secret, "name", name, "credential", d.create(v.t, challenge)), parts...)
}

func TestEachAlgorithmSignsAnApprovalThatVerifiesOffline(t *testing.T) {
	g := New(t, "")
	_, edwards, err := ed25519.GenerateKey(nil)
	Check(t, err)
	windowsHello, err := rsa.GenerateKey(rand.Reader, 2048)
	Check(t, err)
	for n, key := range []crypto.Signer{newDevice(visit(t, g)).key, edwards, windowsHello} {
		v, a := visit(t, g), g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Action(action.AwaitingApproval)
		d := newDevice(v)
		d.key = key
		v.enrol(d, invite(t, g, "local", "carol"), "", 200)
		challenge := Field(v.review(200, a, "challenge"), "challenge")

		// The session alone approves nothing, and neither does a signature made on another port's page, or without a PIN.
		v.review(403, a, "approve")
		elsewhere, unverified := *d, *d
		elsewhere.origin, unverified.flags = "http://localhost:1", present
		Contains(t, v.review(403, a, "approve", "signature", elsewhere.sign(t, challenge)), "another site")
		Contains(t, v.review(403, a, "approve", "signature", unverified.sign(t, challenge)), "without a PIN")
		v.review(200, a, "approve", "signature", d.sign(t, challenge))
		g.Agent.Reach(a.RunID, action.Succeeded)

		// Not even the gateway's key can move the signature to another action, or another key.
		signer, err := g.Home().SigningKey(t.Context(), g.Store)
		Check(t, err)
		for why, forge := range map[string]func(*receipt.Receipt){
			"signed something else": func(r *receipt.Receipt) { r.ActionDigest = action.Sum("other") },
			"does not match":        func(r *receipt.Receipt) { r.Approvals[0].PublicKey[len(r.Approvals[0].PublicKey)-8]++ },
		} {
			signed := g.Agent.Receipt(a.RunID)
			forge(signed)
			forged, err := signer.Sign(receipt.Type, signed)
			Check(t, err)
			_, err = receipt.Verify(forged, g.Keys())
			Fails(t, err, "the approval of carol", why)
		}
	}
}

func TestEnrolment(t *testing.T) {
	g := New(t, "")
	v := visit(t, g)
	d, secret := newDevice(v), invite(t, g, "local", "carol")
	unverified, elsewhere := *d, *d
	unverified.flags, elsewhere.origin = present, "http://localhost:1"
	v.enrol(&unverified, secret, "", 400)
	v.enrol(&elsewhere, secret, "", 400)
	v.post(400, "enrol/passkey", "secret", secret, "credential", "{}")
	v.enrol(d, secret, "mallory", 200)
	Contains(t, v.page(""), "carol")
	v.post(401, "enrol/challenge", "secret", secret)
	Lacks(t, g.VerifyLog(), secret)

	// Neither its id nor its key can be had by a second name.
	sameID, sameKey := newDevice(v), newDevice(v)
	sameID.id, sameKey.key, secret = d.id, d.key, invite(t, g, "local", "dave")
	v.enrol(sameID, secret, "", 400, "enrolled before")
	v.enrol(sameKey, secret, "", 400, "enrolled before")

	// A first approver names themselves, and then no other such link works.
	first, second := invite(t, g, "fresh", ""), invite(t, g, "fresh", "")
	Contains(t, v.post(400, "enrol/challenge", "secret", first, "name", "two words"), "must be up to 128 letters")
	v.enrol(newDevice(v), first, "erin", 200)
	v.post(401, "enrol/challenge", "secret", second, "name", "frank")
}

func TestASignInByPasskeyWorksOnceAndSurvivesARestart(t *testing.T) {
	g := New(t, "")
	v := visit(t, g)
	d := newDevice(v)
	v.enrol(d, invite(t, g, "local", "carol"), "", 200)
	challenge := Field(v.post(200, "sign-in/challenge"), "challenge")
	g.Stop()
	g.Start()

	v = visit(t, g)
	d.origin = v.Header.Get("Origin")
	impostor := newDevice(v)
	impostor.id = d.id
	v.post(401, "sign-in/passkey", "signature", impostor.sign(t, challenge))
	v.post(401, "sign-in/passkey", "signature", d.sign(t, receipt.Base64URL("its own choice").String()))
	signature := d.sign(t, challenge)
	v.post(200, "sign-in/passkey", "signature", signature)
	Contains(t, v.post(401, "sign-in/passkey", "signature", signature), "has been used")
}

func TestRevokingAKeyEndsTheLinksThatAreOut(t *testing.T) {
	g := New(t, "")
	v := visit(t, g)
	alices, bobs, first := invite(t, g, "local", "alice"), invite(t, g, "local", "bob"), invite(t, g, "fresh", "")
	g.NewCaller("fresh", "erin", identity.Approver)
	invited := g.Store.Now()
	Eventually(t, "the clock moves on", func() bool { return g.Store.Now() > invited })
	for tenant, name := range map[string]string{"local": "alice", "fresh": "erin"} {
		_, err := keyring.Of(g.Store).RevokeKeys(tenant, name)
		Check(t, err)
	}
	v.post(401, "enrol/challenge", "secret", alices)
	v.post(401, "enrol/challenge", "secret", first, "name", "frank")
	v.enrol(newDevice(v), bobs, "", 200)
	v.enrol(newDevice(v), invite(t, g, "local", "alice"), "", 200)
}
