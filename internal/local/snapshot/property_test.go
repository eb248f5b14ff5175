//go:build unix

package snapshot

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

// A history is random work by a session, among other writers.
type history struct {
	site
	*rand.Rand
	count int
	// theirs has the paths that another writer has changed.
	theirs map[string]bool
	// written has what another has last put in each file.
	written map[string]string
}

func (h *history) path() string {
	pick := func(names ...string) string { return names[h.IntN(len(names))] }
	return path.Join(pick("", "a", "b", "a/c"), pick("a", "b", "c", ".env", "odd\n\xff"))
}

// isPlain reports whether a path has only directories above it, or nothing.
func (h *history) isPlain(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(h.at(dir)); err == nil && !info.IsDir() {
			return false
		}
	}
	return true
}

// operation returns a random one, and the call that names it. It may fail, as a command may.
func (h *history) operation() (Call, func()) {
	name, other := h.path(), h.path()
	h.count++
	content := fmt.Sprintf("%06d", h.count) // all have one size, and many are written within one tick of the clock
	call, kind, mode := naming(h.writes(name)), h.IntN(9), 0o700|fs.FileMode(h.IntN(64))
	switch kind {
	case 0:
		call = naming(h.removes(name))
	case 1, 2:
		call = naming(h.removes(name), h.writes(name))
	case 3:
		call = naming(h.removes(other), h.writes(name))
		call.Named[1].Tree = true
	}
	return call, func() {
		info, err := os.Lstat(h.at(name))
		if !h.isPlain(name) || !h.isPlain(other) || kind > 3 && err == nil && info.Mode().Type() == fs.ModeSymlink {
			return
		}
		if kind <= 2 {
			_ = os.RemoveAll(h.at(name))
		}
		if kind > 0 {
			_ = os.MkdirAll(h.at(path.Dir(name)), 0o755)
		}
		switch kind {
		case 0:
		case 1:
			_ = os.Symlink(content, h.at(name))
		case 2:
			_ = os.Mkdir(h.at(name), 0o750)
		case 3:
			_ = os.Rename(h.at(other), h.at(name))
		case 4:
			_ = os.Chmod(h.at(name), mode)
		default:
			_ = os.WriteFile(h.at(name), []byte(content), 0o644)
		}
	}
}

// interfere lets a person, a background process or a second agent write. It keeps off what an open call names, except that
// the agent may name the same.
func (h *history) interfere(open Call) {
	name, who := h.path(), h.IntN(3)
	h.count++
	if who == 0 {
		name = fmt.Sprint("a/log", h.IntN(2))
	}
	for _, f := range open.Named {
		if who != 1 && isWithin(h.at(name), f.Path) || isWithin(f.Path, h.at(name)) && f.Path != h.at(name) {
			return
		}
	}
	if info, err := os.Lstat(h.at(name)); !h.isPlain(name) || err == nil && !info.Mode().IsRegular() {
		return
	}
	h.written[name] = fmt.Sprintf("t%05d", h.count)
	write := func() { h.put(name, h.written[name]) }
	if who == 1 {
		h.step(fmt.Sprint("other ", h.count), naming(h.writes(name)), write)
	} else {
		write()
	}
	for ; name != "."; name = path.Dir(name) {
		h.theirs[name] = true
	}
}

// rewind restores steps in order, checks that the plan has foretold it, and returns the restores, newest first.
func (h *history) rewind(steps, also []string) (restores []string) {
	before := h.files()
	plan, err := h.Plan(h.t.Context(), steps, also)
	Check(h.t, err)
	h.is(before)
	for n, step := range steps {
		Equal(h.t, "what restoring "+step+" did", brief(h.restore(step, also...)), brief(plan[n].Changes))
		restores = slices.Insert(restores, 0, "undo "+step)
	}
	return restores
}

func TestRewindOfRandomWork(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h := &history{site: newSite(t, ".env", "a/b", "a/c/a", "b/odd\n\xff"), Rand: rand.New(rand.NewPCG(seed, 1)), theirs: map[string]bool{}, written: map[string]string{}}
			// A session that is alone also makes calls that name nothing, and then all is chosen.
			alone, start := seed%4 == 0, h.files()
			var steps, also []string
			unnamed := map[string]bool{}
			for n := range 12 {
				call, do := h.operation()
				if call.OnlyNamed = h.IntN(2) == 0; h.IntN(6) == 0 {
					call = Call{}
				}
				if !alone && h.IntN(3) == 0 {
					h.interfere(Call{})
				}
				steps = slices.Insert(steps, 0, fmt.Sprint("step ", n))
				changes := h.step(steps[0], call, func() {
					if do(); !alone && h.IntN(3) == 0 {
						h.interfere(call)
					}
				})
				for _, c := range changes.Others {
					if len(call.Named) == 0 && !alone {
						unnamed[c.Path] = true
					}
				}
			}
			if alone {
				also = []string{"**"}
			}
			end := h.files()
			restores := h.rewind(steps, also)
			now := h.files()
			for name, content := range h.written {
				if strings.HasSuffix(end[name], content) && !strings.HasSuffix(now[name], content) {
					t.Errorf("%q had another's %q, and is %q", name, content, now[name])
				}
			}
			for _, files := range []map[string]string{start, now} {
				for name := range files {
					shared := false
					for at := name; at != "."; at = path.Dir(at) {
						shared = shared || unnamed[shown(at)] || h.theirs[at] && (at == name || now[at] == "" || now[at][0] != 'd')
					}
					for other := range now { // a directory stays for what is left in it
						shared = shared || other != name && isWithin(other, name) && now[other] != start[other]
					}
					if !shared && now[name] != start[name] {
						t.Errorf("only the session wrote %q, which was %q and is %q", name, start[name], now[name])
					}
				}
			}
			if alone {
				h.is(start)
			}
			h.rewind(restores, nil)
			h.is(end)
		})
	}
}
