package githubconn_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"writ.example/writ/internal/connector/githubconn"
	"writ.example/writ/internal/connector/githubconn/githubtest"
	. "writ.example/writ/internal/writtest/expect"
)

func (f *fixture) becomeApp() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Check(f, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	Check(f, err)
	file := filepath.Join(f.TempDir(), "app.pem")
	Check(f, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), 0o600))
	f.double.AppKey = &key.PublicKey
	f.config.Token, f.config.App = "", &githubconn.AppConfig{ID: githubtest.AppID, InstallationID: githubtest.InstallationID, PrivateKeyFile: file}
	f.reload()
}

func TestAnAppKeepsItsTokenUntilItEnds(t *testing.T) {
	f := newFixture(t)
	f.becomeApp()
	a := f.write(openIssue, issueArgs)
	f.write(openPull, pullArgs)
	Equal(t, "the author", f.other.Do("GET", repo+"/issues/1", nil).Text("user.login"), "writ[bot]")
	Equal(t, "tokens for two writes", f.asked("access_tokens"), 1)

	f.double.Revoke("ghs_")
	Equal(t, "a lookup after a revocation", f.verdict(a), string(a.Outcome.Result))
	Equal(t, "tokens after a revocation", f.asked("access_tokens"), 2)
}

func TestAnAppsFailureToGetATokenIsNotTheWritesOutcome(t *testing.T) {
	f := newFixture(t)
	f.double.TokenLife = time.Minute // so near its end that every request takes a new one
	f.becomeApp()
	a := f.plan(openIssue, issueArgs)
	f.once("GET "+repo+"/issues", func(w http.ResponseWriter, r *http.Request) {
		f.once("access_tokens", answer(502, ""))
		f.double.ServeHTTP(w, r)
	})
	Equal(t, "the outcome", outcome(f.execute(a)), "unsent NOT_SENT")
	Equal(t, "writes", f.asked("POST "+repo), 0)

	f.config.App.InstallationID = "78"
	f.reload()
	Fails(t, f.assess(f.draft(openIssue, issueArgs)), "SERVER_UNAVAILABLE", "installation 78", "HTTP 404")
}

func TestAnEchoedTokenIsRedacted(t *testing.T) {
	f := newFixture(t)
	echo := func(status int, format string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			answer(status, fmt.Sprintf(format, r.Header.Get("Authorization")))(w, r)
		}
	}
	f.once("/branches/", echo(500, `{"message":"echo %s"}`))
	said := fmt.Sprint(f.assess(f.draft(openPull, pullArgs)))
	f.once("/issues/1", echo(200, `{"number":1,"title":"echo %s"}`))
	said += f.plan(addComment, `{"number":1,"body":"b"}`).Preview.Summary
	f.once("POST", echo(201, `{"number":1,"html_url":"echo %s"}`))
	said += string(f.write(openIssue, issueArgs).Outcome.Result)
	Contains(t, said, "HTTP 500: echo", `#1, "echo`, `"url":"echo`)
	Lacks(t, said, f.self.Key)
}

func TestCredentialsGoToNoOtherHost(t *testing.T) {
	f := newFixture(t)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s went to another host", r.URL) }))
	defer elsewhere.Close()
	a := f.write(openIssue, issueArgs)

	f.once("/issues", answer(302, "", "Location", elsewhere.URL))
	Contains(t, f.verdict(a), "cannot tell", "follows no redirect")
	f.once("/issues", answer(200, "[]", "Link", "<"+elsewhere.URL+`/issues?page=1>; rel="next"`))
	Equal(t, "after a link to another host", f.verdict(a), string(a.Outcome.Result))

	before := f.asked("/")
	f.config.URL = elsewhere.URL
	f.reload()
	Contains(t, f.verdict(a), "cannot tell", "url is no longer")
	Equal(t, "the undo", outcome(f.execute(f.undoOf(a))), "unsent TARGET_CHANGED")
	Equal(t, "requests to the old host", f.asked("/"), before)
}
