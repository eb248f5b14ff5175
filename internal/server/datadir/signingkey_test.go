package datadir_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestAfterRotationOldReceiptsVerifyAndOldKeysGrantNothing(t *testing.T) {
	g := New(t, Rules)
	stolen, err := g.Home().SigningKey(t.Context(), g.Store)
	Check(t, err)

	var runIDs []string
	var saved receipt.Evidence
	for _, key := range []string{"order-0001", "order-0002"} {
		runIDs = append(runIDs, g.Agent.Propose(Order(key, 5)).Action(action.Succeeded).RunID)
		g.Agent.Do("GET", "/v1/actions/"+runIDs[0]+"/evidence", nil).Want(200).Decode(&saved)
		_, err = g.Home().RotateSigningKey(t.Context(), g.Store)
		Check(t, err)
		g.Agent.Get(runIDs[0]).Want(200)
		if key == "order-0001" {
			g.Stop()
			g.Start()
		}
	}
	published, err := receipt.ParseKeys([]byte(g.Agent.Do("GET", "/.well-known/jwks.json", nil).Body))
	Check(t, err)
	Equal(t, "published keys", len(published), 3)
	for _, runID := range runIDs {
		Equal(t, "the receipt's state", g.Agent.Receipt(runID).State, "SUCCEEDED")
	}
	earlier, err := saved.Inclusion.Verify(saved.JWS, published)
	Check(t, err)
	_, err = receipt.VerifyLog(strings.NewReader(g.VerifyLog()), published, earlier)
	Check(t, err)

	// The claims of a good token, signed again with the retired key.
	current, err := g.Home().SigningKey(t.Context(), g.Store)
	Check(t, err)
	keys, err := keyring.Of(g.Store).Keys(t.Context())
	Check(t, err)
	token, _, err := (&identity.Authenticator{Signer: current}).Issue(keys[0].Caller())
	Check(t, err)
	g.As(token).Get(runIDs[0]).Want(200)
	part := func(n int) []byte {
		decoded, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[n])
		Check(t, err)
		return decoded
	}
	forged, err := stolen.Sign(Field(string(part(0)), "typ"), jsontext.Value(part(1)))
	Check(t, err)
	g.As(forged).Get(runIDs[0]).Refused(401, "AUTHENTICATION_REQUIRED")
}
