package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/connector/githubconn/githubtest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/textdiff"
)

// An importedOperation is what the tests read of one.
type importedOperation struct {
	Method, Path string
	Undo         map[string]any
}

// importAPI runs the command, and holds its output to having every operation of the description but some.
func importAPI(t *testing.T, file, name, address string, leftOut int) (text string, _ map[string]importedOperation) {
	text = output(t, command("writ", nil, "connectors", "import", file, "--name", name, "--url", address))
	var printed struct {
		Connectors map[string]struct{ Operations map[string]importedOperation }
	}
	Check(t, yaml.Unmarshal([]byte(text), &printed))
	raw, err := os.ReadFile(file)
	Check(t, err)
	var description struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}
	Check(t, json.Unmarshal(raw, &description))
	described := 0
	for _, methods := range description.Paths {
		described += len(methods)
	}
	Equal(t, "the operations that are left out", strings.Count(text, " is left out: "), leftOut)
	Equal(t, "the operations", len(printed.Connectors[name].Operations), described-leftOut)
	return text, printed.Connectors[name].Operations
}

func TestGitHubsDescriptionImportsWhole(t *testing.T) {
	t.Parallel()
	githubtest.NeedDescription(t)
	text, operations := importAPI(t, "node/node_modules/@octokit/openapi/generated/api.github.com.json", "github", "https://api.github.com", 1)
	Contains(t, text, "/assets is left out: it is on another server, https://uploads.github.com")
	for tool, path := range map[string]string{
		"issues_create-milestone": "/milestones/{result.number}", "issues_create-label": "/labels/{result.name}", "issues_create-comment": "/issues/comments/{result.id}",
	} {
		Equal(t, "the undo of "+tool, operations[tool].Undo["path"], any("/repos/{args.owner}/{args.repo}"+path))
	}
	for _, tool := range []string{"pulls_merge", "issues_create", "repos_delete", "issues_delete-label"} {
		Equal(t, "the undo of "+tool, fmt.Sprint(operations[tool].Method != "", operations[tool].Undo), "true map[]")
	}
}

// An importedGitea is a real Gitea behind a gateway, whose connector is what the command has printed.
type importedGitea struct {
	t           *testing.T
	hand, agent *Caller
	operations  map[string]importedOperation
	// known holds what $NAME stands for in a case.
	known map[string]string
}

// No undo has been reviewed, so no call may count as undoable.
const importRules = `policy:
  rules:
    - {name: all, when: "true", effect: allow}
    - {name: counted-on, when: undoable, effect: deny}
`

func newImportedGitea(t *testing.T) *importedGitea {
	address, token, _ := startGitea(t)
	g := &importedGitea{t: t, hand: &Caller{T: t, Key: token, URL: func() string { return address.String() + "/api/v1" }}, known: map[string]string{}}
	dir := t.TempDir()
	s, file := &site{t: t, data: filepath.Join(dir, "data"), config: filepath.Join(dir, "writ.yaml"), env: []string{"GITEA_TOKEN=" + token}}, filepath.Join(dir, "swagger.json")
	Check(t, os.WriteFile(file, []byte((&Caller{T: t, URL: address.String}).Do("GET", "/swagger.v1.json", nil).Want(200).Body), 0o600))
	var text string
	text, g.operations = importAPI(t, file, "gitea", address.String(), 0)
	Check(t, os.WriteFile(s.config, []byte(importRules+text), 0o600))
	key, gateway := s.key("agent", "agent"), s.start().awaitServing(t)
	g.agent = &Caller{T: t, Key: key, URL: func() string { return gateway.url }}
	return g
}

var pathArgument = regexp.MustCompile(`\{args\.([\w-]+)\}`)

// call returns a case's envelope and path. It adds the usual value of each of the path's arguments that the case leaves out.
func (g *importedGitea) call(tool, members string) (envelope, path string) {
	args := map[string]jsontext.Value{}
	Check(g.t, json.Unmarshal([]byte("{"+os.Expand(members, func(name string) string { return g.known[name] })+"}"), &args))
	usual := map[string]string{"owner": `"shop"`, "org": `"shop"`, "repo": `"main"`, "index": "2", "username": `"writ"`}
	path = pathArgument.ReplaceAllStringFunc(g.operations[tool].Path, func(match string) string {
		name := pathArgument.FindStringSubmatch(match)[1]
		if args[name] == nil {
			args[name] = jsontext.Value(usual[name])
		}
		return strings.Trim(string(args[name]), `"`)
	})
	encoded, err := json.Marshal(args)
	Check(g.t, err)
	return fmt.Sprintf(`{"source":"test","package":"p","model":"m","destination":"api://gitea","effectType":"connector.http.call","tool":%q,"args":%s,"idempotencyKey":%q}`,
		tool, encoded, rand.Text()), path
}

func (g *importedGitea) write(tool, members string) *wire.Action {
	g.t.Helper()
	envelope, _ := g.call(tool, members)
	return g.agent.Propose(envelope).Action(action.Succeeded)
}

func (g *importedGitea) undo(done *wire.Action) *Response {
	g.t.Helper()
	if done.Undo == nil {
		g.t.Fatalf("%s has no undo", done.Simulation.Preview.Summary)
	}
	return g.agent.Post(done, "compensations", done.Undo.CompensationRequest)
}

// history matches the fields that tell when and how often a record was written, which no undo can put back.
// Gitea also lists a team's units in any order, and again in units_map.
var history = regexp.MustCompile(`^(updated|(updated|created|closed|published|last_used)_at|last_commit|commit_count|units)$`)

func withoutHistory(value any) any {
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(name string, _ any) bool { return history.MatchString(name) })
		if _, isRepository := v["default_branch"]; isRepository {
			delete(v, "size") // of its files on disk, which Gitea measures in the background
		}
		for _, member := range v {
			withoutHistory(member)
		}
	case []any:
		for _, item := range v {
			withoutHistory(item)
		}
	}
	return value
}

// look reads a path and the two above it, straight from Gitea.
func (g *importedGitea) look(address string) string {
	paths := []string{address, path.Dir(address), path.Dir(path.Dir(address))}
	if repository, _, isRelease := strings.Cut(address, "/releases"); isRelease {
		paths = append(paths, repository+"/tags")
	}
	seen := map[string]any{}
	for _, path := range paths {
		if response := g.hand.Do("GET", path+"?state=all", nil); response.Status < 300 {
			var body any
			_ = json.Unmarshal([]byte(response.Body), &body) // a 204 has none
			seen[path] = withoutHistory(body)
		}
	}
	text, err := json.Marshal(seen, json.Deterministic(true), jsontext.WithIndent(" "))
	Check(g.t, err)
	return string(text)
}

// A giteaCase is a call, with the members of its arguments. One that names its result is part of the setting.
type giteaCase struct{ tool, members, result string }

const (
	hookMembers = `"type":"gitea","config":{"url":"http://127.0.0.1:1/","content_type":"json"},"events":["release"],"branch_filter":"main"`
	upload      = `"attachment":{"filename":"notes.txt","text":"é\r\n"}`
	sshKey      = `"title":"laptop","key":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAeiRPYPUGABLLUGdGX9ZED2ZEVKzSgk8VZyYM34efuz"`
	gpgKey      = `"armored_public_key":"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n` +
		`mDMEaznBcRYJKwYBBAHaRw8BAQdAB6JE9g9QYAEstQZ0Zf1kQPZkRUrNKCTxVnJg\nzfh5+7O0EGFjbWVAZXhhbXBsZS5jb22IkAQTFggAOBYhBDSjTKg8m2agDyOAcfiP\n` +
		`Tug7tsplBQJrOcFxAhsDBQsJCAcCBhUKCQgLAgQWAgMBAh4BAheAAAoJEPiPTug7\ntsplgXYA/Ra6SonUWXXAjk1r0+2moSKFFLS3Gjc5teQu7SGiO0MUAQCxYWt0sruR\n` +
		`/rL7yfgioSdc6GavKy4zbmhJRfdxru9ZAg==\n=ZCwD\n-----END PGP PUBLIC KEY BLOCK-----"`
	otherIssue = `"body":{"owner":"shop","repo":"main","index":4}`
)

// giteaCases are made in order. Each is undone and compared, and then made again if later ones need what it makes.
var giteaCases = []giteaCase{
	{"orgCreate", `"username":"shop","full_name":"The Shop","description":"Sells","location":"Here"`, "org"},
	{"orgEdit", `"description":"Buys"`, ""},
	// With an issue elsewhere, no issue here has its number for an id.
	{"createOrgRepo", `"name":"other"`, "other"},
	{"issueCreateIssue", `"repo":"other","title":"Elsewhere"`, "elsewhere"},
	{"createOrgRepo", `"name":"main","auto_init":true,"description":"First"`, "repo"},
	{"repoEdit", `"description":"Second","has_wiki":false`, ""},

	{"orgCreateLabel", `"name":"shared","color":"#00aabb","description":"Of all"`, "shared"},
	{"orgEditLabel", `"id":$shared,"name":"common","color":"#ff0000"`, ""},
	{"issueCreateLabel", `"name":"bug","color":"#00aabb","description":"Broken"`, "bug"},
	{"issueCreateLabel", `"name":"idea","color":"#00aabb"`, "idea"},
	{"issueEditLabel", `"id":$bug,"name":"fault","description":"Faulty","exclusive":true`, ""},
	{"issueCreateMilestone", `"title":"v1","description":"Soon","due_on":"2031-01-02T23:59:59Z"`, "milestone"},
	// Gitea clears the date of a milestone whose edit leaves it out.
	{"issueEditMilestone", `"id":$milestone,"title":"v2","state":"closed"`, ""},
	{"issueEditMilestone", `"id":"v1","description":"Late"`, ""},

	{"repoCreateBranch", `"new_branch_name":"work"`, "branch"},
	{"repoCreateFile", `"filepath":"a.txt","content":"aGkK","branch":"work"`, "commit"},
	// Gitea does not give the number of an issue that was undone to the next, so these become 2 and 4.
	{"issueCreateIssue", `"title":"First","body":"Text","labels":[$bug,$shared],"milestone":$milestone,"due_date":"2031-01-02T10:00:00Z"`, "first"},
	{"issueCreateIssue", `"title":"Second"`, "second"},
	{"issueEditIssue", `"title":"Other","body":"More","state":"closed"`, ""},
	{"issueAddLabel", `"labels":["idea","bug"]`, ""},
	{"issueAddLabel", `"index":4,"labels":[$idea]`, ""},
	{"issueReplaceLabels", `"labels":[$idea]`, ""},
	{"issueRemoveLabel", `"id":$bug`, ""},
	{"issueClearLabels", ``, ""},
	{"issueCreateComment", `"body":"Seen"`, "comment"},
	{"issueEditComment", `"id":$comment,"body":"Unseen"`, ""},
	{"issueEditCommentDeprecated", `"id":$comment,"body":"Unseen"`, ""},
	{"issuePostIssueReaction", `"content":"heart"`, "reaction"},
	{"issueDeleteIssueReaction", `"content":"heart"`, ""},
	{"issuePostCommentReaction", `"id":$comment,"content":"+1"`, "reaction"},
	{"issueDeleteCommentReaction", `"id":$comment,"content":"+1"`, ""},
	{"issueCreateIssueAttachment", upload, "file"},
	{"issueEditIssueAttachment", `"attachment_id":$file,"name":"other.txt"`, ""},
	{"issueCreateIssueCommentAttachment", `"id":$comment,"name":"named.txt",` + upload, "file"},
	{"issueEditIssueCommentAttachment", `"id":$comment,"attachment_id":$file,"name":"other.txt"`, ""},
	{"issueAddTime", `"time":60`, "time"},
	{"issueAddTime", `"time":60`, ""},
	{"issueCreateIssueBlocking", otherIssue, "blocked"},
	{"issueRemoveIssueBlocking", otherIssue, "unblocked"},
	{"issueCreateIssueDependencies", otherIssue, "dependency"},
	{"issueRemoveIssueDependencies", otherIssue, ""},

	{"repoCreateTag", `"tag_name":"v1"`, "tag"},
	{"repoCreateRelease", `"tag_name":"v1","name":"One","body":"Notes"`, "release"},
	{"repoEditRelease", `"id":$release,"name":"Two","body":"Other","prerelease":true,"draft":true`, ""},
	{"repoCreateReleaseAttachment", `"id":$release,"attachment":{"filename":"a.zip","base64":"UEsFBv8="}`, "file"},
	{"repoEditReleaseAttachment", `"id":$release,"attachment_id":$file,"name":"b.zip"`, ""},
	{"repoAddCollaborator", `"collaborator":"writ","permission":"write"`, ""},

	{"repoCreatePullRequest", `"title":"Work","body":"Text","head":"work","base":"main"`, "pull"},
	{"repoEditPullRequest", `"index":5,"title":"Play","body":"More"`, ""},
	{"repoCreatePullReview", `"index":5,"event":"COMMENT","body":"Fine"`, ""},
	{"repoCreateWikiPage", `"title":"Home","content_base64":"aGkK"`, "page"},
	{"repoEditWikiPage", `"pageName":"Home","title":"Home","content_base64":"aG8K"`, ""},
	{"repoCreateBranchProtection", `"rule_name":"main","required_approvals":1`, "rule"},
	{"repoEditBranchProtection", `"name":"main","required_approvals":2,"enable_push":true`, ""},
	{"repoCreateTagProtection", `"name_pattern":"r*","whitelist_usernames":["acme"]`, "rule"},
	{"repoEditTagProtection", `"id":$rule,"name_pattern":"s*"`, ""},
	{"repoCreateKey", sshKey, ""},
	{"repoCreateHook", hookMembers, "hook"},
	{"repoEditHook", `"id":$hook,"active":true`, ""},
	{"orgCreateHook", hookMembers, "hook"},
	{"orgEditHook", `"id":$hook,"events":["fork"]`, ""},
	{"userCreateHook", hookMembers, "hook"},
	{"userEditHook", `"id":$hook,"branch_filter":"work"`, ""},
	{"createRepoVariable", `"variablename":"LEVEL","value":"1"`, ""},
	{"createOrgVariable", `"variablename":"LEVEL","value":"1"`, ""},
	{"createUserVariable", `"variablename":"LEVEL","value":"1"`, ""},

	{"organizationBlockUser", ``, ""},
	{"userBlockUser", ``, ""},
	{"orgCreateTeam", `"name":"crew","description":"All hands","permission":"read","units":["repo.code"]`, "team"},
	{"orgEditTeam", `"id":$team,"name":"gang","description":"Some"`, ""},
	{"orgEditTeam", `"id":$team,"name":"crew","units":["repo.issues"]`, ""},
	{"orgAddTeamMember", `"id":$team`, "member"},
	{"orgRemoveTeamMember", `"id":$team`, ""},
	{"orgAddTeamRepository", `"id":$team`, "access"},
	{"orgRemoveTeamRepository", `"id":$team`, "access"},
	{"repoAddTeam", `"team":"crew"`, "access"},
	{"repoDeleteTeam", `"team":"crew"`, ""},
	{"orgPublicizeMember", `"username":"acme"`, "shown"},
	{"orgConcealMember", `"username":"acme"`, ""},
	{"userCurrentPutFollow", ``, "followed"},
	{"userCurrentDeleteFollow", ``, ""},
	{"userCurrentPutStar", ``, "starred"},
	{"userCurrentDeleteStar", ``, ""},
	{"userCurrentDeleteSubscription", ``, "unwatched"},
	{"userCurrentPutSubscription", ``, ""},
	{"userCurrentPostKey", sshKey, ""},
	{"userCurrentPostGPGKey", gpgKey, ""},
	{"userCreateOAuth2Application", `"name":"app","redirect_uris":["https://example.com/"]`, ""},
}

// These need an administrator, a password in place of a token, or git hooks, none of which the test's Gitea gives.
var giteaCannotRun = []string{"adminCreateHook", "adminEditHook", "repoEditGitHook", "userCreateToken"}

func TestGiteaImportsWithUndosThatAreRight(t *testing.T) {
	t.Parallel()
	g := newImportedGitea(t)
	undone := map[string]bool{}
	for _, c := range giteaCases {
		if g.operations[c.tool].Undo != nil {
			g.writeAndUndo(c)
			undone[c.tool] = true
		} else if c.result == "" {
			t.Errorf("%s has no undo", c.tool)
		}
		if c.result != "" {
			g.known[c.result] = Field(string(g.write(c.tool, c.members).Result), "id")
		}
		if c.tool == "repoCreatePullRequest" {
			Eventually(t, "Gitea has checked the pull request", func() bool { return g.hand.Do("GET", "/repos/shop/main/pulls/5", nil).Text("mergeable") == "true" })
		}
	}

	everyday, writes, withUndo := regexp.MustCompile(`/(issues|labels|milestones|releases|collaborators)\b`), 0, 0
	for _, tool := range slices.Sorted(maps.Keys(g.operations)) {
		op := g.operations[tool]
		if op.Undo != nil && !undone[tool] && !slices.Contains(giteaCannotRun, tool) {
			t.Errorf("the undo of %s has not been tried", tool)
		}
		if op.Method != "GET" && everyday.MatchString(op.Path) {
			writes, withUndo = writes+1, withUndo+times(undone[tool])
		}
	}
	t.Logf("%d undos were run; %d of the %d writes on issues, labels, milestones, releases and collaborators have one", len(undone), withUndo, writes)
	Equal(t, "half of those writes have an undo", 2*withUndo >= writes, true)

	g.promisesNoUndoThatWouldBeWrong()
	g.reads()
}

func (g *importedGitea) writeAndUndo(c giteaCase) {
	envelope, path := g.call(c.tool, c.members)
	before := g.look(path)
	done := g.agent.Propose(envelope).Action(action.Succeeded)
	if g.look(path) == before {
		g.t.Errorf("%s changed nothing that can be seen", c.tool)
	}
	if undo := g.undo(done); undo.Text("action.state") != string(action.Succeeded) {
		g.t.Errorf("the undo of %s: %.3000s", c.tool, undo.Body)
	} else if after := g.look(path); after != before {
		g.t.Errorf("the undo of %s left a change:\n%s", c.tool, textdiff.Of(path, before, after))
	}
}

func (g *importedGitea) promisesNoUndoThatWouldBeWrong() {
	t := g.t
	g.hand.Do("POST", "/repos/shop/main/releases", `{"tag_name":"v2","name":"Bare"}`).Want(201)
	g.known["bare"] = g.hand.Do("GET", "/repos/shop/main/releases/tags/v2", nil).Text("id")
	g.write("repoAddCollaborator", `"collaborator":"writ","permission":"read"`)
	for _, c := range []giteaCase{
		{"repoEditRelease", `"id":$bare,"body":"Gitea would not take the empty text back"`, ""},
		{"issueEditIssue", `"title":"Taken","assignees":["acme"]`, ""},
		{"issueEditMilestone", `"id":$milestone,"due_on":"2032-01-02T10:00:00Z"`, ""},
		{"issueEditMilestone", `"id":"v1","title":"No longer at its path"`, ""},
		{"repoAddCollaborator", `"collaborator":"writ","permission":"admin"`, ""},
	} {
		done := g.write(c.tool, c.members)
		Equal(t, "whether "+c.members+" has an undo", done.Undo != nil || done.Simulation.Preview.CanUndo, false)
	}

	// Gitea answers that all is well when these change nothing, and their reverse would then be a change of its own.
	g.undo(g.write("issuePostIssueReaction", `"content":"heart"`)).Refused(409, "TARGET_CHANGED", "nothing of the write")
	g.undo(g.write("issueDeleteIssueReaction", `"content":"rocket"`)).Refused(409, "TARGET_CHANGED", "nothing of the write")

	// An undo moves the time of the last change, which the undo of an earlier write must not take for somebody's work.
	first := g.write("issueCreateIssue", `"title":"Soon edited"`)
	g.undo(g.write("issueEditIssue", `"title":"Edited","index":`+Field(string(first.Result), "number"))).Action(action.Succeeded)
	g.undo(first).Action(action.Succeeded)

	made := g.write("issueCreateIssue", `"title":"Soon answered"`)
	Contains(t, strings.Join(made.Simulation.Preview.Warnings, " "), "has not been reviewed")
	g.hand.Do("POST", "/repos/shop/main/issues/"+Field(string(made.Result), "number")+"/comments", `{"body":"On it"}`).Want(201)
	Equal(t, "the decision on a record that has changed", g.undo(made).Text("action.decision.decisionId"), "default:changed")
}

func (g *importedGitea) reads() {
	read := func(tool, members string) *Response {
		envelope, _ := g.call(tool, members)
		return g.agent.Do("POST", "/v1/reads", envelope).Want(200)
	}
	found := read("issueListIssues", `"state":"all","labels":"bug","limit":5`)
	Equal(g.t, "the issues with that label", found.Text("result.0.number")+found.Text("result.1.number"), "2")
	Equal(g.t, "the file", read("repoGetRawFile", `"filepath":"a.txt","ref":"work"`).Text("result.text"), "hi")
	Contains(g.t, string(g.write("renderMarkdownRaw", `"body":{"text":"*new*"}`).Result), "em")
}
