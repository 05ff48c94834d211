package demo

import (
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

const (
	// BotPrefix begins the account of each bot. No player's name has its colon.
	BotPrefix = "bot:"

	// maxName is in characters, and suits a label over a fighter.
	maxName = 16
	// maxNameBytes lets a name of the widest characters through, and little more.
	maxNameBytes = 256

	policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

var validName = regexp.MustCompile(fmt.Sprintf(`^[^\pC\p{Zl}\p{Zp}:]{1,%d}$`, maxName))

//go:embed static
var static embed.FS

// Status is what the page shows of the copy.
type Status struct {
	// Folder is the copy, as seen from where the command runs.
	Folder string `json:"folder"`
	Hint   *Hint  `json:"hint"`
	// Building names the plugin that is being compiled, if one is.
	Building string `json:"building"`
	// Problem says why the last save is not live.
	Problem string `json:"problem"`
	// Edition goes up each time that a save goes live.
	Edition int `json:"edition"`
}

// Page serves the game. Whoever can reach it may play under any name, so it
// never learns the admin token. It is safe for concurrent use.
type Page struct {
	mu     sync.Mutex
	status Status
	mint   func(account string) (string, error)
}

// Update changes the status.
func (p *Page) Update(change func(*Status)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.status)
}

// SignInWith gives the page its source of tokens.
func (p *Page) SignInWith(mint func(account string) (token string, err error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mint = mint
}

// Handler serves the files, GET /status and POST /signin.
func (p *Page) Handler() http.Handler {
	// The name is a valid path, so this cannot fail.
	files, _ := fs.Sub(static, "static")
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /status", p.serveStatus)
	mux.HandleFunc("POST /signin", p.signIn)
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

func (p *Page) serveStatus(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	status := p.status
	p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	// An error means that the page has gone.
	_ = json.NewEncoder(w).Encode(status)
}

// signIn answers a name with a token for the account of that name.
func (p *Page) signIn(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxNameBytes))
	name := strings.TrimSpace(strings.ToValidUTF8(string(body), "\x00"))
	if err != nil || !validName.MatchString(name) {
		http.Error(w, fmt.Sprintf("A name has 1 to %d visible characters, and no colon.", maxName), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	mint := p.mint
	p.mu.Unlock()
	if mint == nil {
		http.Error(w, "The server is starting.", http.StatusServiceUnavailable)
		return
	}
	token, err := mint(name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, token)
}
