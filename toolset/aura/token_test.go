package aura_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/toolset"
	"writ.example/writ/toolset/aura"
	"writ.example/writ/toolset/toolsettest"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func connect(t *testing.T, url string, options toolset.ClientOptions) *toolsettest.Host {
	client, err := toolset.NewClient(url, options)
	Check(t, err)
	host := &toolsettest.Host{}
	aura.Register(host, client)
	return host
}

func TestEachCallCarriesATokenWithExactlyItsScope(t *testing.T) {
	g := New(t, Rules)
	exchanges, scope := 0, ""
	host := connect(t, g.URL, toolset.ClientOptions{APIKey: g.Agent.Key, Transport: transport(func(r *http.Request) (*http.Response, error) {
		if Lacks(t, fmt.Sprint(r.Header), g.Agent.Key); r.URL.Path == "/oauth/token" {
			exchanges++
		} else {
			claims, err := base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get("Authorization"), ".")[1])
			Check(t, err)
			scope = Field(string(claims), "scope")
			Equal(t, "the contract", r.Header.Get("x-aura-contract-version"), "aura-integration-gateway-v8.1")
		}
		return http.DefaultTransport.RoundTrip(r)
	})})
	arguments := []string{
		`{"intent":"x",` + key + "}", `{"goalSpec":{},"resourceBudget":` + Budget + "," + key + "}", byID + "}",
		byID + `,"signal":"s","payload":1,` + key + "}", byID + `,"reason":"r",` + key + "}", `{"actionFamily":"a","purpose":"p","targetType":"t"}`,
		`{"compartment":"c","purpose":"p","classes":["working"],"queryText":"q"}`, `{"skillId":"s"}`, `{"traceId":"` + runID + `"}`, "{}", "{}", "{}",
	}
	for range 2 {
		for n, tool := range host.Tools {
			scope = ""
			Lacks(t, host.Call(t.Context(), tool.Name, arguments[n]).Text, "HTTP 401", "HTTP 403")
			Equal(t, tool.Name+"'s scope", scope, tool.RequiredScope)
		}
	}
	Equal(t, "exchanges, one for each scope", exchanges, 9)

	_, err := keyring.Of(g.Store).RevokeKeys("local", "agent")
	Check(t, err)
	Contains(t, host.Call(t.Context(), "aura_list_goals", "{}").Text, "revoked (HTTP 401)", "tell the user")
	Contains(t, host.Call(t.Context(), "aura_list_goals", "{}").Text, "TOKEN_UNAVAILABLE", "revoked")
}

func TestHostsOwnTokenSource(t *testing.T) {
	var sent []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent = append(sent, r.Header.Get("Authorization"))
		fmt.Fprintf(w, `{"echo":%q}`, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	defer server.Close()
	issued, life := 0, 5*time.Second
	var fault error
	host := connect(t, server.URL, toolset.ClientOptions{Tokens: func(_ context.Context, scope string) (toolset.Token, error) {
		issued++
		return toolset.Token{Value: fmt.Sprint(scope, "-", issued), ExpiresAt: time.Now().Add(life)}, fault
	}})
	for range 3 {
		Contains(t, host.Call(t.Context(), "aura_list_goals", "{}").Text, `"echo": "[REDACTED]"`)
		life = time.Minute
	}
	Equal(t, "tokens, of which the first was near its end", strings.Join(sent, ", "), "Bearer context:read-1, Bearer context:read-2, Bearer context:read-2")

	fault = errors.New("the vault's password is hunter2")
	result := host.Call(t.Context(), "aura_get_coverage", "{}")
	Contains(t, result.Text, "TOKEN_UNAVAILABLE", "coverage:read")
	Lacks(t, result.Text, "hunter2")
	Contains(t, connect(t, server.URL, toolset.ClientOptions{Tokens: toolset.FixedToken("two\nlines")}).Call(t.Context(), "aura_get_coverage", "{}").Text, "TOKEN_UNAVAILABLE")
	Equal(t, "requests", len(sent), 3)
}

func TestRetriesAreBoundedExactAndPatient(t *testing.T) {
	t.Parallel()
	var requests []string
	var times []time.Time
	retryAfter := "1"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests, times = append(requests, r.Header.Get("Idempotency-Key")+" "+string(body)), append(times, time.Now())
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = w.Write(toolsettest.Problem(429, "rate_limited", "slow down").Body)
		retryAfter = "0"
	}))
	defer server.Close()
	host := connect(t, server.URL, toolset.ClientOptions{Tokens: toolset.FixedToken("token")})
	Contains(t, host.Call(t.Context(), "aura_submit_intent", `{"intent":"x",`+key+"}").Text, "rate_limited: slow down (HTTP 429)")
	Equal(t, "requests", strings.Join(requests, ""), strings.Repeat(`key-0000-0000-0001 {"intent":"x"}`, 3))
	Equal(t, "the second came after Retry-After", times[1].Sub(times[0]) >= time.Second, true)

	requests, retryAfter = nil, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	search := `{"actionFamily":"a","purpose":"p","targetType":"t"}`
	host.Call(t.Context(), "aura_search_capabilities", search)
	Equal(t, "requests, when the wait is too long", len(requests), 1)
	host.Call(t.Context(), "aura_search_capabilities", search)
	Equal(t, "requests, since a search is safe to repeat", len(requests), 4)
}
