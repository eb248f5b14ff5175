//go:build unix

package snapshot

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
)

// A site is a workspace with a store of its own.
type site struct {
	*Workspace
	t *testing.T
}

func newSite(t *testing.T, files ...string) site {
	dir := resolved(t.TempDir())
	s := site{Store{Dir: filepath.Join(dir, "data", "snapshots")}.Workspace(filepath.Join(dir, "work")), t}
	t.Cleanup(func() { // a read-only directory could not be removed
		_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
			if d.IsDir() {
				return os.Chmod(path, 0o700)
			}
			return nil
		})
	})
	Check(t, os.Mkdir(s.root, 0o755))
	for _, name := range files {
		s.put(name, "old "+name)
	}
	return s
}

func (s site) at(name string) string { return filepath.Join(s.root, name) }

func (s site) put(name, content string) {
	Check(s.t, os.MkdirAll(filepath.Dir(s.at(name)), 0o755))
	Check(s.t, os.WriteFile(s.at(name), []byte(content), 0o644))
}

func (s site) writes(name string) action.File {
	return action.File{Path: s.at(name), Use: action.WritesFile}
}

func (s site) removes(name string) action.File {
	return action.File{Path: s.at(name), Use: action.RemovesFile, Tree: true}
}

func naming(files ...action.File) Call { return Call{Named: files} }

func (s site) step(name string, call Call, do func()) action.Changes {
	s.t.Helper()
	Check(s.t, s.Begin(s.t.Context(), name, call))
	do()
	changes, err := s.End(s.t.Context(), name)
	Check(s.t, err)
	return changes
}

func (s site) restore(step string, also ...string) action.Changes {
	s.t.Helper()
	changes, err := s.Restore(s.t.Context(), step, "undo "+step, also)
	Check(s.t, err)
	return changes
}

// files describes every path, and shares no code with the scanner.
func (s site) files() map[string]string {
	all := map[string]string{}
	Check(s.t, filepath.Walk(s.root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == s.root {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			Check(s.t, err)
			content = string(data)
		}
		all[path[len(s.root)+1:]] = info.Mode().String() + " " + content
		return nil
	}))
	return all
}

func (s site) is(want map[string]string) {
	s.t.Helper()
	Equal(s.t, "the tree", fmt.Sprintf("%q", s.files()), fmt.Sprintf("%q", want))
}

func brief(c action.Changes) string {
	return strings.NewReplacer("{", "", "}", "").Replace(fmt.Sprint(c.Files, c.Others, c.Left))
}
