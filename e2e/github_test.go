package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/connector/githubconn/githubtest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// TestGitHub runs the suite on the double. Two operations use a user's token, and two an App.
func TestGitHub(t *testing.T) {
	t.Parallel()
	githubtest.NeedDescription(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Check(t, err)
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))

	on := func(name string, asApp bool, prepare func(*forge) write) subject {
		return subject{
			name: name, env: []string{"APP_KEY=" + keyPEM},
			// The double's tokens, an App's JWT, and a line of its key.
			secrets: []string{"ghp_0", "ghs_0", "eyJhbGciOiJSUzI1NiI", strings.Split(keyPEM, "\n")[2]},
			setUp: func(t *testing.T, b *breaker) (string, func() write) {
				double := githubtest.Start(t)
				double.PageSize, double.AppKey = 5, &key.PublicKey
				credentials := "token: " + double.SignIn("writ").Key
				if asApp {
					credentials = fmt.Sprintf(`app: {id: %s, installation_id: %s, private_key: "${APP_KEY}"}`, githubtest.AppID, githubtest.InstallationID)
				}
				front := b.before(t, double, func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/repos/") })
				f := &forge{hand: double.SignIn("maintainer"), repository: githubtest.Repository, push: func(branch, file string) { double.Push(branch, file) }}
				return githubConfig(front, credentials, suiteTimes), func() write { return prepare(f) }
			},
		}
	}
	runSuite(t, on("pull request", false, (*forge).pullRequest), on("merge", true, (*forge).merge),
		on("issue", true, (*forge).issue), on("comment", false, (*forge).comment))
}

// TestGitea runs the suite on a real forge. Merging is left out: Gitea's request for it is not GitHub's.
func TestGitea(t *testing.T) {
	t.Parallel()
	address, owner, token := startGitea(t)
	on := func(name string, prepare func(*forge) write) subject {
		return subject{name: name, secrets: []string{token}, setUp: func(t *testing.T, b *breaker) (string, func() write) {
			f := &forge{hand: &Caller{T: t, Key: owner, URL: func() string { return address.String() + "/api/v1" }}, repository: "acme/" + name}
			f.hand.Do("POST", "/user/repos", fmt.Sprintf(`{"name":%q,"auto_init":true,"private":true}`, name)).Want(201)
			f.do("PUT", "/collaborators/writ", `{"permission":"write"}`)
			f.push = func(branch, file string) {
				f.do("POST", "/contents/"+file, fmt.Sprintf(`{"new_branch":%q,"message":"Add %s","content":"aGkK"}`, branch, file))
			}
			front := b.before(t, ProxyTo(t, address.String()), nil)
			// Gitea runs git for a pull request, which takes seconds on a busy machine.
			return githubConfig(front+"/api/v1", "token: '"+token+"'", "timeout: 5s, settle: 500ms, escalate_after: 1m"), func() write { return prepare(f) }
		}}
	}
	subjects := []subject{on("pulls", (*forge).pullRequest), on("issues", (*forge).issue), on("comments", (*forge).comment)}
	runSuite(t, append(subjects, giteaOverHTTP(address.String(), owner)...)...)
}

func githubConfig(address, credentials, times string) string {
	return fmt.Sprintf("connectors:\n  github: {kind: github, url: %q, repositories: [acme/*], %s, %s}\n", address, credentials, times)
}

// A forge is one repository of the double or of Gitea, as its maintainer sees it.
type forge struct {
	hand       *Caller
	repository string
	// push makes a branch that adds a file.
	push   func(branch, file string)
	serial int
}

func (f *forge) do(method, path, body string) *Response {
	response := f.hand.Do(method, "/repos/"+f.repository+path, body)
	if response.Status/100 != 2 {
		f.hand.T.Fatalf("%s %s: HTTP %d: %s", method, path, response.Status, response.Body)
	}
	return response
}

// fresh returns a name that no other write has.
func (f *forge) fresh() string {
	f.serial++
	return fmt.Sprintf("change-%05d", f.serial)
}

type forgePost struct {
	ID     int64  `json:"id"`
	Number int    `json:"number"`
	Body   string `json:"body"`
	State  string `json:"state"`
}

// find returns the posts on a list's first page that hold a name, and name their requester.
func (f *forge) find(list, name string) (found []forgePost) {
	var posts []forgePost
	f.do("GET", list, "").Decode(&posts)
	for _, p := range posts {
		if strings.Contains(p.Body, name) && strings.Contains(p.Body, "Requested by `agent`") {
			found = append(found, p)
		}
	}
	return found
}

func (f *forge) write(tool, collection, args, preview string) write {
	return write{effectType: "connector." + tool, tool: tool, destination: "github://" + f.repository + "/" + collection, args: args, preview: preview}
}

// closable completes a write whose undo closes what it made.
func (f *forge) closable(w write, collection, name string) write {
	made := func() []forgePost { return f.find("/"+collection+"?state=all", name) }
	w.applied = func() int { return len(made()) }
	w.undone = func() bool { return made()[0].State == "closed" }
	w.disturb = func() { f.do("PATCH", fmt.Sprintf("/%s/%d", collection, made()[0].Number), `{"title":"Taken over"}`) }
	w.touch = func() { f.do("POST", fmt.Sprintf("/issues/%d/comments", made()[0].Number), `{"body":"On it"}`) }
	w.twin = func() func() bool {
		theirs := f.do("POST", "/"+collection, w.args).Text("number")
		return func() bool { return f.do("GET", "/"+collection+"/"+theirs, "").Text("state") == "open" }
	}
	return w
}

func (f *forge) pullRequest() write {
	name := f.fresh()
	f.push("fix/"+name, name+".txt")
	args := fmt.Sprintf(`{"title":"A fix","body":%q,"head":"fix/%s","base":"main"}`, name, name)
	return f.closable(f.write("github.pull-request.create", "pulls", args, fmt.Sprintf("Add %s.txt\nadded \"%[1]s.txt\"", name)), "pulls", name)
}

func (f *forge) issue() write {
	name := f.fresh()
	return f.closable(f.write("github.issue.create", "issues", fmt.Sprintf(`{"title":"A fault","body":%q}`, name), "+"+name), "issues", name)
}

func (f *forge) comment() write {
	name := f.fresh()
	number := f.do("POST", "/issues", `{"title":"A question"}`).Text("number")
	made := func() []forgePost { return f.find("/issues/"+number+"/comments", name) }
	w := f.write("github.comment.create", "issues", fmt.Sprintf(`{"number":%s,"body":%q}`, number, name), "+"+name)
	w.applied = func() int { return len(made()) }
	w.undone = func() bool { return len(made()) == 0 }
	w.twin = func() func() bool {
		theirs := f.do("POST", "/issues/"+number+"/comments", fmt.Sprintf(`{"body":%q}`, name)).Text("id")
		return func() bool { return f.do("GET", "/issues/comments/"+theirs, "").Text("body") == name }
	}
	w.disturb = func() {
		mine := made()[0]
		f.do("PATCH", fmt.Sprint("/issues/comments/", mine.ID), fmt.Sprintf(`{"body":%q}`, "Corrected: "+mine.Body))
	}
	return w
}

func (f *forge) merge() write {
	name := f.fresh()
	f.push(name, name+".txt")
	number := f.do("POST", "/pulls", fmt.Sprintf(`{"title":"A fix","head":%q,"base":"main"}`, name)).Text("number")
	args := fmt.Sprintf(`{"number":%s,"method":%q}`, number, []string{"merge", "squash"}[f.serial%2])
	w := f.write("github.pull-request.merge", "pulls", args, "+"+name+".txt")
	w.twin = func() func() bool {
		f.do("PUT", "/pulls/"+number+"/merge", "{}")
		return func() bool { return f.do("GET", "/pulls/"+number, "").Text("merged") == "true" }
	}
	w.applied = func() int {
		pull := f.do("GET", "/pulls/"+number, "")
		if pull.Text("merged") != "true" {
			return 0
		}
		return strings.Count(f.do("GET", "/git/commits/"+pull.Text("merge_commit_sha"), "").Text("message"), "Requested by `agent`")
	}
	return w
}

const giteaConfig = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
DISABLE_GIT_HOOKS = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
`

// startGitea returns the address of a new Gitea, and tokens for its accounts acme and writ.
func startGitea(t *testing.T) (address *url.URL, acme, writ string) {
	if _, err := exec.LookPath("gitea"); err != nil {
		Missing(t, "install Gitea, and put gitea on PATH")
	}
	address, err := url.Parse(ClosedURL(t))
	Check(t, err)
	dir := t.TempDir()
	config := filepath.Join(dir, "app.ini")
	Check(t, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, dir, address.Port()), 0o600))
	gitea := func(args ...string) *exec.Cmd {
		cmd := exec.Command("gitea", append([]string{"--config", config}, args...)...)
		cmd.Dir, cmd.Env = dir, append(cleanEnvironment(), "HOME="+dir, "GOGC=400")
		return cmd
	}
	account := func(name string) string {
		return regexp.MustCompile(`\b[0-9a-f]{40}\b`).FindString(output(t, gitea("admin", "user", "create", "--username", name, "--email", name+"@example.com",
			"--random-password", "--must-change-password=false", "--access-token", "--access-token-scopes", "all")))
	}
	output(t, gitea("migrate"))
	acme, writ = account("acme"), account("writ")

	startProcess(t, gitea("web"))
	probe := &Caller{T: t, Key: acme, URL: address.String}
	Eventually(t, "Gitea serves", func() bool {
		response, err := probe.Try("GET", "/api/v1/user", nil)
		return err == nil && response.Status == 200
	})
	return address, acme, writ
}
