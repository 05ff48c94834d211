package loader

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
)

// A last good copy is one file, so that code and settings stay a pair: the
// settings as msgpack binary, and then the code.

// previousSuffix marks the copy that the last good one has replaced.
const previousSuffix = ".previous"

func (l *Loader) readCopy(name string) (*files, error) {
	saved, err := os.ReadFile(filepath.Join(l.LastGoodDir, name))
	r := abi.Reader{Rest: saved}
	content := &files{settings: r.Binary()}
	content.code = r.Rest
	return content, err
}

// lastGood returns the copy of a file that last ran, or nil.
func (l *Loader) lastGood(s *source) *version {
	if l.LastGoodDir == "" || s.native {
		return nil
	}
	content, err := l.readCopy(s.name)
	if err != nil || content.hash() == s.hash {
		return nil
	}
	v, err := l.compile(filepath.Join(l.Dir, s.name), content)
	if err != nil {
		l.Log.Warn("the last good copy is unusable", "file", s.name, "error", err)
	}
	return v
}

func (l *Loader) saveLastGood(s *source) {
	if f := s.running.files; f != nil && l.LastGoodDir != "" {
		if err := keepCopy(filepath.Join(l.LastGoodDir, s.name), append(abi.AppendBinary(nil, f.settings), f.code...)); err != nil {
			l.Log.Warn("no last good copy could be kept", "file", s.name, "error", err)
		}
	}
	s.running.files = nil
}

// keepCopy leaves a last good copy in place at every moment.
func keepCopy(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil {
		if bytes.Equal(old, content) {
			return nil
		}
		if err := datadir.Write(path+previousSuffix, old); err != nil {
			return err
		}
	}
	return datadir.Write(path, content)
}

// forgetLastGood drops the copies of files that the operator has removed.
func (l *Loader) forgetLastGood() {
	entries, _ := os.ReadDir(l.LastGoodDir)
	for _, entry := range entries {
		name, previous := strings.CutSuffix(entry.Name(), previousSuffix)
		if l.sources[name] == nil && os.Remove(filepath.Join(l.LastGoodDir, entry.Name())) == nil && !previous {
			l.Log.Info("removed from the plugins folder", "file", name)
		}
	}
}
