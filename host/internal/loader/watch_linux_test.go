package loader

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fsnotify/fsnotify"
)

func TestAFolderThatIsMovedAndRemovedCanBeWatchedAgain(t *testing.T) {
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	watcher, err := fsnotify.NewWatcher()
	must(err)
	_, stop := drainFailures(watcher)
	defer stop()
	dir := filepath.Join(t.TempDir(), "plugins")
	must(os.Mkdir(dir, 0o700), watcher.Add(dir))
	// The first event is left unread until the folder is gone, as during a long scan.
	must(os.WriteFile(filepath.Join(dir, "old"), nil, 0o600), os.Rename(dir, dir+".old"), os.RemoveAll(dir+".old"), os.Mkdir(dir, 0o700))
	await := func(name string) {
		for (<-watcher.Events).Name != name {
		}
	}
	await(dir)
	must(watcher.Add(dir), os.WriteFile(filepath.Join(dir, "new"), nil, 0o600))
	await(filepath.Join(dir, "new"))
}
