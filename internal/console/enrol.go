package console

import (
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net/http"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/receipt"
)

// algorithms are those that a receipt's verifier knows.
var algorithms = []protocol.CredentialParameter{
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
}

const leastRSABits = 2048

func (c *Console) enrolPage(r *request) error {
	return c.show(r, page{Template: "enrol", Title: "Create your passkey", Data: ownPage(r.FormValue("next"))})
}

// invitation tells the page whom its link is for.
func (c *Console) invitation(r *request) error {
	invitation, err := keyring.Of(c.Store).Invitation(r.Context(), r.field("secret"))
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, invitation)
}

// derived returns bytes that belong to an invitation and do not give it away.
// The invitation is random and used once, so its challenge needs no record of its own.
func derived(purpose, secret string) receipt.Base64URL {
	digest := sha256.Sum256([]byte("writ enrolment " + purpose + "\n" + secret))
	return digest[:]
}

func (c *Console) enrolChallenge(r *request) error {
	secret := r.field("secret")
	invitation, err := keyring.Of(c.Store).Invitation(r.Context(), secret)
	if err != nil {
		return err
	}
	key, err := invitation.Key(r.field("name"), nil)
	if err != nil {
		return invalid.Under(err)
	}
	// An authenticator that holds anybody's passkey for the role refuses to make another, so it does not serve two names by mistake.
	taken, err := c.credentials(r, key.Tenant, "", key.Role)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, map[string]any{
		"challenge": derived("challenge", secret), "credentials": taken, "algorithms": algorithms,
		"userId": derived("user", secret), "userName": fmt.Sprintf("%s (Writ %s)", key.Principal, key.Role),
	})
}

func (c *Console) enrol(r *request) error {
	secret := r.field("secret")
	if _, err := keyring.Of(c.Store).Invitation(r.Context(), secret); err != nil {
		return err
	}
	passkey, err := r.createdPasskey(derived("challenge", secret))
	if err != nil {
		return invalid.Errorf("", "the passkey is refused: %v", err)
	}
	key, err := keyring.Of(c.Store).EnrolPasskey(secret, r.field("name"), passkey)
	if err != nil {
		return err
	}
	return r.done(c.startSession(r, key.Caller(), r.field("next")))
}

// createdPasskey checks the credential in the form. It may be of any make, but has to verify its user.
func (r *request) createdPasskey(challenge receipt.Base64URL) (identity.Passkey, error) {
	passkey := identity.Passkey{Site: r.origin.Hostname()}
	created, err := protocol.ParseCredentialCreationResponseBytes([]byte(r.field("credential")))
	if err != nil {
		return passkey, err
	}
	const crossOrigin, verified, present = false, true, true
	_, err = created.Verify(challenge.String(), passkey.Site, []string{r.origin.String()}, nil, nil, protocol.TopOriginExplicitVerificationMode,
		crossOrigin, verified, present, nil, algorithms, protocol.AttestationPolicy{}, protocol.SignaturePolicy{})
	if err != nil {
		return passkey, err
	}
	attested := created.Response.AttestationObject.AuthData.AttData
	passkey.CredentialID = attested.CredentialID
	passkey.PublicKey, err = standardForm(attested.CredentialPublicKey)
	return passkey, err
}

// standardForm turns a COSE key into a SubjectPublicKeyInfo, which a verifier can read without CBOR.
func standardForm(cose []byte) ([]byte, error) {
	parsed, err := webauthncose.ParsePublicKey(cose)
	if err != nil {
		return nil, err
	}
	var public any
	switch key := parsed.(type) {
	case webauthncose.EC2PublicKeyData:
		public, err = key.ToECDSA()
	case webauthncose.OKPPublicKeyData:
		public = ed25519.PublicKey(key.XCoord)
	case webauthncose.RSAPublicKeyData:
		numbers := &rsa.PublicKey{N: new(big.Int).SetBytes(key.Modulus)}
		if numbers.N.BitLen() < leastRSABits {
			return nil, errors.New("an RSA key needs at least 2048 bits")
		}
		numbers.E, err = webauthncose.ParseRSAPublicKeyDataExponent(&key)
		public = numbers
	}
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(public)
}
