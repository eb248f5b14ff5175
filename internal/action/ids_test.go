package action_test

import (
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAnEnvelopesDigestIsThatOfItsCanonicalForm(t *testing.T) {
	Property(t, func(t *rapid.T) {
		e, tenant := rapid.Make[action.Envelope]().Draw(t, "envelope"), rapid.String().Draw(t, "tenant")
		inner, _ := json.Marshal(rapid.MapOf(rapid.String(), rapid.MapOf(rapid.String(), rapid.Float64())).Draw(t, "args"))
		e.Args = []byte(`{"z": 1.50E1, "\u0061": [12345678901234567890123, "\/<\u00e9"], "m": ` + string(inner) + `}`)
		got, err := e.Digest(tenant)
		want, _ := action.DigestOf(struct {
			action.Envelope
			Tenant string `json:"tenantId"`
		}{e, tenant})
		if err != nil || got != want {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
	})
}
