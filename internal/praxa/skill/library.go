package skill

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"writ.example/writ/internal/x/textfile"
)

const (
	maxFiles     = 1000
	maxFileBytes = 1 << 20
)

// A Set is skills by id, with the newest version of each first.
type Set []*Skill

// Load reads one skill file, or all those of a directory.
func Load(path string) (Set, error) {
	files, _, err := list(path)
	if err != nil {
		return nil, err
	}
	var set Set
	for _, file := range files {
		text, err := textfile.Read(file, maxFileBytes)
		if err != nil {
			return nil, err
		}
		s, err := Parse(file, text)
		if err != nil {
			return nil, err
		}
		if other := set.Find(s.ID, s.Version); other != nil {
			return nil, textfile.Errorf(file, 1, "%s %s is also in %s", s.ID, s.Version, other.File)
		}
		set = append(set, s)
	}
	slices.SortFunc(set, func(a, b *Skill) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), semver.Compare("v"+b.Version, "v"+a.Version))
	})
	return set, nil
}

// list returns the skill files at path, and a text that changes when one of them does.
func list(path string) (files []string, stamp string, err error) {
	if path == "" {
		return nil, "", nil
	}
	files = []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, "", err
		}
		files = nil
		for _, entry := range entries {
			// Editors keep their locks and backups in hidden files.
			if name := entry.Name(); name[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
				files = append(files, filepath.Join(path, name))
			}
		}
	}
	if len(files) > maxFiles {
		return nil, "", fmt.Errorf("%s holds more than the limit of %d skill files", path, maxFiles)
	}
	var stamps strings.Builder
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return nil, "", fmt.Errorf("read skills: %w", err)
		}
		fmt.Fprintln(&stamps, file, info.Size(), info.ModTime().UnixNano())
	}
	return files, stamps.String(), nil
}

// Find returns a version of a skill, or with none given its newest. It returns nil if there is none.
func (set Set) Find(id, version string) *Skill {
	for _, s := range set {
		if s.ID == id && (version == "" || s.Version == version) {
			return s
		}
	}
	return nil
}

// Newest returns the newest version of each skill.
func (set Set) Newest() Set {
	return slices.CompactFunc(slices.Clone(set), func(a, b *Skill) bool { return a.ID == b.ID })
}

// Match returns the skills whose newest version has a phrase that is the text.
func (set Set) Match(text string) (matches []Match) {
	text = tidy(text)
	for _, s := range set.Newest() {
		if match, ok := s.match(text); ok {
			matches = append(matches, match)
		}
	}
	return matches
}

// A Library follows the skills of a directory. It is safe for concurrent use.
type Library struct {
	// dir returns the directory that is configured now, or "".
	dir func() string
	log *slog.Logger

	mu    sync.Mutex
	stamp string
	set   Set
}

// OpenLibrary reads the skills, which must all be sound.
func OpenLibrary(dir func() string, log *slog.Logger) (*Library, error) {
	l := &Library{dir: dir, log: log}
	return l, l.refresh()
}

// Skills returns the skills as they are now. While a file is faulty, the previous ones stay in force.
func (l *Library) Skills() Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refresh(); err != nil {
		l.log.Error("skills not reloaded; the previous ones stay in force", "error", err)
	}
	return l.set
}

// refresh reports each fault once.
func (l *Library) refresh() error {
	dir := l.dir()
	_, stamp, err := list(dir)
	if err != nil {
		stamp = err.Error()
	}
	if stamp == l.stamp {
		return nil
	}
	l.stamp = stamp
	set, err := Load(dir)
	if err == nil {
		l.set = set
	}
	return err
}
