package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAGrantForADirectoryCoversNoWayOutOfIt(t *testing.T) {
	t.Parallel()
	g, served := New(t, ""), workspaceWith(t, map[string]string{"docs/a.txt": "old", "docs-old/a.txt": "kept", "src/a.txt": "kept"})
	docs := filepath.Join(served, "docs")
	Check(t, os.Symlink(filepath.Join(served, "src"), filepath.Join(docs, "src")))
	Check(t, os.Symlink(filepath.Join(served, "src", "a.txt"), filepath.Join(docs, "link.txt")))
	w := filesystemAt(t, g, served, served, "")
	write := func(path string) (call, runID string) {
		earlier := newestRun(g)
		call = w.StartCall("write_file", writeArgs(path, "for "+path))
		Eventually(t, path+" is decided", func() bool { runID = newestRun(g); return runID != earlier })
		return call, runID
	}

	_, runID := write("docs/a.txt")
	_, said := ends(t, writAs(g, g.Alice, "approve", runID, "--yes", "--grant-under", "path=docs"), 1)
	Contains(t, said, "absolute path")
	g.Alice.Post(held(g), "reject", `{"reason":"no"}`).Want(200)

	call, runID := write(docs + "/a.txt")
	_, said = ends(t, writAs(g, g.Alice, "approve", runID, "--yes", "--grant-vary", "content", "--grant-under", "path="+docs), 0)
	Contains(t, said, `path under "`+docs+`"`, "any content")
	w.Take("id", call)
	Contains(t, w.Call("write_file", writeArgs(docs+"/b.txt", "covered")), "Successfully")
	for _, path := range []string{docs + "-old/a.txt", docs + "/../src/a.txt", docs + "/src/a.txt", docs + "/src/new.txt", docs + "/link.txt", "docs/a.txt"} {
		_, runID := write(path)
		Equal(t, "the state of a write to "+path, g.Alice.Get(runID).Text("action.state"), string(action.AwaitingApproval))
	}
	Equal(t, "the file outside", readFile(filepath.Join(served, "src", "a.txt")), "kept")
}

func TestAGrantForAnEditCoversNoDeletionAndNoOtherDirectory(t *testing.T) {
	t.Parallel()
	g, dir := New(t, ""), workspaceWith(t, map[string]string{"docs/a.txt": "one", "docs/b.txt": "one", "src/a.txt": "one"})
	Check(t, os.Symlink("../src", filepath.Join(dir, "docs", "src")))
	d := impatient(t, g, dir)
	edit := func(path string) args {
		return args{"action": "edit", "path": path, "oldString": "one", "newString": "two"}
	}
	Contains(t, d.call("file", edit("docs/a.txt")), "AWAITING_APPROVAL")
	output(t, writAs(g, g.Alice, "approve", held(g).RunID, "--yes", "--grant-under", "path=docs"))

	Lacks(t, d.finish("file", edit(filepath.Join(dir, "docs", "b.txt"))), "failed: ")
	Equal(t, "the covered file", d.file("docs/b.txt"), "two")
	Contains(t, d.call("file", args{"action": "delete", "path": "docs/b.txt"}), "AWAITING_APPROVAL")
	Contains(t, d.call("file", edit("src/a.txt")), "AWAITING_APPROVAL")
	Contains(t, d.call("file", edit("docs/src/a.txt")), "is a link")
	Equal(t, "the file outside", d.file("src/a.txt"), "one")
}

func TestTheConsoleShowsWhatAGrantCoversAndSignsIt(t *testing.T) {
	s := newConsoleSite(t, signedRules(1))
	propose := func(key, path string) *Response {
		return s.agent.Propose(Envelope(key, `{"customer":"acme","amount":5,"path":"`+path+`"}`))
	}
	a := propose("order-0001", "/srv/docs/a.txt").Action(action.AwaitingApproval)
	alice := s.person().enrol(s.link("alice"))
	alice.open(s.page(a)).click("#granting summary").sees(`Only "acme"`).click("#under-2").look("granting-a-directory")
	Equal(t, "the directory that is offered", alice.eval(`document.getElementById("dir-2").value`), "/srv/docs")
	alice.click("#grant").sees("alice granted calls like this")

	covered := s.agent.Receipt(propose("order-0002", "/srv/docs/b/c.txt").Action(action.Succeeded).RunID)
	Equal(t, "whether the directory is signed", strings.HasSuffix(covered.Statement(covered.Approvals[0]).Text(), `vary [] under {"path":"/srv/docs"}`+"\n"), true)
	propose("order-0003", "/srv/a.txt").Action(action.AwaitingApproval)
	alice.open(s.address+"grants").sees(`customer = "acme"`, "amount = 5", `path under "/srv/docs"`, "no other argument").look("grants-for-a-directory")
}
