package hostconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"writ.example/writ/internal/x/atomicfile"
	"writ.example/writ/internal/x/textfile"
)

// maxFileBytes is room for Claude Code's file, which also holds its history.
const maxFileBytes = 256 << 20

// A Snapshot is what a file held when it was read. People and hosts may be writing to it too.
type Snapshot struct {
	Path string
	Text []byte // empty if the file is missing
}

// Take reads a file, which need not exist.
func Take(path string) (Snapshot, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return Snapshot{path, text}, err
}

// Check fails if the file has changed since it was read.
func (s Snapshot) Check() error {
	now, err := Take(s.Path)
	if err == nil && !bytes.Equal(now.Text, s.Text) {
		return fmt.Errorf("%s has changed since it was read, and was left alone; close the program that writes it and run this again", s.Path)
	}
	return err
}

// Replace writes text in place of what was read. It keeps the file's mode, and writes through a symbolic link.
func (s Snapshot) Replace(text []byte) error {
	if err := s.Check(); err != nil {
		return err
	}
	if _, err := os.Lstat(s.Path); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(s.Path), 0o700); err != nil {
			return err
		}
		return atomicfile.Write(s.Path, text, 0o600)
	}
	target, err := filepath.EvalSymlinks(s.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return atomicfile.Write(target, text, info.Mode().Perm())
}

const byteOrderMark = "\uFEFF"

// Split returns a file's byte-order mark, if it has one, and the text after it.
func Split(text []byte) (mark, rest string) {
	if after, marked := bytes.CutPrefix(text, []byte(byteOrderMark)); marked {
		return byteOrderMark, string(after)
	}
	return "", string(text)
}
