package console

import (
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/receipt"
)

const (
	// After freeFailures, each try from an address first waits: for firstPause, and then twice as long each time.
	// Nobody is locked out, since behind a proxy everybody has one address.
	freeFailures  = 3
	firstPause    = 250 * time.Millisecond
	mostDoublings = 5
	failureMemory = 10 * action.Minute

	challengeType     = "writ-sign-in"
	challengeLifetime = 5 * action.Minute
)

// pagePath has no room for a dot in a path, so nothing that matches it leads out of the console.
var pagePath = regexp.MustCompile(`^/console/(?:[\w-]+/?)*(?:\?[\w%&=+.~-]*)?$`)

// ownPage returns a path if it is one of the console's, and otherwise the inbox.
func ownPage(path string) string {
	if pagePath.MatchString(path) {
		return path
	}
	return Path
}

func (c *Console) signInPage(r *request) error {
	data := struct {
		Next   string
		SignOn bool
	}{ownPage(r.FormValue("next")), c.Provider.Settings().ServesConsole()}
	return c.show(r, page{Template: "signin", Title: "Sign in", Data: data})
}

// slowed makes a way of signing in slow for a client that keeps failing.
func (c *Console) slowed(identify func(*request) (identity.Caller, error)) handler {
	return func(r *request) error {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		failures, err := keyring.Of(c.Store).SignInFailures(r.Context(), client)
		if err != nil {
			return err
		}
		if failures >= freeFailures && !await.Sleep(r.Context(), firstPause<<min(failures-freeFailures, mostDoublings)) {
			return nil // the client has gone
		}
		caller, err := identify(r)
		if _, refused := errors.AsType[*action.Error](err); refused {
			c.Log.Warn("a sign-in to the console failed", "client", client, "error", err)
			return errors.Join(err, keyring.Of(c.Store).AddSignInFailure(client, failureMemory))
		} else if err != nil {
			return err
		}
		return r.done(c.startSession(r, caller, r.field("next")))
	}
}

func refuseSignIn(why string) (identity.Caller, error) {
	return identity.Caller{}, &action.Error{Code: action.CodeUnauthenticated, Message: why}
}

func (c *Console) signInWithKey(r *request) (identity.Caller, error) {
	if r.field("key") == "" {
		return refuseSignIn("Paste an approver's or an admin's API key")
	}
	caller, err := c.authenticator().Authenticate(r.Context(), r.field("key"))
	if caller.Delegated {
		return refuseSignIn("this is a token, which must not outlive its minute; paste the API key itself")
	}
	return caller, err
}

// A signInClaim is signed, so that handing out a challenge stores nothing.
type signInClaim struct {
	Nonce     string      `json:"nonce"`
	ExpiresAt action.Time `json:"expiresAt"`
}

// A prompt is what the script needs to ask for an assertion. With no credentials, any of the site's passkeys may answer.
type prompt struct {
	Challenge   receipt.Base64URL   `json:"challenge"`
	Credentials []receipt.Base64URL `json:"credentials"`
}

// mostCredentials is as many as browsers take in one list.
const mostCredentials = 64

func (c *Console) credentials(r *request, tenant, principal string, role identity.Role) (ids []receipt.Base64URL, _ error) {
	stored, err := keyring.Of(c.Store).Credentials(r.Context(), tenant, principal, role, r.origin.Hostname(), mostCredentials)
	for _, id := range stored {
		ids = append(ids, id)
	}
	return ids, err
}

func (c *Console) signInChallenge(r *request) error {
	challenge, err := c.Signer.Sign(challengeType, signInClaim{rand.Text(), action.Now().Add(challengeLifetime)})
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, prompt{Challenge: []byte(challenge)})
}

// assertion returns the one in the form, if it was made on this origin. Pages on a host's other ports can ask for the same passkeys.
func (r *request) assertion() (*receipt.Assertion, error) {
	assertion, err := receipt.ParseAssertion(r.field("signature"))
	if err == nil && assertion.Origin != r.origin.String() {
		err = errors.New("it was made on another site's page")
	}
	if err != nil {
		return nil, action.Errorf(action.CodeSignatureInvalid, "the signature is refused: %v", err)
	}
	return assertion, nil
}

func (c *Console) signInWithPasskey(r *request) (identity.Caller, error) {
	assertion, err := r.assertion()
	if err != nil {
		return identity.Caller{}, err
	}
	var claim signInClaim
	if payload, err := c.Signer.Current().Open(string(assertion.Challenge), challengeType); err != nil || json.Unmarshal(payload, &claim) != nil {
		return refuseSignIn("the passkey signed something other than a sign-in to this gateway")
	}
	passkey, err := keyring.Of(c.Store).Passkey(r.Context(), assertion.CredentialID)
	if err != nil {
		return identity.Caller{}, err
	}
	if passkey == nil {
		return refuseSignIn("this passkey is not enrolled here, or has been revoked")
	}
	if err := passkey.Verify(assertion, assertion.Challenge); err != nil {
		return refuseSignIn(err.Error())
	}
	first, err := keyring.Of(c.Store).SpendChallenge(claim.Nonce, claim.ExpiresAt)
	if err == nil && !first {
		return refuseSignIn("this sign-in took too long, or has been used; try again")
	}
	return passkey.Key.Caller(), err
}
