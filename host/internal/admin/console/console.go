// Package console serves the operator's web console: static files that hold no
// secret, and that work the admin API with the token that the operator gives them.
//
// It imports only the standard library. static/main.js is built from src; after
// a change there, run THWONK_UPDATE=1 go test -run Bundle.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var embedded embed.FS

// policy allows the console's own files and API, and nothing inline. With
// Trusted Types on and no policy for them, no string can become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the console. Mount it at / of the API's address, outside the check for a token.
func Handler() http.Handler {
	// Sub fails only for a malformed name.
	static, _ := fs.Sub(embedded, "static")
	files := http.FileServerFS(static)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		// An upgraded server must not be worked by an older console.
		header.Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
}
