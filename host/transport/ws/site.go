package ws

import (
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
)

// Site serves the files of a folder. It lists no folder, and serves nothing whose
// name starts with a dot or that a link leads to outside the folder.
func Site(folder string) http.Handler {
	files := http.FileServerFS(site(folder))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// A game's scripts must not outlive an update in a cache.
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
}

// site opens its folder for each file, so that the folder can be replaced.
type site string

func (s site) Open(name string) (fs.File, error) {
	if name != "." && strings.Contains("/"+name, "/.") {
		return nil, fs.ErrNotExist
	}
	root, err := os.OpenRoot(string(s))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	defer root.Close()
	files := root.FS()
	info, err := fs.Stat(files, name)
	if err == nil && info.IsDir() {
		info, err = fs.Stat(files, path.Join(name, "index.html"))
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return files.Open(name)
}
