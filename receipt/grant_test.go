package receipt_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"writ.example/writ/internal/evidence/signing"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestAGrantVerifiesOnlyWithTheTermsAndVersionThatWereSigned(t *testing.T) {
	text, err := signing.Generate()
	Check(t, err)
	gateway, err := signing.Parse(text)
	Check(t, err)
	giver, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	Check(t, err)
	verify := func(statement string, version int, terms receipt.GrantTerms) error {
		signature, err := sshsig.Sign(strings.NewReader(statement), giver, sshsig.HashSHA512, receipt.SSHNamespace)
		Check(t, err)
		terms.Seconds = 60
		jws, err := gateway.Sign(receipt.Type, receipt.Receipt{Version: receipt.Version, Approvals: []receipt.Approval{{
			Method: receipt.MethodSSH, SimulationID: "s", ExpiresAt: "e", Signature: string(sshsig.Armor(signature)),
			Grant: &receipt.Grant{Version: version, GrantTerms: terms, RunID: "r", ActionDigest: "d", PolicySnapshotID: "p"},
		}}})
		Check(t, err)
		_, err = receipt.Verify(jws, gateway.Public())
		return err
	}
	const (
		approved = "\nrunId r\nactionDigest d\nsimulationId s\npolicySnapshotId p\nexpiresAt e\ngrant seconds 60 uses 0 "
		v1       = "writ approval v1" + approved + `same ["<é>"]` + "\n"
		v2       = "writ approval v2" + approved + `vary ["b","a"] under {"from":"/x","to":"/y"}` + "\n"
	)
	same, vary, under := []string{"<é>"}, []string{"b", "a"}, map[string]string{"to": "/y", "from": "/x"}
	Check(t, verify(v1, 0, receipt.GrantTerms{Same: same}))
	Check(t, verify(v2, 2, receipt.GrantTerms{Vary: vary, Under: under}))
	Fails(t, verify(v2, 2, receipt.GrantTerms{Vary: vary, Under: map[string]string{"to": "/", "from": "/x"}}), "not a signature of")
	Fails(t, verify(v2, 0, receipt.GrantTerms{}), "not a signature of")
	Fails(t, verify(v1, 0, receipt.GrantTerms{Same: same, Vary: vary}), "not those of its version")
	Fails(t, verify(v2, 2, receipt.GrantTerms{Same: same, Vary: vary, Under: under}), "not those of its version")
	Fails(t, verify(v2, 3, receipt.GrantTerms{Vary: vary, Under: under}), "version 3")
}
