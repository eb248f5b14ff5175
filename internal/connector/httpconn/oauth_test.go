package httpconn_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/httpconn/servicenowtest"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const clientSecret = "a/secret+of&the-client"

func addressOf(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// issuer gives numbered tokens that last for the given seconds.
func issuer(t *testing.T, seconds int) (address string, issued *atomic.Int32) {
	issued = new(atomic.Int32)
	return addressOf(t, func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if id != "writ" || secret != url.QueryEscape(clientSecret) || r.PostFormValue("scope") != "read write" || r.PostFormValue("audience") != "things" {
			t.Errorf("the request for a token: %v %v", r.Header, r.PostForm)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"fetched/token-%d","token_type":"bearer","expires_in":%d}`, issued.Add(1), seconds)
	}), issued
}

func withOAuth(t *testing.T, service, tokenURL string) *fixture {
	return load(t, fmt.Sprintf(`connectors: {api: {kind: http, url: %q,
  oauth: {token_url: %q, client_id: writ, client_secret: %q, scopes: [read, write], parameters: {audience: things}},
  operations: {op: {method: POST, path: /things, lookup: {path: "/things/{runId}"}}}}}`, service, tokenURL, clientSecret))
}

func TestWritesShareAToken(t *testing.T) {
	tokenURL, issued := issuer(t, 3600)
	f := withOAuth(t, addressOf(t, func(_ http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer fetched/token-1" {
			t.Errorf("the service got %q", got)
		}
	}), tokenURL)
	a := f.plan("{}")
	var writes sync.WaitGroup
	for range 8 {
		writes.Go(func() {
			if _, err := f.Execute(t.Context(), a); err != nil {
				t.Error(err)
			}
		})
	}
	writes.Wait()
	Equal(t, "tokens", issued.Load(), 1)
}

func TestTokensAreRenewedAndNoneComesBack(t *testing.T) {
	tokenURL, issued := issuer(t, -1)
	var status atomic.Int32
	f := withOAuth(t, addressOf(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(int(status.Load()))
		fmt.Fprintf(w, `{"now":%q,"first":"fetched\/token-1","secret":%q}`, r.Header.Get("Authorization"), clientSecret)
	}), tokenURL)
	a := f.plan("{}")
	for _, answer := range []int32{200, 400, 500} {
		status.Store(answer)
		result, err := f.Execute(t.Context(), a)
		found, lookupErr := f.Lookup(t.Context(), a)
		for _, shown := range []string{fmt.Sprint(result, err), fmt.Sprint(found.Result, lookupErr)} {
			Contains(t, shown, `"now":"Bearer `)
			Lacks(t, shown, "token-", clientSecret)
		}
	}
	Equal(t, "tokens", issued.Load(), 6)
	Lacks(t, fmt.Sprint(a.Plan, a.Preview), clientSecret)
}

func TestWithoutATokenAWriteIsNotSent(t *testing.T) {
	unreached := addressOf(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL) })
	for want, endpoint := range map[string]http.HandlerFunc{
		"HTTP 401: invalid_client": func(w http.ResponseWriter, r *http.Request) {
			form, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s, which is %s"}`, form, clientSecret)
		},
		"HTTP 504": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "timed out", http.StatusGatewayTimeout) },
		"HTTP 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, unreached, http.StatusTemporaryRedirect)
		},
		"missing access_token": func(http.ResponseWriter, *http.Request) {},
		"no access token":      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		f := withOAuth(t, unreached, addressOf(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			endpoint(w, r)
		}))
		a := f.plan("{}")
		_, err := f.Execute(t.Context(), a)
		Equal(t, want, describe(nil, err), "failed, sent=false")
		Fails(t, err, "NOT_SENT", want)
		Lacks(t, err.Error(), clientSecret, url.QueryEscape(clientSecret))
		Equal(t, "its lookup", describeFinding(f.Lookup(t.Context(), a)), "unknown")
	}
}

func TestATokenChangesNothingInWhatAReplyProves(t *testing.T) {
	tokenURL, _ := issuer(t, 3600)
	for want, service := range map[string]http.HandlerFunc{
		"unknown": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "{}")
		},
		`{"omitted":"the reply is past the limits on size or form"}`: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 17<<20)) },
	} {
		f := withOAuth(t, addressOf(t, service), tokenURL)
		Equal(t, "the outcome", describe(f.Execute(t.Context(), f.plan("{}"))), want)
	}
	f := withOAuth(t, ClosedURL(t), tokenURL)
	Equal(t, "with the service down", describe(f.Execute(t.Context(), f.plan("{}"))), "failed, sent=false")
}

func serviceNowByOAuth(t *testing.T) (*servicenowtest.Instance, string) {
	instance, address, _ := startServiceNow(t)
	instance.Restrict(servicenowtest.Access{NoBasicAuth: true})
	return instance, fmt.Sprintf("connectors: {desk: {kind: servicenow, instance: acme, url: %q, client_id: %q, client_secret: %q}}",
		address+"/", servicenowtest.ClientID, servicenowtest.ClientSecret)
}

func TestServiceNowThatRefusesPasswords(t *testing.T) {
	instance, settings := serviceNowByOAuth(t)
	g := New(t, "")
	g.Reconfigure("policy: {rules: [{name: all, when: 'true', effect: allow}]}\n" + settings)
	a := g.Agent.Propose(`{"source":"s","package":"p","model":"m","tool":"servicenow.incident.create","destination":"servicenow://acme/incident",` +
		`"effectType":"connector.servicenow.incident.create","args":{},"idempotencyKey":"key-0001"}`).Action(action.Succeeded)
	g.Agent.Post(a, "compensations", a.Undo.CompensationRequest).Action(action.Succeeded)
	Equal(t, "closed incidents", len(instance.Find("state", "7")), 1)
}

func TestARevokedTokenRepeatsAReadAndNoWrite(t *testing.T) {
	instance, settings := serviceNowByOAuth(t)
	f := load(t, settings)
	a := f.write("{}")
	instance.Revoke()
	Equal(t, "the lookup", describeFinding(f.Lookup(t.Context(), a)), string(a.Outcome.Result))
	instance.Revoke()
	Equal(t, "a write", describe(f.Execute(t.Context(), a)), "failed, sent=true")
	Equal(t, "incidents", len(instance.Find("state", "1")), 1)
	f.write("{}")
}

func TestFaultyOAuthSettingsNameTheirKey(t *testing.T) {
	const api, client = `kind: http, url: "https://api.invalid", operations: {op: {method: POST, path: /x}}, `, "client_id: writ, client_secret: " + clientSecret
	const oauth, desk = `oauth: {token_url: "https://login.invalid", `, "kind: servicenow, instance: acme, "
	for settings, want := range map[string]string{
		api + "oauth: {" + client + "}":                                    "oauth.token_url: must be a URL",
		api + `oauth: {token_url: "http://login.invalid", ` + client + "}": "oauth.token_url: plain HTTP",
		api + oauth + "client_id: writ}":                                   "oauth.client_secret: is required",
		api + oauth + client + ", parameters: {grant_type: password}}":     "oauth.parameters.grant_type: is set by Writ",
		api + oauth + client + "}, basic_auth: {username: writ}":           "oauth: cannot be used together",
		api + oauth + client + "}, headers: {authorization: x}":            "oauth: cannot be used together",
		desk + "timeout: 5s":                                               "give either client_id and client_secret, or username and password",
		desk + client + ", username: writ":                                 "give either",
		desk + "client_id: writ":                                           "it.client_secret: is required",
		desk + client + `, url: "http://desk.invalid"`:                     "it.url: plain HTTP",
	} {
		_, err := config.Parse("writ.yaml", []byte("connectors: {it: {"+settings+"}}"), kinds.All)
		Fails(t, err, want)
		Lacks(t, err.Error(), clientSecret)
	}
}
