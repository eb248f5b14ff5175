package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// giteaOverHTTP returns the operations of the example that describes Gitea to the HTTP connector.
func giteaOverHTTP(address, token string) (subjects []subject) {
	for name, prepare := range map[string]func(*forge) write{
		"create_repo": (*forge).createRepo, "describe_repo": (*forge).describeRepo, "create_issue": (*forge).createIssue, "retitle_issue": (*forge).retitleIssue,
		"update_file": (*forge).updateFile, "delete_file": (*forge).deleteFile, "delete_branch": (*forge).deleteBranch, "set_collaborator": (*forge).setCollaborator,
	} {
		subjects = append(subjects, subject{name: name, env: []string{"GITEA_TOKEN=" + token}, secrets: []string{token}, setUp: func(t *testing.T, b *breaker) (string, func() write) {
			owner := strings.ReplaceAll(name, "_", "-")
			f := &forge{hand: &Caller{T: t, Key: token, URL: func() string { return address + "/api/v1" }}, repository: owner + "/main"}
			f.hand.Do("POST", "/orgs", fmt.Sprintf(`{"username":%q}`, owner)).Want(201)
			f.hand.Do("POST", "/orgs/"+owner+"/repos", `{"name":"main","auto_init":true,"private":true}`).Want(201)
			example, err := os.ReadFile("../examples/connectors/gitea.yaml")
			Check(t, err)
			settings := b.before(t, ProxyTo(t, address), nil) + "/api/v1\n    timeout: 5s\n    settle: 500ms\n    escalate_after: 1m"
			return strings.Replace(string(example), "${GITEA_URL}/api/v1", settings, 1), func() write {
				w := prepare(f)
				w.effectType, w.destination, w.tool, w.byValue = "connector.http.call", "api://gitea", name, name != "create_issue"
				return w
			}
		}})
	}
	return subjects
}

// args adds the repository to some members of an object.
func (f *forge) args(format string, values ...any) string {
	owner, repo, _ := strings.Cut(f.repository, "/")
	return fmt.Sprintf(`{"owner":%q,"repo":%q,`, owner, repo) + fmt.Sprintf(format, values...) + "}"
}

// field returns a field of what a path shows, or "" if nothing is there.
func (f *forge) field(path, name string) string {
	if shown := f.hand.Do("GET", "/repos/"+f.repository+path, nil); shown.Status != 404 {
		return shown.Want(200).Text(name)
	}
	return ""
}

// sibling returns a repository of the same owner that has yet to be made, and a function that makes it.
func (f *forge) sibling() (*forge, func(description string)) {
	owner, _, _ := strings.Cut(f.repository, "/")
	name := f.fresh()
	return &forge{hand: f.hand, repository: owner + "/" + name}, func(description string) {
		f.hand.Do("POST", "/orgs/"+owner+"/repos", fmt.Sprintf(`{"name":%q,"description":%q,"private":true}`, name, description)).Want(201)
	}
}

// setting returns a write that gives a value to what read shows, where "" is nothing. set does the same by hand.
func setting(args func(value string) string, value string, read func() string, set func(value string)) write {
	was := read()
	applied := func() bool { return read() == value }
	return write{
		args: args(value), preview: "@@",
		applied: func() int { return times(applied()) },
		undone:  func() bool { return read() == was },
		disturb: func() { set("somebody else's") },
		twin:    func() func() bool { set(value); return applied },
	}
}

// updating is setting, for a record that can be given one value after another.
func updating(tool string, args func(string) string, value string, read func() string, set func(string)) write {
	w := setting(args, value, read, set)
	w.effectType, w.destination, w.tool = "connector.http.call", "api://gitea", tool
	w.next = func() write { return updating(tool, args, value+" again", read, set) }
	return w
}

func (f *forge) createRepo() write {
	repo, create := f.sibling()
	w := setting(func(value string) string { return repo.args(`"description":%q`, value) }, "New", func() string { return repo.field("", "description") }, create)
	w.disturb = func() { repo.do("PATCH", "", `{"description":"Taken over"}`) }
	w.touch = func() { repo.do("POST", "/issues", `{"title":"First work"}`) }
	return w
}

func (f *forge) describeRepo() write {
	repo, create := f.sibling()
	create("Old")
	w := updating("describe_repo", func(value string) string { return repo.args(`"description":%q`, value) }, "New", func() string { return repo.field("", "description") },
		func(value string) { repo.do("PATCH", "", fmt.Sprintf(`{"description":%q}`, value)) })
	w.touch = func() { repo.do("PATCH", "", `{"website":"https://example.com"}`) }
	return w
}

func (f *forge) createIssue() write {
	name := f.fresh()
	made := func() (found []forgePost) {
		f.do("GET", "/issues?state=all&limit=50", "").Decode(&found)
		return slices.DeleteFunc(found, func(p forgePost) bool { return !strings.HasPrefix(p.Body, name+"\n\n<!--") })
	}
	w := f.closable(write{args: f.args(`"title":"A fault","body":%q`, name), preview: `+  "title": "A fault"`}, "issues", name)
	w.applied, w.undone = func() int { return len(made()) }, func() bool { return len(made()) == 0 }
	w.disturb = func() { f.do("PATCH", fmt.Sprint("/issues/", made()[0].Number), `{"title":"Taken over"}`) }
	w.touch = func() { f.do("POST", fmt.Sprintf("/issues/%d/comments", made()[0].Number), `{"body":"On it"}`) }
	return w
}

func (f *forge) retitleIssue() write {
	number := f.do("POST", "/issues", `{"title":"Old"}`).Text("number")
	w := updating("retitle_issue", func(value string) string { return f.args(`"number":%s,"title":%q`, number, value) }, "New", func() string { return f.field("/issues/"+number, "title") },
		func(value string) { f.do("PATCH", "/issues/"+number, fmt.Sprintf(`{"title":%q}`, value)) })
	w.touch = func() { f.do("PATCH", "/issues/"+number, `{"body":"More to it"}`) }
	return w
}

// file makes one, and returns its name and the ways to read and set its text.
func (f *forge) file() (name string, read func() string, set func(string)) {
	name = "docs/" + f.fresh() + ".txt"
	path := "/contents/" + name
	read = func() string {
		text, _ := base64.StdEncoding.DecodeString(f.field(path, "content"))
		return string(text)
	}
	set = func(text string) {
		sha, method := f.field(path, "sha"), "PUT"
		if text == "" {
			method = "DELETE"
		} else if sha == "" {
			method = "POST"
		}
		f.do(method, path, fmt.Sprintf(`{"sha":%q,"content":%q}`, sha, base64.StdEncoding.EncodeToString([]byte(text))))
	}
	set("one \"é\"\r\ntwo\n")
	return name, read, set
}

func (f *forge) updateFile() write {
	name, read, set := f.file()
	return updating("update_file", func(text string) string { return f.args(`"path":%q,"text":%q,"message":"Edit"`, name, text) }, "one\n2\n", read, set)
}

func (f *forge) deleteFile() write {
	name, read, set := f.file()
	return setting(func(string) string { return f.args(`"path":%q,"message":"Remove"`, name) }, "", read, set)
}

func (f *forge) deleteBranch() write {
	name := f.fresh()
	f.do("POST", "/contents/"+name, fmt.Sprintf(`{"new_branch":%q,"content":"aGkK"}`, name))
	Eventually(f.hand.T, "Gitea knows the branch", func() bool { return f.field("/branches/"+name, "commit.id") != "" })
	return setting(func(string) string { return f.args(`"branch":%q`, name) }, "", func() string { return f.field("/branches/"+name, "commit.id") }, func(value string) {
		if value == "" {
			f.do("DELETE", "/branches/"+name, "")
		} else {
			f.do("POST", "/branches", fmt.Sprintf(`{"new_branch_name":%q}`, name))
		}
	})
}

// setCollaborator raises one who may read, and adds one who is new, by turns.
func (f *forge) setCollaborator() write {
	repo, create := f.sibling()
	create("")
	set := func(level string) {
		repo.do("PUT", "/collaborators/writ", fmt.Sprintf(`{"permission":%q}`, strings.Replace(level, "somebody else's", "write", 1)))
	}
	if f.serial%2 == 0 {
		set("read")
	}
	return setting(func(level string) string { return repo.args(`"user":"writ","permission":%q`, level) }, "admin",
		func() string { return repo.field("/collaborators/writ/permission", "permission") }, set)
}
