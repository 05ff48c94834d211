package loader

import (
	"os"
	"path/filepath"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
)

// A last good copy is one file, so that code and settings stay a pair: the
// settings as msgpack binary, and then the code.

// lastGood returns the copy of a file that last ran, or nil.
func (l *Loader) lastGood(s *source) *version {
	if l.LastGoodDir == "" || s.native {
		return nil
	}
	saved, err := os.ReadFile(filepath.Join(l.LastGoodDir, s.name))
	r := abi.Reader{Rest: saved}
	content := &files{settings: r.Binary()}
	if content.code = r.Rest; err != nil || content.hash() == s.hash {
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
		if err := datadir.Write(filepath.Join(l.LastGoodDir, s.name), append(abi.AppendBinary(nil, f.settings), f.code...)); err != nil {
			l.Log.Warn("no last good copy could be kept", "file", s.name, "error", err)
		}
	}
	s.running.files = nil
}

// forgetLastGood drops the copies of files that the operator has removed.
func (l *Loader) forgetLastGood() {
	entries, _ := os.ReadDir(l.LastGoodDir)
	for _, entry := range entries {
		if l.sources[entry.Name()] == nil && os.Remove(filepath.Join(l.LastGoodDir, entry.Name())) == nil {
			l.Log.Info("removed from the plugins folder", "file", entry.Name())
		}
	}
}
